// A file open for reading at any offset, whose size is known before anything is allocated.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "base/file_descriptor.h"
#include "kiln/error.h"
#include "kiln/tensor.h"

namespace kiln::client {

// Uninitialised memory that a Tensor can share.
struct Buffer {
  explicit Buffer(size_t size);

  std::shared_ptr<std::byte[]> owner;
  std::span<std::byte> bytes;
};

// Its errors do not name the file: the caller does.
class InputFile {
 public:
  // A pipe is drained into memory first.
  explicit InputFile(const std::filesystem::path& path);

  uint64_t size() const { return size_; }
  int descriptor() const { return fd_.get(); }

  void read(uint64_t offset, std::span<std::byte> into) const;
  Buffer read(uint64_t offset, uint64_t count) const;
  // Elements in place. None if they are few or misaligned, or the file cannot be mapped.
  std::optional<Tensor> map(uint64_t offset, DType dtype, const Shape& shape) const;
  // The first `count` bytes, or all of a shorter file.
  std::string head(uint64_t count) const;

 private:
  FileDescriptor fd_;
  uint64_t size_ = 0;
};

// `part` reaches to byte `needed`, in something of `present` bytes.
Error truncated(std::string_view part, uint64_t needed, uint64_t present);

inline std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace kiln::client
