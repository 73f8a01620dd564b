// Multiplies the same tiles over and over with Hopper's wgmma. In a round, each group of four warps
// multiplies 64 x 64 in its registers by 64 x 128 in shared memory, while its last round is still
// in flight. Bound by the tensor cores alone.
//
// Constants: OPERAND, BLOCK.

#include "hardware/warpgroup.cuh"

constexpr int kSteps = 4;  // of 16 along k
constexpr uint32_t kRowBytes = 128;
constexpr uint32_t kTileVectors = 128 * kRowBytes / sizeof(uint4);
constexpr uint32_t kSwizzleBytes = 8 * kRowBytes;

__global__ void __launch_bounds__(BLOCK)
    multiply(const uint4* operands, uint32_t rounds, double* totals) {
  __shared__ alignas(kSwizzleBytes) uint4 tile[kTileVectors];
  for (uint32_t i = threadIdx.x; i < kTileVectors; i += BLOCK) {
    tile[i] = operands[i];
  }
  uint32_t a[kSteps][4];
#pragma unroll
  for (int step = 0; step < kSteps; ++step) {
    const uint4 vector = operands[(step * BLOCK + threadIdx.x) % kTileVectors];
    memcpy(a[step], &vector, sizeof vector);
  }
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  __syncthreads();

  const auto address = static_cast<uint32_t>(__cvta_generic_to_shared(tile));
  WarpgroupSums sums = {};
  pin(sums);
#pragma unroll 1
  for (uint32_t round = 0; round < rounds; ++round) {
    begin_products();
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      // The operands are arbitrary, so it does not matter where the swizzle puts each.
      start_product<OPERAND>(sums, a[step],
                             SharedMatrix::swizzled(address + step * kRowBytes / kSteps), true);
    }
    commit_products();
    wait_for_products<1>();
  }
  finish_products(sums);

  float total = 0;
#pragma unroll
  for (int i = 0; i < 64; ++i) {
    total += sums[i / 4][i % 4];
  }
  totals[blockIdx.x * BLOCK + threadIdx.x] = total;
}
