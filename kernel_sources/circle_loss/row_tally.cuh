// Adds the pairs of a walk's tiles to tallies.
#pragma once

#include "circle_loss/rows.cuh"

constexpr bool kUpperOnly = kPairs != Pairs::kPerAnchor;

// Drops the pairs of a row that do not count, and halves those that count half.
__device__ inline void adjust(Real (&levels)[2 * kStrips], uint32_t row, uint32_t tile,
                              uint32_t rows) {
  const uint32_t dropped = left_out(row, tile, rows, kPairs != Pairs::kAll, kUpperOnly);
  const uint32_t halved = kPairs == Pairs::kAll ? left_out(row, tile, rows, true, false) : 0;
#pragma unroll
  for (int c = 0; c < 2 * kStrips; ++c) {
    if (has_bit(halved, c)) {
      levels[c] -= kHalved;
    }
    if (has_bit(dropped, c)) {
      levels[c] = -infinity();
    }
  }
}

// `similarities` are those of a lane's `row`, and `mask` says which are of positive pairs.
__device__ inline void tally_row(Tally& tally, const Real (&similarities)[2 * kStrips],
                                 uint32_t mask, bool irregular, uint32_t row, uint32_t tile,
                                 uint32_t rows) {
  Real levels[2 * kStrips];
  // With many classes most rows of a tile have no positive pair, which saves much of the work.
  if (!irregular && !__any_sync(~0u, mask != 0)) {
#pragma unroll
    for (int c = 0; c < 2 * kStrips; ++c) {
      levels[c] = Pair(similarities[c], false).level;
    }
    tally.negative.add(levels);
    return;
  }
#pragma unroll
  for (int c = 0; c < 2 * kStrips; ++c) {
    levels[c] = Pair(similarities[c], has_bit(mask, c)).level;
  }
  if (irregular) {
    adjust(levels, row, tile, rows);
  }
  tally.add(levels, mask);
}

// A lane's rows go to one tally, or each to its own.
template <class Ring, class Walk, class FactsOf, int kTallies>
__device__ void tally_rows(Ring& ring, const Walk& walk, uint32_t rows, FactsOf facts_of,
                           Tally (&tallies)[kTallies]) {
  for_each_row(ring, walk, facts_of, [&](const Row& row, int own, const Walk& at) {
    tally_row(tallies[0], row.similarities, row.positives,
              is_irregular(at.tile, rows, kUpperOnly, at.band), row_of(own, at.band), at.tile,
              rows);
    // They take turns at the front, as an index that varies would put them in local memory.
    const Tally done = tallies[0];
#pragma unroll
    for (int i = 1; i < kTallies; ++i) {
      tallies[i - 1] = tallies[i];
    }
    tallies[kTallies - 1] = done;
  });
}
