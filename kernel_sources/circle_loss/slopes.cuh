// Turns similarities into slopes: the elements of G + G^T, short of a factor that all share.
#pragma once

#include "circle_loss/positives.cuh"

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

// Calls `clear(c)` for each of a lane's columns whose pair with its row `own` has no slope.
template <class Clear>
__device__ void clear_left_out(int own, uint32_t band, uint32_t tile, uint32_t rows, Clear clear) {
  if (is_irregular(tile, rows, false, band) || (band + 1) * kBlockRows > rows) {
    const uint32_t row = row_of(own, band);
    const uint32_t dropped =
        row < rows ? left_out(row, tile, rows, kPairs != Pairs::kAll, false) : ~0u;
#pragma unroll
    for (int c = 0; c < 2 * kStrips; ++c) {
      if (has_bit(dropped, c)) {
        clear(c);
      }
    }
  }
}

// Slopes can be anything from 1 to 1 / B^2 and below, so each row is rescaled to fit a half.
template <int kCount>
__device__ Rescaling rescaling_of_row(const float (&strips)[kCount][4], int r) {
  float peak = 0;
#pragma unroll
  for (int c = 0; c < 2 * kCount; ++c) {
    peak = fmaxf(peak, fabsf(strips[c / 2][2 * r + c % 2]));
  }
  peak = fmaxf(peak, __shfl_xor_sync(~0u, peak, 1));
  return Rescaling(fmaxf(peak, __shfl_xor_sync(~0u, peak, 2)));
}
