// y = x^T with Hopper's copy engine, which also sees to the ragged edges. A block reads a tile of x
// as one box, turns it in shared memory, and writes it to y as another. Memory bandwidth bounds it.
#include <cuda.h>

__device__ unsigned shared_address(const void* pointer) {
  return __cvta_generic_to_shared(pointer);
}

__global__ void tma_transpose(const __grid_constant__ CUtensorMap x,
                              const __grid_constant__ CUtensorMap y) {
  alignas(128) __shared__ float read[TILE][TILE];
  alignas(128) __shared__ float turned[TILE][TILE];
  __shared__ unsigned long long arrived;
  const unsigned barrier = shared_address(&arrived);
  const int row = blockIdx.y * TILE;
  const int column = blockIdx.x * TILE;

  // The engine's coordinates start with the fastest axis.
  if (threadIdx.x == 0) {
    asm volatile(
        "mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;"
        "mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;"
        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
        " [%2], [%3, {%4, %5}], [%0];" ::"r"(barrier),
        "n"(sizeof read), "r"(shared_address(read)), "l"(&x), "r"(column), "r"(row)
        : "memory");
  }
  __syncthreads();
  asm volatile(
      "{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], 0; @!p bra again; }" ::
          "r"(barrier)
      : "memory");

  // A warp goes along a diagonal, so that its lanes meet different banks on both sides.
  for (int at = threadIdx.x; at < TILE * TILE; at += blockDim.x) {
    const int i = at % TILE;
    const int j = (i + at / TILE) % TILE;
    turned[j][i] = read[i][j];
  }
  asm volatile("fence.proxy.async;" ::: "memory");
  __syncthreads();
  if (threadIdx.x == 0) {
    asm volatile(
        "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];"
        "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::"l"(&y),
        "r"(row), "r"(column), "r"(shared_address(turned))
        : "memory");
  }
}
