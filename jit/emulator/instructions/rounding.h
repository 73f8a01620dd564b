// Exact conversions into any binary float format, and quick ones between float and the 16-bit
// types.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

#include "jit/emulator/ptx/type.h"

namespace kiln::emulator {

// In the order of .rn, .rz, .rm, .rp and .rna.
enum class Rounding : uint32_t { kNearest, kToZero, kDown, kUp, kNearestAway };

struct FloatFormat {
  uint16_t exponent_bits = 0;
  uint16_t fraction_bits = 0;
};

FloatFormat format_of(Type type);

// The bits of ±magnitude × 2^exponent, rounded once.
uint64_t round_scaled(bool negative, uint64_t magnitude, int exponent, FloatFormat format,
                      Rounding rounding);

// A NaN keeps its sign and the top of its payload, and becomes quiet.
uint64_t round_double(double value, FloatFormat format, Rounding rounding);

inline constexpr uint32_t kFloatNan = 0x7fffffff;
inline constexpr uint32_t kHalfNan = 0x7fff;

inline uint32_t bits_of(float value) { return std::bit_cast<uint32_t>(value); }
inline uint64_t bits_of(double value) { return std::bit_cast<uint64_t>(value); }
inline float float_from(uint32_t bits) { return std::bit_cast<float>(bits); }

// The GPU's float arithmetic gives one NaN only; its double arithmetic passes payloads on.
inline float canonical(float value) { return std::isnan(value) ? float_from(kFloatNan) : value; }
inline double canonical(double value) { return value; }

// For results that the host may have passed through with no arithmetic.
template <class T>
T quiet(T value) {
  return canonical(std::isnan(value) ? value + value : value);
}

// The rest have no branches, so that loops over lanes vectorise.

inline float float_from_half(uint32_t half) {
  const uint32_t magnitude = half & 0x7fff;
  const uint32_t normal = (magnitude << 13) + ((magnitude >= 0x7c00 ? 224U : 112U) << 23);
  const uint32_t small = bits_of(static_cast<float>(static_cast<int32_t>(magnitude)) * 0x1p-24F);
  return float_from((half & 0x8000) << 16 | (magnitude < 0x400 ? small : normal));
}

inline float float_from_bfloat(uint32_t bfloat) { return float_from(bfloat << 16); }

inline uint32_t nearest_half(float value) {
  const uint32_t magnitude = bits_of(value) & 0x7fffffff;
  // Next to 0.5, floats are spaced as subnormal halves are, so the addition does the rounding.
  const uint32_t small = bits_of(float_from(magnitude) + 0.5F) - bits_of(0.5F);
  const uint32_t normal = (magnitude - (112U << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
  const uint32_t finite = magnitude < bits_of(0x1p-14F) ? small : normal;
  const uint32_t rounded = magnitude >= bits_of(0x1p16F) ? 0x7c00 : finite;
  return std::isnan(value) ? kHalfNan : (bits_of(value) >> 16 & 0x8000) | rounded;
}

inline uint32_t nearest_bfloat(float value) {
  const uint32_t bits = bits_of(value);
  return std::isnan(value) ? kHalfNan : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

}  // namespace kiln::emulator
