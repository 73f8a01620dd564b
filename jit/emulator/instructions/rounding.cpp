#include "jit/emulator/instructions/rounding.h"

#include <algorithm>

namespace kiln::emulator {
namespace {

uint64_t infinity_of(FloatFormat format) {
  return ((uint64_t{1} << format.exponent_bits) - 1) << format.fraction_bits;
}

uint64_t sign_of(bool negative, FloatFormat format) {
  return uint64_t{negative} << (format.exponent_bits + format.fraction_bits);
}

}  // namespace

FloatFormat format_of(Type type) {
  switch (type.kind) {
    case Kind::kHalf:
      return {5, 10};
    case Kind::kBfloat:
      return {8, 7};
    default:
      return type.wide() ? FloatFormat{11, 52} : FloatFormat{8, 23};
  }
}

uint64_t round_scaled(bool negative, uint64_t magnitude, int exponent, FloatFormat format,
                      Rounding rounding) {
  if (magnitude == 0) {
    return sign_of(negative, format);
  }
  const int lowest = 2 - (1 << (format.exponent_bits - 1));
  const int leading = std::max(lowest, exponent + 63 - std::countl_zero(magnitude));
  const int dropped = std::min(leading - format.fraction_bits - exponent, 100);
  const bool nearest = rounding == Rounding::kNearest || rounding == Rounding::kNearestAway;
  const bool outwards = rounding == (negative ? Rounding::kDown : Rounding::kUp);
  uint64_t steps = magnitude << std::max(-dropped, 0);
  if (dropped > 0) {
    const __uint128_t half = __uint128_t{1} << (dropped - 1);
    const __uint128_t rest = magnitude & (2 * half - 1);
    steps = static_cast<uint64_t>(__uint128_t{magnitude} >> dropped);
    const bool tie_goes_up = rounding == Rounding::kNearestAway || steps % 2 == 1;
    steps += nearest ? rest > half || (rest == half && tie_goes_up) : outwards && rest != 0;
  }
  // The leading one of `steps` carries into the exponent field.
  const uint64_t bits = (static_cast<uint64_t>(leading - lowest) << format.fraction_bits) + steps;
  const uint64_t largest = infinity_of(format) - (nearest || outwards ? 0 : 1);
  return sign_of(negative, format) | std::min(bits, largest);
}

uint64_t round_double(double value, FloatFormat format, Rounding rounding) {
  constexpr uint64_t kOne = uint64_t{1} << 52;
  const bool negative = std::signbit(value);
  const auto field = static_cast<int>(bits_of(value) >> 52 & 0x7ff);
  const uint64_t fraction = bits_of(value) % kOne;
  if (field == 0x7ff) {
    const uint64_t payload = fraction == 0 ? 0 : fraction | kOne / 2;
    return sign_of(negative, format) | infinity_of(format) | payload >> (52 - format.fraction_bits);
  }
  return round_scaled(negative, field == 0 ? fraction : kOne + fraction, std::max(field, 1) - 1075,
                      format, rounding);
}

}  // namespace kiln::emulator
