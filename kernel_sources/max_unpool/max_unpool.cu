// Unpools any indices. If GATHER, gather.cuh tries first, and the three launches here return at
// once unless it met an index outside its window.
//
// Each input claims its cell with an integer maximum of its position, so the last of duplicates
// wins however the threads run. Bound by the atomics and two more passes over the output.
//
// Constants: BITS (an unsigned type of the data's size), OFFSET, CLAIM, GATHER.

#include "common/planes.cuh"
#include "common/status.cuh"
#if GATHER
#include "max_unpool/gather.cuh"
#endif

// One more than a position in an input plane; zero is no claim.
using Claim = CLAIM;

__device__ bool needed(const uint32_t* stray) { return !GATHER || __ldcg(stray) != 0; }

__global__ void __launch_bounds__(BLOCK)
    max_unpool_clear(const uint64_t count, Claim* claims, const uint32_t* stray) {
  if (needed(stray)) {
    for_each_batch<1>(count, [&](Index cell) { claims[cell] = 0; });
  }
}

__global__ void __launch_bounds__(BLOCK)
    max_unpool_claim(const uint64_t count, const Box in, const Box out,
                     const OFFSET* __restrict__ indices, Claim* claims, const uint32_t* stray,
                     Status* bad_index) {
  if (!needed(stray)) {
    return;
  }
  for_each_batch<1>(count, [&](Index element) {
    const OFFSET index = indices[element];
    const Index plane = in.cells.quotient(element);
    if (out.holds(index)) {
      atomicMax(&claims[plane * out.size() + index], Claim(element - plane * in.size()) + 1);
    } else {
      bad_index->report(element);
    }
  });
}

// `claims` may be the output itself. The last block to finish returns `stray` to zero.
__global__ void __launch_bounds__(BLOCK)
    max_unpool_resolve(const uint64_t count, const Box in, const Box out,
                       const BITS* __restrict__ input, const Claim* claims, BITS* output,
                       uint32_t* stray, uint32_t* arrivals) {
  if (!needed(stray)) {
    return;
  }
  for_each_batch<1>(count, [&](Index cell) {
    const Claim claim = claims[cell];
    output[cell] = claim == 0 ? 0 : input[out.cells.quotient(cell) * in.size() + (claim - 1)];
  });
  __syncthreads();
  if (threadIdx.x == 0 && atomicInc(arrivals, gridDim.x - 1) == gridDim.x - 1) {
    *stray = 0;
  }
}
