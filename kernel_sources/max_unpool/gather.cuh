// Unpools indices that lie in their own windows, as a pool's do, writing each output cell once.
//
// A thread owns a tile of the output that is one stride deep and high, and GROUP strides wide. It
// loads the few inputs whose windows reach the tile, and compares their indices with each cell.
// Bound by memory: there is no pass to write zeros, and every store is a whole pack.
//
// Constants: KERNEL, STRIDE and PADDING for each axis; FIRST and NEAR, the first window that
// reaches a tile (counted from the tile's own) and how many do; GROUP, VECTOR and UNROLL.
#pragma once

#include "common/pack.cuh"
#include "common/planes.cuh"

PER_AXIS(kernel, KERNEL)
PER_AXIS(stride, STRIDE)
PER_AXIS(padding, PADDING)
PER_AXIS(first_near, FIRST)
PER_AXIS(near, NEAR)

class Tile {
 public:
  __device__ void load(Point tile, const Box& in, const Box& out, const BITS* input,
                       const OFFSET* indices) {
    tile_ = tile;
#pragma unroll
    for (int n = 0; n < kNear; ++n) {
      const Index d = window(n, kDepth);
      const Index h = window(n, kHeight);
      const Index w = window(n, kWidth);
      present_[n] = d < in.extent(kDepth) && h < in.extent(kHeight) && w < in.extent(kWidth);
      const Index element = tile.plane * in.size() + in.offset(d, h, w);
      const OFFSET index = present_[n] ? __ldg(indices + element) : -1;
      values_[n] = present_[n] ? __ldg(input + element) : 0;
      targets_[n] = out.holds(index) ? Index(index) : kNowhere;
    }
  }

  // Whether one of the tile's own windows has an index outside it, which no tile would notice.
  __device__ bool has_stray(const Box& out) const {
    bool stray = false;
#pragma unroll
    for (int n = 0; n < kNear; ++n) {
      const int w = relative(n, kWidth);
      if (relative(n, kDepth) == 0 && relative(n, kHeight) == 0 && w >= 0 && w < GROUP) {
        stray |= present_[n] && !in_own_window(n, out);
      }
    }
    return stray;
  }

  __device__ void store(const Box& out, BITS* output) const {
#pragma unroll
    for (int row = 0; row < stride(kDepth) * stride(kHeight); ++row) {
#pragma unroll
      for (int x = 0; x < GROUP * stride(kWidth); x += VECTOR) {
        const int z = row / stride(kHeight);
        const int y = row % stride(kHeight);
        const Index d = corner(kDepth) + z;
        const Index h = corner(kHeight) + y;
        const Index w = corner(kWidth) + x;
        const Index offset = out.offset(d, h, w);
        Pack<BITS, VECTOR> pack;
#pragma unroll
        for (int i = 0; i < VECTOR; ++i) {
          pack.items[i] = value_at(z, y, x + i, offset + i);
        }
        if (d < out.extent(kDepth) && h < out.extent(kHeight) && w < out.extent(kWidth)) {
          pack.store(output + (tile_.plane * out.size() + offset));
        }
      }
    }
  }

 private:
  static constexpr int kNear = near(kDepth) * near(kHeight) * near(kWidth);
  static constexpr Index kNowhere = ~Index{0};

  static constexpr __device__ int group(int axis) { return axis == kWidth ? GROUP : 1; }

  // Where near window n is, counted from the tile's first own window.
  static constexpr __device__ int relative(int n, int axis) {
    const int inner = (axis < kWidth ? near(kWidth) : 1) * (axis < kHeight ? near(kHeight) : 1);
    return first_near(axis) + n / inner % near(axis);
  }

  // Its first cell, counted from the tile's.
  static constexpr __device__ int start(int n, int axis) {
    return relative(n, axis) * stride(axis) - padding(axis);
  }

  static constexpr __device__ bool covers(int n, int axis, int cell) {
    return cell >= start(n, axis) && cell < start(n, axis) + kernel(axis);
  }

  // A coordinate before the plane's edge wraps round, and so fails the test against its extent.
  __device__ Index window(int n, int axis) const {
    return tile_.at[axis] * group(axis) + relative(n, axis);
  }
  __device__ Index corner(int axis) const { return tile_.at[axis] * (group(axis) * stride(axis)); }

  __device__ bool in_own_window(int n, const Box& out) const {
    bool found = false;
#pragma unroll
    for (int row = 0; row < kernel(kDepth) * kernel(kHeight); ++row) {
      const Index d = corner(kDepth) + start(n, kDepth) + row / kernel(kHeight);
      const Index h = corner(kHeight) + start(n, kHeight) + row % kernel(kHeight);
      const Index w = targets_[n] - out.offset(d, h, 0);
      found |= d < out.extent(kDepth) && h < out.extent(kHeight) && w < out.extent(kWidth) &&
               w - (corner(kWidth) + start(n, kWidth)) < kernel(kWidth);
    }
    return found;
  }

  // The windows come in the input's order, so of duplicates the last wins.
  __device__ BITS value_at(int z, int y, int x, Index offset) const {
    BITS value = 0;
#pragma unroll
    for (int n = 0; n < kNear; ++n) {
      if (covers(n, kDepth, z) && covers(n, kHeight, y) && covers(n, kWidth, x)) {
        value = targets_[n] == offset ? values_[n] : value;
      }
    }
    return value;
  }

  Point tile_;
  bool present_[kNear];
  Index targets_[kNear];
  BITS values_[kNear];
};

// Sets `stray` if the result is not to be trusted.
__global__ void __launch_bounds__(BLOCK)
    max_unpool_gather(const Box tiles, const uint64_t count, const Box in, const Box out,
                      const BITS* __restrict__ input, const OFFSET* __restrict__ indices,
                      BITS* __restrict__ output, uint32_t* stray) {
  const Index last = count - 1;
  for_each_batch<UNROLL>(count, [&](Index first) {
    Tile batch[UNROLL];
#pragma unroll
    for (int u = 0; u < UNROLL; ++u) {
      batch[u].load(tiles.locate(min(first + u * BLOCK, last)), in, out, input, indices);
    }
    bool any_stray = false;
#pragma unroll
    for (int u = 0; u < UNROLL; ++u) {
      any_stray |= batch[u].has_stray(out);
      if (first + u * BLOCK <= last) {
        batch[u].store(out, output);
      }
    }
    if (any_stray && __ldcg(stray) == 0) {
      atomicExch(stray, 1);
    }
  });
}
