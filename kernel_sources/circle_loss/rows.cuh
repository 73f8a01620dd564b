// Computes the tiles of a walk, and hands a lane's rows of each to whatever sums or stores them.
//
// With wgmma a tile's rows wait in registers, and are handed over while the tensor cores compute
// the next tile. One warpgroup takes a row while the other finds its positive pairs, so one of them
// is soon free to start more products.
#pragma once

#include "circle_loss/positives.cuh"
#if HOPPER
#include "circle_loss/hopper/by_tags.cuh"
#include "circle_loss/hopper/ring.cuh"
#else
#include "circle_loss/ring.cuh"
#endif

// A row is worked on in parts where the registers would not hold all its results.
constexpr int kPartColumns = HOPPER && kSplit ? kStrips : 2 * kStrips;

struct Row {
  Real similarities[2 * kStrips];
  uint32_t positives;  // a bit for each
};

template <class Walk>
struct WaitingRows {
  Walk place;
  Row rows[2 * kBands] = {};
  int next = 2 * kBands;

  template <class Facts>
  __device__ void fill(const Walk& walk, Tile& tile, const Facts& facts,
                       const Positives<Facts>& positives) {
#pragma unroll
    for (int c = 0; c < 2 * kStrips; ++c) {
      const RowFacts other = facts.column(column_of(0, c));
#pragma unroll
      for (int r = 0; r < 2 * kBands; ++r) {
        rows[r].similarities[c] = similarity(element(tile, r, c), positives.own[r], other);
        rows[r].positives = positives.masks[r];
      }
    }
    place = walk;
    next = 0;
  }

#if HOPPER
  template <class Take>
  __device__ void hand_one(Take take) {
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      if (next == r) {
        // Or else the work is moved out of the caller's loop, and its results fill the registers.
        for (float& similarity : rows[r].similarities) {
          asm volatile("" : "+f"(similarity));
        }
        asm volatile("" : "+r"(rows[r].positives), "+r"(place.tile), "+r"(place.band));
        take(rows[r], r, place);
      }
    }
    ++next;
  }
#endif

  template <class Take>
  __device__ void hand_all(Take take) {
#pragma unroll
    for (int r = 0; r < 2 * kBands && next == 0; ++r) {
      take(rows[r], r, place);
    }
  }
};

// Calls `take(row, which of the lane's it is, the walk at its tile)`, in order. `facts_of(walk)`
// gives a TileFacts, or the like.
template <class Ring, class Walk, class FactsOf, class Take>
__device__ void for_each_row(Ring& ring, Walk walk, FactsOf facts_of, Take take) {
  WaitingRows<Walk> waiting{walk};
#if HOPPER
  const uint32_t turn = 2 * warpgroup();
  Tile tile = {};
  for (; !walk.done(); walk.advance()) {
    const TileFacts facts = facts_of(walk);
    Positives<TileFacts> positives(facts);
    uint32_t chore = 0;
    ring.multiply(tile, [&](uint32_t steps_started, uint32_t steps) {
#pragma unroll 1
      for (; chore * steps < 3 * steps_started; ++chore) {
        if (chore == turn) {
          find_by_tags(positives, facts);
        } else {
          waiting.hand_one(take);
        }
      }
    });
    waiting.fill(walk, tile, facts, positives);
  }
  waiting.hand_all(take);
#else
  for (; !walk.done(); walk.advance()) {
    const auto facts = facts_of(walk);
    Positives<decltype(facts_of(walk))> positives(facts);
    Tile tile = {};
    ring.multiply(tile);
    positives.find();
    waiting.fill(walk, tile, facts, positives);
    waiting.hand_all(take);
  }
#endif
}
