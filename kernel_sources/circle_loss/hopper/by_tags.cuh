// Finds a lane's positive pairs where they are few. The index of the tile's columns gives those
// whose labels have the same hash as a row's, and only these are then compared themselves.
#pragma once

#include "circle_loss/positives.cuh"

// Writes what find_by_tags reads, as packing.cuh would have. The whole team must call this.
template <class Labels>
__device__ void make_facts(const Labels& labels, RowFacts* rows, RowFacts* columns) {
  const uint32_t thread = threadIdx.x % kThreads;
  if (thread < kSlabRows) {
    rows[thread].label = labels.row(thread).label;
    return;
  }
  const uint32_t quarter = thread / 32 % 4;
  const uint32_t column = indexed_row(quarter, thread % 32);
  const KEY label = labels.column(column).label;
  columns[column].label = label;
  const uint32_t value = thread % 8;
#pragma unroll
  for (uint32_t digit = 0; digit < kTagDigits; ++digit) {
    uint32_t word = ~0u;
#pragma unroll
    for (int bit = 0; bit < 3; ++bit) {
      const uint32_t with_bit = __ballot_sync(~0u, has_bit(tag_digit(label, digit), bit));
      word &= has_bit(value, bit) ? with_bit : ~with_bit;
    }
    if (thread % 32 < 8) {
      columns[32 * digit + 4 * value + quarter].index_word = word;
    }
  }
}

__device__ inline void find_by_tags(Positives<TileFacts>& positives, const TileFacts& facts) {
  constexpr int kFew = 4;
  uint32_t alike[2] = {~0u, ~0u};
#pragma unroll
  for (int r = 0; r < 2; ++r) {
#pragma unroll
    for (uint32_t digit = 0; digit < kTagDigits; ++digit) {
      const uint32_t value = tag_digit(positives.own[r].label, digit);
      alike[r] &= facts.columns[32 * digit + 4 * value + threadIdx.x % 4].index_word;
    }
  }
  if (__any_sync(~0u, __popc(alike[0] | alike[1]) > kFew)) {
    positives.find();
    return;
  }
#pragma unroll 1
  for (uint32_t left = alike[0] | alike[1]; left != 0;) {
    const uint32_t c = 31 - __clz(left);
    left ^= 1u << c;
    const KEY label = facts.columns[column_of(0, c)].label;
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      if (label == positives.own[r].label) {
        positives.masks[r] |= 1u << c;
      }
    }
  }
  __syncwarp();
}
