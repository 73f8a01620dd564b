// Turns similarities into slopes: the elements of G + G^T, short of a factor that all share.
#pragma once

#include "circle_loss/positives.cuh"
#include "common/grid_reduce.cuh"

constexpr bool kPerAnchor = kPairs == Pairs::kPerAnchor;

__device__ inline Normaliser normaliser_of(const Normaliser* normalisers, uint32_t row) {
  return normalisers[kPerAnchor ? row : 0];
}

// `other` is the normaliser of the pair's column, which only losses of their own need.
__device__ inline Real slope_of(Real similarity, bool positive, const Normaliser& own,
                                const Normaliser* other) {
  const Pair pair(similarity, positive);
  Real share = own.share(pair.level, positive);
  if constexpr (kPerAnchor) {
    share += other->share(pair.level, positive);
  }
  return (positive ? -pair.weight : pair.weight) * share;
}

// A bit for each of a lane's columns whose pair with its row `own` has no slope.
__device__ inline uint32_t without_slopes(int own, uint32_t band, uint32_t tile, uint32_t rows) {
  if (!is_irregular(tile, rows, false, band) && (band + 1) * kBlockRows <= rows) {
    return 0;
  }
  const uint32_t row = row_of(own, band);
  return row < rows ? left_out(row, tile, rows, kPairs != Pairs::kAll, false) : ~0u;
}

// Slopes can be anything from 1 to 1 / B^2 and below, so each row is rescaled to fit a half.
template <int kCount>
__device__ Rescaling rescaling_of_row(const float (&strips)[kCount][4], int r) {
  float peak = 0;
#pragma unroll
  for (int c = 0; c < 2 * kCount; ++c) {
    peak = fmaxf(peak, fabsf(strips[c / 2][2 * r + c % 2]));
  }
  return Rescaling(highest_in_lanes<4>(peak));
}
