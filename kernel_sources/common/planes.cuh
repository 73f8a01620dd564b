// Coordinates in a channels-first tensor, which is a run of planes of depth x height x width cells.
//
// Constants: RANK (the spatial axes in use, which are the last), INDEX and BLOCK.
#pragma once

#include "common/divisor.cuh"

using Index = INDEX;

constexpr int kDepth = 0;
constexpr int kHeight = 1;
constexpr int kWidth = 2;
constexpr int kAxes = 3;
constexpr int kFirstAxis = kAxes - RANK;

// Makes a function of the axis from three constants. Device code cannot index a constexpr array.
#define PER_AXIS(name, ...)                       \
  constexpr __device__ int name(int axis) {       \
    constexpr int kValues[kAxes] = {__VA_ARGS__}; \
    return kValues[axis];                         \
  }

struct Point {
  Index plane;
  Index at[kAxes];
};

// The extents of a plane. Made by common/planes.h.
struct Box {
  Divisor extents[kAxes];
  Divisor cells;

  __device__ Index extent(int axis) const { return axis < kFirstAxis ? 1 : extents[axis].value; }
  __device__ Index size() const { return cells.value; }

  __device__ Point locate(Index element) const {
    Point point{};
#pragma unroll
    for (int axis = kWidth; axis >= kFirstAxis; --axis) {
      const Index outer = extents[axis].quotient(element);
      point.at[axis] = element - outer * extent(axis);
      element = outer;
    }
    point.plane = element;
    return point;
  }

  __device__ Index offset(Index d, Index h, Index w) const {
    return (d * extent(kHeight) + h) * extent(kWidth) + w;
  }

  // Whether an offset that the caller supplied names a cell, judged before it is narrowed.
  __device__ bool holds(int64_t offset) const { return uint64_t(offset) < cells.value; }
};

// Deals `count` elements to the threads of the grid in batches of kCount, BLOCK apart, whose loads
// can all be in flight. `visit` gets the first of a batch, and keeps the others below `count`.
template <int kCount, class Visit>
__device__ void for_each_batch(Index count, Visit visit) {
#pragma unroll 1
  for (Index first = Index{blockIdx.x} * (BLOCK * kCount) + threadIdx.x; first < count;
       first += Index{gridDim.x} * (BLOCK * kCount)) {
    visit(first);
  }
}
