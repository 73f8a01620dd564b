// Adds the pairs of a walk's tiles to tallies.
#pragma once

#include "circle_loss/rows.cuh"

constexpr bool kUpperOnly = kPairs != Pairs::kPerAnchor;

// Drops the pairs of a row that do not count, and halves those that count half.
__device__ inline void adjust(Real (&levels)[kPartColumns], int first, uint32_t row, uint32_t tile,
                              uint32_t rows) {
  const uint32_t dropped = left_out(row, tile, rows, kPairs != Pairs::kAll, kUpperOnly);
  const uint32_t halved = kPairs == Pairs::kAll ? left_out(row, tile, rows, true, false) : 0;
#pragma unroll
  for (int c = 0; c < kPartColumns; ++c) {
    if (has_bit(halved, first + c)) {
      levels[c] -= kHalved;
    }
    if (has_bit(dropped, first + c)) {
      levels[c] = -infinity();
    }
  }
}

// With many classes a lane's row seldom has two positive pairs, and its highest negative level is
// seldom far above those seen so far. Then one pass will do. False if it will not.
__device__ inline bool tally_usual_row(Tally& tally, const Real (&similarities)[2 * kStrips],
                                       uint32_t mask) {
  // A term's error grows with its exponent.
  constexpr Real kLargestTerm = 1 << 20;
  const Kinds kinds(mask, 3);
  Real terms[2] = {};
  Real of_positive = 0;
#pragma unroll
  for (int c = 0; c < 2 * kStrips; ++c) {
    const Real term = tally.negative.term(Pair(similarities[c], false).level);
    kinds.add(c, of_positive, similarities[c], terms[c % 2], term);
  }
  ExponentialSum positive = tally.positive;
  positive.add({mask != 0 ? Pair(of_positive, true).level : -infinity()});
  const Real sum = terms[0] + terms[1];
  if (!__all_sync(~0u, sum <= kLargestTerm)) {
    return false;
  }
  tally.negative.sum += sum;
  tally.positive = positive;
  return true;
}

// `similarities` are those of a lane's `row`, and `mask` says which are of positive pairs.
__device__ inline void tally_row(Tally& tally, const Real (&similarities)[2 * kStrips],
                                 uint32_t mask, bool irregular, uint32_t row, uint32_t tile,
                                 uint32_t rows) {
  if (!irregular && __all_sync(~0u, (mask & mask - 1) == 0 && tally.negative.top > -kLargest) &&
      tally_usual_row(tally, similarities, mask)) {
    return;
  }
#pragma unroll
  for (int first = 0; first < 2 * kStrips; first += kPartColumns) {
    Real levels[kPartColumns];
#pragma unroll
    for (int c = 0; c < kPartColumns; ++c) {
      levels[c] = Pair(similarities[first + c], has_bit(mask, first + c)).level;
    }
    if (irregular) {
      adjust(levels, first, row, tile, rows);
    }
    tally.add(levels, mask >> first);
  }
  // The lanes of one loss share their top, which later rows then pass far less often.
  Real top = tally.negative.top;
#pragma unroll
  for (int distance = kPairs == Pairs::kPerAnchor ? 2 : 16; distance > 0; distance /= 2) {
    top = fmax(top, __shfl_xor_sync(~0u, top, distance));
  }
  tally.negative.raise_top(top);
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
