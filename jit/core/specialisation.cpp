#include "jit/core/specialisation.h"

#include <fmt/core.h>

#include <bit>
#include <cmath>

#include "base/text.h"

namespace kiln {

Source::Source(std::string name, std::string text, Headers headers, Saved saved)
    : name_(std::move(name)), text_(std::move(text)), headers_(std::move(headers)) {
  Hasher hasher;
  const auto take = [&](std::string& bytes) {
    hasher.add(bytes);
    if (saved == Saved::kInAnyWay) {
      bytes = decode_source(bytes);
    }
  };
  hasher.add(name_);
  take(text_);
  hasher.add(headers_.size());
  for (auto& [header_name, header_text] : headers_) {
    hasher.add(header_name);
    take(header_text);
  }
  digest_ = hasher.finish();
}

std::string exact_literal(double value) {
  if (!std::isfinite(value)) {
    return fmt::format("__longlong_as_double({:#x}ULL)", std::bit_cast<uint64_t>(value));
  }
  return std::signbit(value) ? fmt::format("({:a})", value) : fmt::format("{:a}", value);
}

std::string exact_literal(float value) {
  return fmt::format("float({})", exact_literal(double{value}));
}

}  // namespace kiln
