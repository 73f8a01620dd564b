// Merges one value from every thread of a grid within the launch, always in the same order.
#pragma once

#include "hardware/types.cuh"

// `value` with each of its 32-bit words replaced by `change(word, its index)`.
template <class T, class Change>
__device__ T map_words(T value, Change change) {
  uint32_t words[sizeof(T) / 4];
  memcpy(words, &value, sizeof value);
#pragma unroll
  for (int i = 0; i < sizeof(T) / 4; ++i) {
    words[i] = change(words[i], i);
  }
  memcpy(&value, words, sizeof value);
  return value;
}

// Over each group of kLanes neighbouring lanes. Valid in the group's first.
template <int kLanes = 32, class T, class Merge>
__device__ T warp_reduce(T value, Merge merge) {
#pragma unroll 1
  for (int distance = kLanes / 2; distance > 0; distance /= 2) {
    value = merge(value, map_words(value, [&](uint32_t word, int) {
                    return __shfl_xor_sync(~0u, word, distance);
                  }));
  }
  return value;
}

// The highest in each group of kLanes neighbouring lanes, for all of them. None may be NaN.
template <int kLanes = 32, class T>
__device__ T highest_in_lanes(T value) {
#if __CUDA_ARCH__ >= 800
  if constexpr (kLanes == 32 && kSame<T, float>) {
    const auto in_order = [](int bits) { return bits ^ (bits >> 31 & 0x7fffffff); };
    return __int_as_float(in_order(__reduce_max_sync(~0u, in_order(__float_as_int(value)))));
  } else
#endif
  {
#pragma unroll
    for (int distance = kLanes / 2; distance > 0; distance /= 2) {
      value = fmax(value, __shfl_xor_sync(~0u, value, distance));
    }
    return value;
  }
}

// Valid in thread 0.
template <int kBlock, class T, class Merge>
__device__ T block_reduce(T value, Merge merge) {
  __shared__ T of_warp[kBlock / 32];
  value = warp_reduce(value, merge);
  if (threadIdx.x % 32 == 0) {
    of_warp[threadIdx.x / 32] = value;
  }
  __syncthreads();
  return warp_reduce<kBlock / 32>(of_warp[threadIdx.x % (kBlock / 32)], merge);
}

// For the start of a kernel so brief that all its blocks would wait for memory to bring the
// counter.
__device__ inline void prefetch_arrivals(const uint32_t* arrivals) {
  if (threadIdx.x == 0) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(arrivals));
  }
}

// Gives the blocks that came before, whose stores this thread can then see.
__device__ inline uint32_t count_arrival(uint32_t* arrivals, uint32_t blocks) {
#if __CUDA_ARCH__ >= 700
  uint32_t before;
  asm volatile("atom.acq_rel.gpu.inc.u32 %0, [%1], %2;"
               : "=r"(before)
               : "l"(arrivals), "r"(blocks - 1)
               : "memory");
#else
  __threadfence();
  const uint32_t before = atomicInc(arrivals, blocks - 1);
  __threadfence();
#endif
  return before;
}

// Each block leaves its result in `partials`, and the last to arrive merges them by block index, so
// the result does not depend on which that is. True in the one thread whose `value` is now the
// whole grid's. `arrivals` starts at zero, and wraps back to it. Only the first `blocks` take part.
template <int kBlock, class T, class Merge>
__device__ bool grid_reduce(T& value, T nothing, Merge merge, T* partials, uint32_t* arrivals,
                            uint32_t blocks = gridDim.x) {
  __shared__ bool last;
  value = block_reduce<kBlock>(value, merge);
  if (blocks == 1) {
    return threadIdx.x == 0;
  }
  if (threadIdx.x == 0) {
    partials[blockIdx.x] = value;
    last = count_arrival(arrivals, blocks) == blocks - 1;
  }
  __syncthreads();
  if (!last) {
    return false;
  }
  // From L2, where the other blocks' stores are.
  const auto partial_of = [&](uint32_t block) {
    const auto* words = reinterpret_cast<const uint32_t*>(&partials[block]);
    return map_words(nothing, [&](uint32_t, int i) { return __ldcg(&words[i]); });
  };
  value = threadIdx.x < blocks ? partial_of(threadIdx.x) : nothing;
  // Out of the way, as a brief kernel waits for each instruction that it must fetch.
  if (__builtin_expect(blocks > kBlock, 0)) {
    for (uint32_t block = threadIdx.x + kBlock; block < blocks; block += kBlock) {
      value = merge(value, partial_of(block));
    }
  }
  value = block_reduce<kBlock>(value, merge);
  return threadIdx.x == 0;
}

template <int kBlock>
__device__ bool grid_sum(double& value, double* partials, uint32_t* arrivals,
                         uint32_t blocks = gridDim.x) {
  return grid_reduce<kBlock>(
      value, 0.0, [](double a, double b) { return a + b; }, partials, arrivals, blocks);
}
