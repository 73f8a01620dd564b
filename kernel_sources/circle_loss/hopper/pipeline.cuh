// A block of two warpgroups that multiply, and a third of which one thread feeds them through
// STAGES stages of shared memory.
#pragma once

#include "circle_loss/tiles.cuh"
#include "hardware/bulk_copy.cuh"
#include "hardware/warpgroup.cuh"

static_assert(kThreads == 256 && kBlockRows == kSlabRows && COLUMNS == kSlabRows);

// The block's slabs of shared memory, aligned as the swizzle needs.
__device__ inline uint32_t shared_slab(uint32_t index) {
  extern __shared__ char slabs[];
  return (uint32_t(__cvta_generic_to_shared(slabs)) + 1023) / 1024 * 1024 + index * kSlabBytes;
}

template <class T>
__device__ const T* shared_pointer(uint32_t address) {
  return static_cast<const T*>(__cvta_shared_to_generic(address));
}

// The same in a whole warp, and the compiler knows it.
__device__ inline uint32_t warpgroup() { return __shfl_sync(~0u, threadIdx.x / 128, 0); }

class Pipeline {
 public:
  struct Claim {
    uint32_t stage;
    Barrier full;
  };

  // All threads must call this. One runs `feed`, and the first kThreads run `consume`.
  template <class Feed, class Consume>
  __device__ void run(Feed feed, Consume consume) {
    if (threadIdx.x < STAGES) {
      full(threadIdx.x).init(1);
      empty(threadIdx.x).init(WARPS);
      publish_barriers();
    }
    __syncthreads();
    if (warpgroup() == 2) {
      asm volatile("setmaxnreg.dec.sync.aligned.u32 24;");
      if (threadIdx.x == kThreads) {
        feed();
      }
    } else {
      asm volatile("setmaxnreg.inc.sync.aligned.u32 240;");
      consume();
    }
  }

  // For the feeder: waits for a stage into which it will copy so many bytes.
  __device__ Claim claim(uint32_t bytes) {
    empty(stage_).wait(parity_ ^ 1);
    const Claim claimed{stage_, full(stage_)};
    claimed.full.arrive_expecting(bytes);
    advance();
    return claimed;
  }

  // For the others: waits for the next stage's bytes.
  __device__ void await() const { full(stage_).wait(parity_); }

  // The same, and moves on to the stage after.
  __device__ uint32_t acquire() {
    const uint32_t stage = stage_;
    await();
    advance();
    return stage;
  }

  __device__ void release(uint32_t stage) const {
    if (threadIdx.x % 32 == 0) {
      empty(stage).arrive();
    }
  }

 private:
  static __device__ Barrier full(uint32_t stage) {
    __shared__ uint64_t barriers[2 * STAGES];
    return {uint32_t(__cvta_generic_to_shared(barriers)) + 8 * stage};
  }
  static __device__ Barrier empty(uint32_t stage) { return full(STAGES + stage); }

  __device__ void advance() {
    if (++stage_ == STAGES) {
      stage_ = 0;
      parity_ ^= 1;
    }
  }

  uint32_t stage_ = 0;
  uint32_t parity_ = 0;
};

// Makes the two warpgroups start their products in turn. Left to themselves they share the tensor
// cores, finish together, and leave them idle while both add up.
class Turns {
 public:
  __device__ Turns() {
    if (own_ == 1) {
      pass();
    }
  }

  __device__ void take() const { asm volatile("bar.sync %0, 256;" ::"r"(1 + own_) : "memory"); }
  __device__ void pass() const { asm volatile("bar.arrive %0, 256;" ::"r"(2 - own_) : "memory"); }

 private:
  uint32_t own_ = warpgroup();
};

// The operands of one stage.
struct Operands {
  uint32_t stage;
  SharedMatrix a;
  SharedMatrix b;
};

// sums = the products of `count` stages of halves, with a stage's products in flight while the next
// is awaited. `start(operands, step, add)` starts one of a stage's four.
template <class Acquire, class Start, class Meanwhile>
__device__ void multiply_stages(WarpgroupSums& sums, Pipeline& pipeline, uint32_t count, bool add,
                                Acquire acquire, Start start, Meanwhile meanwhile) {
  uint32_t former = 0;
  pin(sums);
#pragma unroll 1
  for (uint32_t i = 0; i < count; ++i) {
    const Operands operands = acquire();
    begin_products();
#pragma unroll
    for (int step = 0; step < 4; ++step) {
      start(operands, step, add || i > 0 || step > 0);
    }
    commit_products();
    meanwhile(i + 1, count);
    wait_for_products<1>();
    if (i > 0) {
      pipeline.release(former);
    }
    former = operands.stage;
  }
  finish_products(sums);
  if (count > 0) {
    pipeline.release(former);
  }
}

// Starts sums = the product of split values over kSteps steps, in the order of add_split_product,
// and so with the same bits. `start(step, part of a, part of b, add)` starts one, and part 1 is the
// low one.
template <int kSteps, class Start>
__device__ void start_split_product(Start start) {
#pragma unroll
  for (int step = 0; step < kSteps; ++step) {
    start(step, 1, 0, step > 0);
    start(step, 0, 1, true);
  }
#pragma unroll
  for (int step = 0; step < kSteps; ++step) {
    start(step, 0, 0, true);
  }
}
