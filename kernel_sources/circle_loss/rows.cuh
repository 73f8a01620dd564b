// Computes the tiles of a walk, and hands a lane's rows of each to whatever sums or stores them.
#pragma once

#include "circle_loss/positives.cuh"
#if HOPPER
#include "circle_loss/hopper/ring.cuh"
#else
#include "circle_loss/ring.cuh"
#endif

struct Row {
  Real similarities[2 * kStrips];
  uint32_t positives;  // a bit for each
};

// Whether so few columns are sooner taken one by one than by a test of each.
__device__ inline bool are_few(uint32_t columns) { return __popc(columns) <= 3; }

// Registers cannot be indexed, so this selects by halves.
template <int kFirst = 0, int kCount = 2 * kStrips>
__device__ Real similarity_at(const Row& row, int c) {
  if constexpr (kCount == 1) {
    return row.similarities[kFirst];
  } else {
    const Real lower = similarity_at<kFirst, kCount / 2>(row, c);
    const Real upper = similarity_at<kFirst + kCount / 2, kCount / 2>(row, c);
    return (c & kCount / 2) != 0 ? upper : lower;
  }
}

// Calls `visit(c, its similarity)` for each bit c of `columns`. The whole warp must call this.
template <class Visit>
__device__ void for_each_column(const Row& row, uint32_t columns, Visit visit) {
#pragma unroll 1
  while (columns != 0) {
    const int c = 31 - __clz(columns);
    columns ^= 1u << c;
    visit(c, similarity_at(row, c));
  }
  __syncwarp();
}

// Calls `take(row, which of the lane's it is, the walk at its tile)` for the team's tiles, in
// order. `facts_of(walk)` gives a TileFacts, or the like.
template <class Ring, class Walk, class FactsOf, class Take>
__device__ void for_each_row(Ring& ring, Walk walk, FactsOf facts_of, Take take) {
  for (bool is_own = team() == 0; !walk.done(); walk.advance(), is_own ^= TEAMS > 1) {
#if HOPPER
    if (!is_own) {
      ring.skip();
      continue;
    }
#endif
    const auto facts = facts_of(walk);
    Positives<decltype(facts_of(walk))> positives(facts);
#if HOPPER
    Tile tile;
    ring.multiply(tile, [&] { find_by_tags(positives, facts); });
#else
    Tile tile = {};
    ring.multiply(tile);
    positives.find();
#endif
    Row rows[2 * kBands];
#pragma unroll
    for (int c = 0; c < 2 * kStrips; ++c) {
      const RowFacts other = facts.column(column_of(0, c));
#pragma unroll
      for (int r = 0; r < 2 * kBands; ++r) {
        rows[r].similarities[c] = similarity(element(tile, r, c), positives.own[r], other);
        rows[r].positives = positives.masks[r];
      }
    }
#pragma unroll
    for (int r = 0; r < 2 * kBands; ++r) {
      take(rows[r], r, walk);
    }
  }
}
