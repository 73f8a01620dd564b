#include "kernel_sources/common/broadcast.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "kernel_sources/common/divisor.h"

namespace kiln {

BroadcastSpace::BroadcastSpace(const Plan& plan, const Shape& shape,
                               const std::vector<ElementwiseOperand>& operands)
    : count_(element_count(shape)) {
  for (const ElementwiseOperand& operand : operands) {
    operands_.push_back({operand.type_name, plan.buffers[operand.buffer.buffer].spec.dtype});
  }
  std::vector<bool> previous;
  for (size_t depth = 1; depth <= shape.size() && count_ > 0; ++depth) {
    const auto extent = static_cast<uint64_t>(shape[shape.size() - depth]);
    if (extent == 1) {
      continue;
    }
    std::vector<bool> repeats(operands.size());
    for (size_t i = 0; i < operands.size(); ++i) {
      const Shape& own = operands[i].shape;
      repeats[i] = depth > own.size() || own[own.size() - depth] == 1;
    }
    if (repeats == previous) {
      extents_.back() *= extent;
      continue;
    }
    for (size_t i = 0; i < operands.size(); ++i) {
      operands_[i].repeated_axes |= repeats[i] ? uint64_t{1} << extents_.size() : 0;
    }
    extents_.push_back(extent);
    previous = repeats;
  }
  if (extents_.empty()) {
    extents_.push_back(1);
  }
}

uint64_t BroadcastSpace::widest_pack(DType result, uint32_t alignment) const {
  uint32_t widest = size_of(result);
  for (const Member& operand : operands_) {
    const bool scalar = std::cmp_equal(std::popcount(operand.repeated_axes), extents_.size());
    widest = std::max(widest, scalar ? 1 : size_of(operand.dtype));
  }
  return std::max(1U, alignment / widest);
}

Constants BroadcastSpace::constants(uint64_t vector) const {
  const bool whole_rows = extents_.size() == 1 || extents_[0] % vector == 0;
  Constants constants{{"INDEX", count_ < (uint64_t{1} << 31) ? "uint32_t" : "uint64_t"},
                      {"RANK", std::to_string(extents_.size())},
                      {"VECTOR", std::to_string(vector)},
                      {"WHOLE_ROWS", fmt::format("{}", whole_rows)}};
  for (const Member& operand : operands_) {
    constants[operand.type_name] =
        fmt::format("Operand<{}, {:#x}>", device_type(operand.dtype), operand.repeated_axes);
  }
  return constants;
}

RawBytes BroadcastSpace::argument() const {
  RawBytes space = by_value(count_);
  for (const uint64_t extent : extents_) {
    space.bytes += by_value(Divisor::of(extent)).bytes;
  }
  return space;
}

}  // namespace kiln
