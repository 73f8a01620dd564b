// Hopper's copy engine, and the barriers in shared memory on which its copies complete.
#pragma once

#include "hardware/types.cuh"

// True in one lane of the warp, all of which must call this. Unlike a test of the lane's number, it
// tells the compiler so, and a copy then takes one instruction instead of a loop.
__device__ inline bool is_elected() {
  uint32_t elected;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }"
               : "=r"(elected));
  return elected != 0;
}

// A phase ends when its arrivals are all in, and so are the bytes that they announced.
struct Barrier {
  uint32_t address;

  __device__ void init(uint32_t arrivals) const {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address), "r"(arrivals)
                 : "memory");
  }

  __device__ void arrive() const {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address) : "memory");
  }

  __device__ void arrive_expecting(uint32_t bytes) const {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address), "r"(bytes)
                 : "memory");
  }

  // Until the phase of this parity has ended. That of parity 1 has, in a new barrier.
  __device__ void wait(uint32_t parity) const {
    for (uint32_t ended = 0; !ended;) {
      asm volatile(
          "{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2;"
          "  selp.u32 %0, 1, 0, p; }"
          : "=r"(ended)
          : "r"(address), "r"(parity)
          : "memory");
    }
  }
};

// Makes new barriers known to the copy engine.
__device__ inline void publish_barriers() {
  asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
}

// Starts a copy to shared memory.
__device__ inline void copy_in_bulk(uint32_t to, const void* from, uint32_t bytes, Barrier done) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
          "r"(to),
      "l"(from), "r"(bytes), "r"(done.address)
      : "memory");
}

// What a kernel gets for a plan's argument of this name.
struct alignas(128) TensorMap {
  uint64_t opaque[16];
};

// Starts a copy of the box at (row, column) of a matrix, with zeros for what is beyond its edges.
__device__ inline void copy_box(uint32_t to, const TensorMap* matrix, uint32_t row, uint32_t column,
                                Barrier done) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%2, %3}], [%4];" ::"r"(to),
      "l"(matrix), "r"(column), "r"(row), "r"(done.address)
      : "memory");
}
