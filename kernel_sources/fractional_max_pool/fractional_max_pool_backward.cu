// Adds each output's gradient at its mask, in the order of the outputs, without float atomics.
//
// A block owns a tile of the input's gradient, which it sums in shared memory and writes once. It
// reads every output whose mask could fall in the tile. A first launch measures how far the masks
// reach, so neither the windows nor the draw is needed, and any mask gives the right sum. Bound by
// reading the mask twice and by the barriers between turns.
//
// Constants: DATA, GRADIENT, OFFSET, REAL (the sums' type), TILE (cells), UNROLL.

#include "common/status.cuh"
#include "fractional_max_pool/walk.cuh"

using Real = REAL;

struct Layout {
  Box in;
  Box out;
  Box tile;
  Box tiles;  // in a plane
  uint64_t planes;
  uint64_t tile_planes;
  uint64_t ratios[kAxes];  // 2^64 out / in, at most 2^64 - 1

  // The output near a cell. It only has to be the same in both launches, and never to decrease.
  __device__ uint32_t home(int axis, uint32_t cell) const {
    return __umulhi(cell, uint32_t(ratios[axis] >> 32));
  }
  __device__ uint64_t home(int axis, uint64_t cell) const { return __umul64hi(cell, ratios[axis]); }
};

// How far an output can be from the home of the cell that it names.
struct Reach {
  Index before[kAxes];
  Index after[kAxes];
};

__device__ void raise(Index* greatest, Index value) {
  for (int distance = 16; distance > 0; distance /= 2) {
    value = max(value, __shfl_xor_sync(~0u, value, distance));
  }
  if (threadIdx.x % 32 == 0 && value > __ldcg(greatest)) {
    atomicMax(greatest, value);
  }
}

__global__ void __launch_bounds__(BLOCK)
    measure_reach(const Layout layout, const OFFSET* __restrict__ mask, Reach* reach,
                  Status* bad_mask) {
  const Index last = layout.planes * layout.out.size() - 1;
  Reach own{};
  for_each_batch<UNROLL>(last + 1, [&](Index first) {
    OFFSET offsets[UNROLL];
#pragma unroll
    for (int u = 0; u < UNROLL; ++u) {
      offsets[u] = mask[min(first + u * BLOCK, last)];
    }
#pragma unroll
    for (int u = 0; u < UNROLL; ++u) {
      const Index element = min(first + u * BLOCK, last);
      if (!layout.in.holds(offsets[u])) {
        bad_mask->report(element);
        continue;
      }
      const Point output = layout.out.locate(element);
      const Point cell = layout.in.locate(offsets[u]);
#pragma unroll
      for (int axis = kFirstAxis; axis < kAxes; ++axis) {
        const Index home = layout.home(axis, cell.at[axis]);
        const Index lesser = min(home, output.at[axis]);
        own.before[axis] = max(own.before[axis], home - lesser);
        own.after[axis] = max(own.after[axis], output.at[axis] - lesser);
      }
    }
  });
#pragma unroll
  for (int axis = kFirstAxis; axis < kAxes; ++axis) {
    raise(&reach->before[axis], own.before[axis]);
    raise(&reach->after[axis], own.after[axis]);
  }
}

// The same box in each of a run of planes.
struct Part {
  Point corner{};
  Index planes;
  Index extents[kAxes] = {1, 1, 1};

  __device__ Index size() const {
    return planes * extents[kDepth] * extents[kHeight] * extents[kWidth];
  }

  // Where a point, counted from the corner, is in a tensor whose planes are `whole`.
  __device__ Index element(const Box& whole, const Point& point) const {
    return (corner.plane + point.plane) * whole.size() +
           whole.offset(corner.at[kDepth] + point.at[kDepth],
                        corner.at[kHeight] + point.at[kHeight],
                        corner.at[kWidth] + point.at[kWidth]);
  }
};

__device__ Part tile_at(Index number, const Layout& layout) {
  Part tile{layout.tiles.locate(number)};
  tile.corner.plane *= layout.tile_planes;
  tile.planes = min(layout.tile_planes, layout.planes - tile.corner.plane);
#pragma unroll
  for (int axis = kFirstAxis; axis < kAxes; ++axis) {
    tile.corner.at[axis] *= layout.tile.extent(axis);
    tile.extents[axis] =
        min(layout.tile.extent(axis), layout.in.extent(axis) - tile.corner.at[axis]);
  }
  return tile;
}

