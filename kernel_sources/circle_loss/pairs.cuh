// What one pair adds to the loss and to its gradient.
//
// Both kinds of pair have one formula. With the distance d = 1 - s for a positive pair and d = s
// for a negative one, the weight is max(0, d + m), and the logit is gamma times the level, which is
// the weight times (d - m).
//
// Constants: REAL, MARGIN, GAMMA (a double), PAIRS.
#pragma once

#include "hardware/types.cuh"

using Real = REAL;

enum class Pairs { kAll, kUpper, kPerAnchor };
constexpr Pairs kPairs = Pairs::PAIRS;

constexpr double kLog2E = 1.4426950408889634074;
constexpr double kLn2 = 0.69314718055994530942;
constexpr Real kLargest = Real(sizeof(Real) == 4 ? 0x1.fffffep127 : 0x1.fffffffffffffp1023);
// e^(gamma level) = 2^(kRate level)
constexpr Real kRate = Real(GAMMA * kLog2E);

__device__ inline Real infinity() { return Real(__uint_as_float(0x7f800000)); }

__device__ inline float power_of_two(float exponent) {
  float power;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(exponent));
  return power;
}
__device__ inline double power_of_two(double exponent) { return exp2(exponent); }

// Never fused into the subtraction that follows. The backward pass must get the very level that the
// forward pass summed, since gamma magnifies any difference.
__device__ inline float rounded_product(float a, float b) { return __fmul_rn(a, b); }
__device__ inline double rounded_product(double a, double b) { return __dmul_rn(a, b); }

__device__ inline bool has_bit(uint32_t mask, int bit) { return (mask & 1u << bit) != 0; }

struct Pair {
  Real weight;
  Real level;

  __device__ Pair(Real similarity, bool positive) {
    const Real distance = positive ? 1 - similarity : similarity;
    weight = fmax(distance + MARGIN, Real(0));
    level = rounded_product(weight, distance - MARGIN);
  }
};

// kRate times a negative pair's level, less `offset`. Where that is above 2^22, the result may be
// lower, but is still above 2^22.
__device__ inline Real exponent_of_negative(Real similarity, Real offset) {
  if constexpr (sizeof(Real) == 4 && kRate > 0x1p-40 && kRate < 0x1p40 &&
                double(MARGIN) * MARGIN < 0x1p60) {
    // The same level, scaled so that saturation does the work of the weight's maximum.
    constexpr float kDown = 0x1p-32f;
    const float weight = __saturatef(fmaf(similarity, kDown, MARGIN * kDown));
    return fmaf(__fmul_rn(weight, similarity - MARGIN), kRate / kDown, -offset);
  } else {
    return fma(Pair(similarity, false).level, kRate, -offset);
  }
}

// Whether (row, column) is among the pairs that the loss is over.
__device__ inline bool counts(uint32_t row, uint32_t column) {
  return kPairs == Pairs::kAll || (kPairs == Pairs::kUpper ? row < column : row != column);
}

// Gives sigmoid(z) softmax(logit) for the pairs of one loss. What is subtracted from a logit is
// held as a level and a remainder, since one Real would cost the gradient gamma times its rounding.
struct alignas(16) Normaliser {
  Real positive_level;
  Real positive_remainder;
  Real negative_level;
  Real negative_remainder;

  __device__ Real share(Real level, bool positive) const {
    return power_of_two(fma(level - (positive ? positive_level : negative_level), kRate,
                            positive ? positive_remainder : negative_remainder));
  }
};
