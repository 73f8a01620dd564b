// SHA-256, over bytes or over a sequence of fields.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>

namespace kiln {

struct Digest {
  std::array<uint8_t, 32> bytes{};

  static Digest of(std::string_view data);
  std::string hex() const;
  std::string_view view() const {
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
  }
  uint64_t prefix() const {
    uint64_t value = 0;
    std::memcpy(&value, bytes.data(), sizeof value);
    return value;
  }
  bool operator==(const Digest&) const = default;
};

// Each field is hashed with its length, so that ("ab", "c") and ("a", "bc") differ.
class Hasher {
 public:
  Hasher();
  Hasher& add(std::string_view field);
  Hasher& add(uint64_t field);
  Digest finish();

 private:
  std::unique_ptr<void, void (*)(void*)> context_;
};

}  // namespace kiln

template <>
struct std::hash<kiln::Digest> {
  size_t operator()(const kiln::Digest& digest) const { return digest.prefix(); }
};
