// Sums the exponentials of pairs' logits, and turns the sums into a loss.
#pragma once

#include "circle_loss/pairs.cuh"
#include "common/grid_reduce.cuh"

// Which of up to 32 pairs are positive, for one pass over them. Selections and tests issue at half
// the rate of arithmetic, and these forms have the fewest. Each pass must have its own `turn`, or
// the compiler keeps the tests of an earlier one instead of making seven with one instruction.
class Kinds {
 public:
  __device__ Kinds(uint32_t positives, int turn)
      : bits_(positives << 8 * turn | positives >> (32 - 8 * turn)), shift_(8 * turn) {
    asm("mov.b32 %0, %0;" : "+r"(bits_));
  }

#define IF_POSITIVE "{ .reg .pred p; .reg .b32 t; and.b32 t, %2, %3; setp.ne.u32 p, t, 0; "
#define KINDS_OPERANDS(i) "+f"(positive), "+f"(negative) : "r"(bits_), "r"(bit(i))

  // Each takes something of either kind, and changes that of pair i's kind.
  __device__ void raise(int i, float& positive, float& negative, float level) const {
    asm(IF_POSITIVE "@p max.f32 %0, %0, %4; @!p max.f32 %1, %1, %4; }"
        : KINDS_OPERANDS(i), "f"(level));
  }
  __device__ void add(int i, float& positive, float to_positive, float& negative,
                      float to_negative) const {
    asm(IF_POSITIVE "@p add.f32 %0, %0, %4; @!p add.f32 %1, %1, %5; }"
        : KINDS_OPERANDS(i), "f"(to_positive), "f"(to_negative));
  }
  __device__ void add_negative(int i, float& sum, float term) const {
    asm(IF_POSITIVE "@!p add.f32 %0, %0, %1; }" : "+f"(sum) : "f"(term), "r"(bits_), "r"(bit(i)));
  }
  __device__ float pick(int i, float positive, float negative) const {
    asm(IF_POSITIVE "selp.f32 %0, %0, %1, p; }" : KINDS_OPERANDS(i));
    return positive;
  }
#undef KINDS_OPERANDS
#undef IF_POSITIVE

  __device__ void raise(int i, double& positive, double& negative, double level) const {
    positive = pick(i, fmax(positive, level), positive);
    negative = pick(i, negative, fmax(negative, level));
  }
  __device__ void add(int i, double& positive, double to_positive, double& negative,
                      double to_negative) const {
    positive += pick(i, to_positive, 0.0);
    negative += pick(i, 0.0, to_negative);
  }
  __device__ void add_negative(int i, double& sum, double term) const { sum += pick(i, 0.0, term); }
  __device__ double pick(int i, double positive, double negative) const {
    return (bits_ & bit(i)) != 0 ? positive : negative;
  }

 private:
  __device__ uint32_t bit(int i) const { return 1u << (i + shift_) % 32; }

  uint32_t bits_;
  int shift_;
};

// A sum of e^(gamma level), kept relative to a level near the highest so that it cannot overflow.
struct ExponentialSum {
  Real top;  // always finite, so that no difference below is infinity less infinity
  Real sum;

  __device__ Real term(Real level) const { return power_of_two((level - top) * kRate); }

  __device__ void raise_top(Real level) {
    const Real former = top;
    top = fmin(fmax(top, level), kLargest);
    sum *= term(former);
  }

  template <int kCount>
  __device__ void add(const Real (&levels)[kCount]) {
    Real highest = -kLargest;
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      highest = fmax(highest, levels[i]);
    }
    raise_top(highest);
    Real terms = 0;
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      terms += term(levels[i]);
    }
    sum += terms;
  }

  __device__ void merge(const ExponentialSum& other) {
    raise_top(other.top);
    sum += other.sum * term(other.top);
  }

  __device__ double logarithm() const {
    int exponent;
    const Real fraction = frexp(sum, &exponent);
    // In two parts, so that the error does not grow with the sum.
    return sum == 0 ? -infinity() : GAMMA * top + ((exponent - 1) * kLn2 + log(2 * fraction));
  }
};

struct alignas(16) Tally {
  ExponentialSum positive;
  ExponentialSum negative;

  static __device__ Tally empty() { return {{-kLargest, 0}, {-kLargest, 0}}; }

  // Bit i of `positives` is set if level i is a positive pair's. A level of minus infinity adds
  // nothing.
  template <int kCount>
  __device__ void add(const Real (&levels)[kCount], uint32_t positives) {
    const Kinds for_tops(positives, 1);
    Real top_positive = -kLargest;
    Real top_negative = -kLargest;
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      for_tops.raise(i, top_positive, top_negative, levels[i]);
    }
    positive.raise_top(top_positive);
    negative.raise_top(top_negative);
    const Kinds for_sums(positives, 2);
    Real positive_sum = 0;
    Real negative_sum = 0;
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      const Real top = for_sums.pick(i, positive.top, negative.top);
      const Real term = power_of_two((levels[i] - top) * kRate);
      for_sums.add(i, positive_sum, term, negative_sum, term);
    }
    positive.sum += positive_sum;
    negative.sum += negative_sum;
  }
};

__device__ inline Tally merged(Tally a, const Tally& b) {
  a.positive.merge(b.positive);
  a.negative.merge(b.negative);
  return a;
}

// In place of grid_reduce.cuh's. Lanes that agree on their tops first need only add their sums.
template <int kLanes = 32, class Merge>
__device__ Tally warp_reduce(Tally tally, Merge) {
  tally.positive.raise_top(highest_in_lanes<kLanes>(tally.positive.top));
  tally.negative.raise_top(highest_in_lanes<kLanes>(tally.negative.top));
#pragma unroll
  for (int distance = kLanes / 2; distance > 0; distance /= 2) {
    tally.positive.sum += __shfl_xor_sync(~0u, tally.positive.sum, distance);
    tally.negative.sum += __shfl_xor_sync(~0u, tally.negative.sum, distance);
  }
  return tally;
}

// softplus(z). A kernel ends with this in one thread, where float64's functions take a
// microsecond, so float32 has its own. Its exponential is corrected for the rounding of z.
__device__ inline double loss_at(double z) {
  if (z > 40) {
    return z;  // The rest is below its last bit.
  }
  const Real rounded = -fabs(z);
  const Real power = exp(rounded);
  return (z > 0 ? z : 0) + log1p(power == 0 ? 0 : fma(power, Real(-fabs(z) - rounded), power));
}

// Stores the two logsumexps, and gives their sum. Each tallied pair stands for `multiplicity`, 1
// or 2.
__device__ inline double store_logsumexps(const Tally& tally, int multiplicity, double& positive,
                                          double& negative) {
  const double repeats = (multiplicity - 1) * kLn2;
  return (positive = tally.positive.logarithm() + repeats) +
         (negative = tally.negative.logarithm() + repeats);
}

// With all pairs a triangle's tally is doubled, so this comes off the levels of the diagonal.
constexpr Real kHalved = Real(kLn2 / GAMMA);

__device__ inline double loss_of_triangle(const Tally& tally, double& positive, double& negative) {
  return loss_at(store_logsumexps(tally, kPairs == Pairs::kAll ? 2 : 1, positive, negative));
}
