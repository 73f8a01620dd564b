// Adds the pairs of a walk's tiles to tallies.
#pragma once

#include "circle_loss/rows.cuh"
#include "circle_loss/tally.cuh"

constexpr bool kUpperOnly = kPairs != Pairs::kPerAnchor;

// The columns of a lane's row whose pairs do not count, and the one that counts half.
struct Exceptions {
  uint32_t dropped = 0;
  uint32_t halved = 0;

  __device__ Real adjusted(Real level, int c) const {
    return has_bit(dropped, c) ? -infinity() : has_bit(halved, c) ? level - kHalved : level;
  }
};

// With many classes a lane's row has few positive pairs, and its highest negative level is seldom
// far above those seen so far. Then one pass will do. False if it will not.
__device__ inline bool tally_usual_row(Tally& tally, const Row& row, const Exceptions& exceptions) {
  // A term's error grows with its exponent.
  constexpr Real kLargestTerm = 1 << 20;
  const uint32_t positives = row.positives & ~exceptions.dropped;
  const Real offset = rounded_product(tally.negative.top, kRate);
  if (!__all_sync(~0u, are_few(positives) && fabs(offset) < kLargestTerm)) {
    return false;
  }
  const Kinds kinds(positives | exceptions.dropped, 3);
  Real terms[2] = {};
#pragma unroll
  for (int c = 0; c < 2 * kStrips; ++c) {
    const Real term = power_of_two(exponent_of_negative(row.similarities[c], offset));
    kinds.add_negative(c, terms[c % 2], term);
  }
  // The factor undoes the rounding of the offset.
  const Real sum = (terms[0] + terms[1]) * power_of_two(fma(-tally.negative.top, kRate, offset));
  if (!__all_sync(~0u, sum <= kLargestTerm)) {
    return false;
  }
  tally.negative.sum += sum;
  for_each_column(row, positives, [&](int c, Real similarity) {
    tally.positive.add({exceptions.adjusted(Pair(similarity, true).level, c)});
  });
  return true;
}

__device__ inline void tally_any_row(Tally& tally, const Row& row, const Exceptions& exceptions,
                                     bool irregular) {
  Real levels[2 * kStrips];
#pragma unroll
  for (int c = 0; c < 2 * kStrips; ++c) {
    levels[c] = Pair(row.similarities[c], has_bit(row.positives, c)).level;
  }
  if (irregular) {
#pragma unroll
    for (int c = 0; c < 2 * kStrips; ++c) {
      levels[c] = exceptions.adjusted(levels[c], c);
    }
  }
  tally.add(levels, row.positives);
  // The lanes of one loss share their top, which later rows then pass far less often.
  tally.negative.raise_top(highest_in_lanes<kUpperOnly ? 32 : 4>(tally.negative.top));
}

// Tallies a lane's rows all in one, or each in its own.
template <class Ring, class Walk, class FactsOf, int kTallies>
__device__ void tally_rows(Ring& ring, const Walk& walk, uint32_t rows, FactsOf facts_of,
                           Tally (&tallies)[kTallies]) {
#pragma unroll
  for (Tally& tally : tallies) {
    // No negative pair's level is lower, so the first row may be a usual one too.
    tally = Tally::empty();
    tally.negative.top = fmax(Real(-1.000001 * MARGIN * MARGIN), -kLargest);
  }
  for_each_row(ring, walk, facts_of, [&](const Row& row, int own, const Walk& at) {
    const bool irregular = is_irregular(at.tile, rows, kUpperOnly, at.band);
    Exceptions exceptions;
    if (irregular) {
      const uint32_t index = row_of(own, at.band);
      exceptions = {left_out(index, at.tile, rows, kPairs != Pairs::kAll, kUpperOnly),
                    kPairs == Pairs::kAll ? left_out(index, at.tile, rows, true, false) : 0};
    }
    Tally& tally = tallies[own % kTallies];
    if (!tally_usual_row(tally, row, exceptions)) {
      tally_any_row(tally, row, exceptions, irregular);
    }
  });
}
