// Steps through a box whose extents only the device knows, without dividing at each step.
#pragma once

#include "common/planes.cuh"

// Visits the positions first, first + step, ... of a run of boxes, in row-major order.
class Walk {
 public:
  __device__ Walk(const Index (&extents)[kAxes], uint32_t first, uint32_t step) {
#pragma unroll
    for (int axis = kWidth; axis >= kFirstAxis; --axis) {
      extents_[axis] = extents[axis];
      const uint32_t divisor = min(extents[axis], Index{~0u});
      point_.at[axis] = first % divisor;
      step_.at[axis] = step % divisor;
      first /= divisor;
      step /= divisor;
    }
    point_.plane = first;
    step_.plane = step;
  }

  // Its `plane` counts the boxes passed.
  __device__ const Point& point() const { return point_; }

  __device__ void advance() {
    bool carry = false;
#pragma unroll
    for (int axis = kWidth; axis >= kFirstAxis; --axis) {
      point_.at[axis] += step_.at[axis] + carry;
      carry = point_.at[axis] >= extents_[axis];
      point_.at[axis] -= carry ? extents_[axis] : 0;
    }
    point_.plane += step_.plane + carry;
  }

 private:
  Index extents_[kAxes];
  Point point_{};
  Point step_{};
};
