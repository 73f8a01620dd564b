// Sums one value from every thread of a grid within the launch, always in the same order.
#pragma once

#include "common/types.cuh"

// The sum over the block, valid in thread 0.
template <int kBlock>
__device__ double block_sum(double value) {
  __shared__ double warp_sums[kBlock / 32];
  for (int distance = 16; distance > 0; distance /= 2) {
    value += __shfl_down_sync(~0u, value, distance);
  }
  if (threadIdx.x % 32 == 0) {
    warp_sums[threadIdx.x / 32] = value;
  }
  __syncthreads();
  if (threadIdx.x == 0) {
    for (int warp = 1; warp < kBlock / 32; ++warp) {
      value += warp_sums[warp];
    }
  }
  return value;
}

// Each block leaves its sum in `partials`, and the last to arrive adds them up by block index, so
// the result does not depend on which that is. True in the one thread whose `value` is now the
// total. `arrivals` starts at zero, and wraps back to it.
template <int kBlock>
__device__ bool grid_sum(double& value, double* partials, uint32_t* arrivals) {
  __shared__ bool last;
  value = block_sum<kBlock>(value);
  if (threadIdx.x == 0) {
    partials[blockIdx.x] = value;
    __threadfence();
    last = atomicInc(arrivals, gridDim.x - 1) == gridDim.x - 1;
    __threadfence();
  }
  __syncthreads();
  if (!last) {
    return false;
  }
  value = 0;
  for (uint32_t block = threadIdx.x; block < gridDim.x; block += kBlock) {
    value += __ldcg(&partials[block]);  // From L2, where the other blocks' stores are.
  }
  value = block_sum<kBlock>(value);
  return threadIdx.x == 0;
}
