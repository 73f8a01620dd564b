#include "base/float16.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace kiln {
namespace {

template <int kFractionBits>
struct Format {
  static constexpr int kMaxField = (1 << (15 - kFractionBits)) - 1;
  static constexpr int kMinExponent = 1 - kMaxField / 2;
  static constexpr int kOne = 1 << kFractionBits;
  static constexpr int kInfinity = kMaxField * kOne;
  static constexpr int kSign = 0x8000;

  static double value(uint16_t bits) {
    const int field = (bits & ~kSign) / kOne;
    const int fraction = bits % kOne;
    double magnitude = std::numeric_limits<double>::quiet_NaN();
    if (field == 0) {
      magnitude = std::ldexp(fraction, kMinExponent - kFractionBits);
    } else if (field < kMaxField) {
      magnitude = std::ldexp(kOne + fraction, kMinExponent + field - 1 - kFractionBits);
    } else if (fraction == 0) {
      magnitude = std::numeric_limits<double>::infinity();
    }
    return (bits & kSign) != 0 ? -magnitude : magnitude;
  }

  static uint16_t bits(double value) {
    const int sign = std::signbit(value) ? kSign : 0;
    if (!std::isfinite(value)) {
      return static_cast<uint16_t>(sign | kInfinity | (std::isnan(value) ? kOne / 2 : 0));
    }
    const int exponent = std::max(std::ilogb(value), kMinExponent);
    const double steps = std::nearbyint(std::ldexp(std::abs(value), kFractionBits - exponent));
    // The leading one of `steps` carries into the exponent field, which also covers rounding up.
    const int magnitude = (exponent - kMinExponent) * kOne + static_cast<int>(steps);
    return static_cast<uint16_t>(sign | std::min(magnitude, kInfinity));
  }
};

}  // namespace

double float16_value(uint16_t bits) { return Format<10>::value(bits); }
double bfloat16_value(uint16_t bits) { return Format<7>::value(bits); }
uint16_t float16_bits(double value) { return Format<10>::bits(value); }
uint16_t bfloat16_bits(double value) { return Format<7>::bits(value); }

}  // namespace kiln