// The outputs whose masks could fall in `tile`.
__device__ Part sources_of(const Part& tile, const Layout& layout, const Reach& reach) {
  Part sources = tile;
#pragma unroll
  for (int axis = kFirstAxis; axis < kAxes; ++axis) {
    const Index low = layout.home(axis, tile.corner.at[axis]);
    const Index high = layout.home(axis, tile.corner.at[axis] + tile.extents[axis] - 1);
    sources.corner.at[axis] = low - min(low, reach.before[axis]);
    sources.extents[axis] =
        min(high + reach.after[axis] + 1, layout.out.extent(axis)) - sources.corner.at[axis];
  }
  return sources;
}

constexpr uint32_t kNone = ~0u;

// The position in `tile` of the cell that `offset` names in the tile's plane `plane`, or kNone.
__device__ uint32_t slot_of(OFFSET offset, Index plane, const Part& tile, const Box& in) {
  const Point cell = in.locate(offset);
  bool inside = in.holds(offset);
  uint32_t slot = plane;
#pragma unroll
  for (int axis = kFirstAxis; axis < kAxes; ++axis) {
    const Index at = cell.at[axis] - tile.corner.at[axis];
    inside &= at < tile.extents[axis];
    slot = slot * tile.extents[axis] + at;
  }
  return inside ? slot : kNone;
}

// In each round, the earliest of the terms that want a slot gets its turn.
__device__ void add_in_order(uint32_t (&slots)[UNROLL], const Real (&terms)[UNROLL], Real* sums,
                             uint32_t* turns) {
  bool waiting;
  do {
#pragma unroll
    for (int u = 0; u < UNROLL; ++u) {
      if (slots[u] != kNone) {
        atomicMin(&turns[slots[u]], u * BLOCK + threadIdx.x);
      }
    }
    __syncthreads();
    waiting = false;
#pragma unroll
    for (int u = 0; u < UNROLL; ++u) {
      const uint32_t rank = u * BLOCK + threadIdx.x;
      if (slots[u] != kNone && atomicCAS(&turns[slots[u]], rank, kNone) == rank) {
        sums[slots[u]] += terms[u];
        slots[u] = kNone;
      }
      waiting |= slots[u] != kNone;
    }
  } while (__syncthreads_or(waiting));
}

__global__ void __launch_bounds__(BLOCK)
    sum_tiles(const Layout layout, const uint64_t tile_count, const Reach* __restrict__ reach,
              const OFFSET* __restrict__ mask, const GRADIENT* __restrict__ grad_output,
              DATA* __restrict__ grad_input) {
  __shared__ Real sums[TILE];
  __shared__ uint32_t turns[TILE];
  for (Index number = blockIdx.x; number < tile_count; number += gridDim.x) {
    const Part tile = tile_at(number, layout);
    const Part sources = sources_of(tile, layout, *reach);
    for (uint32_t slot = threadIdx.x; slot < TILE; slot += BLOCK) {
      sums[slot] = 0;
      turns[slot] = kNone;
    }
    __syncthreads();

    Walk source(sources.extents, threadIdx.x, BLOCK);
    for (Index done = 0; done < sources.size(); done += BLOCK * UNROLL) {
      uint32_t slots[UNROLL];
      Real terms[UNROLL];
#pragma unroll
      for (int u = 0; u < UNROLL; ++u, source.advance()) {
        const bool present = source.point().plane < sources.planes;
        const Index element = present ? sources.element(layout.out, source.point()) : 0;
        const uint32_t slot = slot_of(mask[element], source.point().plane, tile, layout.in);
        slots[u] = present ? slot : kNone;
        terms[u] = convert<Real>(grad_output[element]);
      }
      add_in_order(slots, terms, sums, turns);
    }

    Walk cell(tile.extents, threadIdx.x, BLOCK);
    for (uint32_t slot = threadIdx.x; slot < tile.size(); slot += BLOCK, cell.advance()) {
      grad_input[tile.element(layout.in, cell.point())] = convert<DATA>(sums[slot]);
    }
  }
}
