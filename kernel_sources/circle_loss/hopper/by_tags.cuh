// Finds a lane's positive pairs where they are few. One instruction compares two labels' tags, and
// only the labels whose tags agree are then compared themselves.
#pragma once

#include "circle_loss/positives.cuh"

__device__ inline void find_by_tags(Positives<TileFacts>& positives, const TileFacts& facts) {
  constexpr int kFew = 4;
  uint32_t alike[2] = {};  // bit i is for a lane's column 2 i, and bit 16 + i for the next
#pragma unroll
  for (int strip = 0; strip < kStrips; ++strip) {
    const uint32_t tags = facts.columns[column_of(0, 0) + 8 * strip].tags;
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      uint32_t equal;
      asm("set.eq.u32.f16x2 %0, %1, %2;"
          : "=r"(equal)
          : "r"(tags), "r"(__byte_perm(positives.own[r].tags, 0, 0x1010)));
      alike[r] |= equal & 0x10001 << strip;
    }
  }
  if (__any_sync(~0u, __popc(alike[0] | alike[1]) > kFew)) {
    positives.find();
    return;
  }
#pragma unroll 1
  for (uint32_t left = alike[0] | alike[1]; left != 0;) {
    const uint32_t bit = 31 - __clz(left);
    left ^= 1u << bit;
    const uint32_t c = bit % 16 * 2 + bit / 16;
    const KEY label = facts.columns[column_of(0, 0) + bit % 16 * 8 + bit / 16].label;
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      positives.masks[r] |= uint32_t(label == positives.own[r].label) << c;
    }
  }
  __syncwarp();
}
