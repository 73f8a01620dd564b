// The form in which tensor cores read the features: zero-padded rows of 128-byte lines.
//
// A line holds 64 halves or 16 doubles. Of float32 it holds 32 values, each as the sum of two
// float16s, the high parts first. Three products of those carry 22 bits at twice the rate of TF32's
// three, and one TF32 product would not do, since gamma magnifies its error. To fit float16's
// range, each such row is scaled by a power of two.
//
// With HOPPER, one line of each of 128 rows makes a slab, which is in memory just as wgmma wants it
// in shared memory. Of float32, a line of 64 high parts and one of their low parts take turns.
//
// Constants: INPUT, KEY (an integer type that holds any label), HOPPER.
#pragma once

#include "hardware/early_launch.cuh"
#include "hardware/tensor_core.cuh"

constexpr bool kSplit = kSame<INPUT, float>;
constexpr bool kDouble = kSame<INPUT, double>;
constexpr uint32_t kLineBytes = 128;
constexpr uint32_t kLineValues = kLineBytes / sizeof(INPUT);
constexpr uint32_t kSlabRows = 128;
constexpr uint32_t kSlabBytes = kSlabRows * kLineBytes;

__device__ inline uint64_t slab_offset(uint32_t band, uint32_t line, uint32_t lines) {
  return (uint64_t{band} * lines + line) * kSlabBytes;
}

// A row's label and scale, side by side so that one load gets both.
struct alignas(HOPPER ? 16 : 2 * sizeof(KEY)) RowFacts {
  KEY label;
  float scale;  // what the packed values must be multiplied by
#if HOPPER
  uint32_t index_word;  // one of the band's index
#endif
};

// A band's index says which of its rows could have a given label. A hash of labels has kTagDigits
// octal digits. Word 32 d + 4 v + q of the index is for digit d having the value v, and has a bit
// for each of the band's rows that are columns of lanes q, q + 4 and so on in a tile.
constexpr uint32_t kTagDigits = 4;

// The row that a bit of the words for q stands for.
__device__ inline uint32_t indexed_row(uint32_t q, uint32_t bit) {
  return bit / 2 * 8 + q * 2 + bit % 2;
}

__device__ inline uint32_t tag_digit(uint64_t label, uint32_t digit) {
  constexpr uint32_t kGolden = 0x9e3779b1;
  return (uint32_t(label) + uint32_t(label >> 32) * 0x85ebca6b) * kGolden >> (20 + 3 * digit) & 7;
}

// A power of two that brings `peak` to between 2^14 and 2^15, and its inverse.
struct Rescaling {
  float up;
  float down;

  __device__ explicit Rescaling(float peak) {
    const uint32_t exponent = min(max(__float_as_uint(peak) >> 23, 15u), 254u);
    up = __uint_as_float((268 - exponent) << 23);
    down = __uint_as_float((exponent - 14) << 23);
  }
};

// Two floats as a pair of high parts and a pair of low parts.
__device__ inline void split_pair(float first, float second, uint32_t& high, uint32_t& low) {
  high = pack_pair<Float16>(first, second);
  low = pack_pair<Float16>(first - widen(Float16{uint16_t(high)}),
                           second - widen(Float16{uint16_t(high >> 16)}));
}

// sums += a b over 32 split values: a[0..1] and b[0] are the high parts, a[2..3] and b[1] the low.
// The small products go first, and each result joins the total by an ordinary, rounded addition:
// the tensor core's truncation would otherwise build up over a long row.
__device__ inline void add_split_product(float (&sums)[4], const uint32_t (&a)[4][4],
                                         const uint32_t (&b)[2][4]) {
  float part[4] = {};
#pragma unroll
  for (int k = 0; k < 2; ++k) {
    multiply_add<Float16>(part, a[2 + k], b[0][2 * k], b[0][2 * k + 1]);
    multiply_add<Float16>(part, a[k], b[1][2 * k], b[1][2 * k + 1]);
  }
  multiply_add<Float16>(part, a[0], b[0][0], b[0][1]);
  multiply_add<Float16>(part, a[1], b[0][2], b[0][3]);
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    sums[i] += part[i];
  }
}
