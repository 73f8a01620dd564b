// Kernel source together with the constants that it is compiled with.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "jit/core/digest.h"

namespace kiln {

// Header text, by the name that #include gives.
using Headers = std::map<std::string, std::string>;

// Macro text, by name.
using Constants = std::map<std::string, std::string>;

// Immutable, and hashed once when made, so that finding its images never reads the text again.
class Source {
 public:
  // Reading Kiln's own sources as a user's would take a fifth of a server's start.
  enum class Saved : uint8_t { kInAnyWay, kAsUtf8 };

  Source(std::string name, std::string text, Headers headers = {}, Saved saved = Saved::kInAnyWay);

  const std::string& name() const { return name_; }
  const std::string& text() const { return text_; }
  const Headers& headers() const { return headers_; }
  const Digest& digest() const { return digest_; }

 private:
  std::string name_;
  std::string text_;
  Headers headers_;
  Digest digest_;
};

using SourcePtr = std::shared_ptr<const Source>;

struct Specialisation {
  SourcePtr source;
  Constants constants;
  std::vector<std::string> kernels;  // C++ names, template arguments included
  std::vector<std::string> options;
  bool from_user = false;  // its host code is dropped, and its kernels' parameters are found
};

// An expression with exactly this value: hex, never rounded through decimal.
std::string exact_literal(double value);
std::string exact_literal(float value);

}  // namespace kiln
