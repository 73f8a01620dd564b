// A block of TEAMS teams of two warpgroups that multiply, and one more warpgroup of which one
// thread feeds them through STAGES stages of shared memory. Each stage is for one team.
#pragma once

#include "circle_loss/tiles.cuh"
#include "hardware/bulk_copy.cuh"
#include "hardware/warpgroup.cuh"

static_assert(kThreads == 256 && kBlockRows == kSlabRows && COLUMNS == kSlabRows && TEAMS <= 2);

constexpr int kLaunchedThreads = TEAMS * kThreads + 128;

// The block's slabs of shared memory, aligned as the swizzle needs.
__device__ inline uint32_t shared_slab(uint32_t index) {
  extern __shared__ __align__(1024) char slabs[];
  return uint32_t(__cvta_generic_to_shared(slabs)) + index * kSlabBytes;
}

template <class T>
__device__ const T* shared_pointer(uint32_t address) {
  return static_cast<const T*>(__cvta_shared_to_generic(address));
}

// For a value that a whole warp shares. The compiler then keeps it in one register for the warp,
// and does not work it out again at each use.
__device__ inline uint32_t uniform(uint32_t value) { return __shfl_sync(~0u, value, 0); }

__device__ inline uint32_t warpgroup() { return uniform(threadIdx.x / 128); }

// Named barriers 1 to 4 are those of Turns.
constexpr int kReadyBarrier = 5;

__device__ inline void meet_in_team() {
  asm volatile("bar.sync %0, %1;" ::"r"(kReadyBarrier + 1 + team()), "n"(kThreads) : "memory");
}

class Pipeline {
 public:
  struct Claim {
    uint32_t stage;
    Barrier full;
  };

  // All threads must call this. One runs `feed` and the teams run `consume`, each with a walk from
  // `begin`. The feeder's comes first, as the other warps would slow it down with theirs.
  template <class Begin, class Feed, class Consume>
  __device__ void run(Begin begin, Feed feed, Consume consume) {
    constexpr int kTakingPart = TEAMS * kThreads + 32;
    if (warpgroup() == 2 * TEAMS) {
      asm volatile("setmaxnreg.dec.sync.aligned.u32 24;");
      if (uniform(threadIdx.x / 32) == TEAMS * WARPS) {
        const auto walk = begin();
        if (is_elected()) {
#pragma unroll
          for (uint32_t stage = 0; stage < STAGES; ++stage) {
            full(stage).init(1);
            empty(stage).init(WARPS);
          }
          publish_barriers();
        }
        __syncwarp();
        asm volatile("bar.arrive %0, %1;" ::"n"(kReadyBarrier), "n"(kTakingPart) : "memory");
        if (is_elected()) {
          feed(walk);
        }
      }
    } else {
      asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(TEAMS == 1 ? 240 : 112));
      asm volatile("bar.sync %0, %1;" ::"n"(kReadyBarrier), "n"(kTakingPart) : "memory");
      consume(begin());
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

  // Passes over another team's stages. They must have been filled before the next wait, which could
  // otherwise take an earlier round for its own.
  __device__ void skip(uint32_t stages) {
    parity_ ^= (stage_ + stages) / STAGES % 2;
    stage_ = (stage_ + stages) % STAGES;
  }

  __device__ void release(uint32_t stage) const {
    if (is_elected()) {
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

// Makes two warpgroups start their products in turn: those of the one team, or else one of each.
// Left to themselves they share the tensor cores, finish together, and leave them idle while both
// add up.
class Turns {
 public:
  __device__ Turns() {
    if (own_ >= TEAMS) {
      pass();
    }
  }

  __device__ void take() const { asm volatile("bar.sync %0, 256;" ::"r"(1 + own_) : "memory"); }
  __device__ void pass() const {
    asm volatile("bar.arrive %0, 256;" ::"r"(1 + (own_ ^ TEAMS)) : "memory");
  }

 private:
  uint32_t own_ = warpgroup();
};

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
