// Hopper's clusters, whose blocks run at the same time and can reach each other's shared memory.
#pragma once

#include "hardware/bulk_copy.cuh"

// Until all of a cluster's threads have come here or ended. It does not order their stores.
__device__ inline void meet_in_cluster() {
  asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
}

// The same place in the shared memory of the cluster's block `rank`.
__device__ inline uint32_t in_block(uint32_t rank, uint32_t address) {
  uint32_t there;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(there) : "r"(address), "r"(rank));
  return there;
}

// Starts a store to another block, which counts its bytes on a barrier of its own.
__device__ inline void send(uint32_t to, const float (&values)[4], Barrier done) {
  asm volatile(
      "st.async.shared::cluster.mbarrier::complete_tx::bytes.v4.f32 [%0], {%1, %2, %3, %4}, "
      "[%5];" ::"r"(to),
      "f"(values[0]), "f"(values[1]), "f"(values[2]), "f"(values[3]), "r"(done.address)
      : "memory");
}
