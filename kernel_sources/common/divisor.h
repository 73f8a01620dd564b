// The host's half of divisor.cuh.
#pragma once

#include <bit>
#include <cstdint>

namespace kiln {

struct Divisor {
  uint64_t value = 1;
  uint64_t fraction = 0;
  uint64_t shift = 0;

  // `value` is in [1, 2^63).
  static Divisor of(uint64_t value) {
    const uint64_t shift = std::bit_width(value - 1);
    const __uint128_t excess = (uint64_t{1} << shift) - value;
    return {value, static_cast<uint64_t>((excess << 64) / value), shift};
  }
};

}  // namespace kiln
