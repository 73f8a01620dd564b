// What tensor_core.cuh offers, for a card whose copies are synchronous and whose tensor cores take
// only float16. Its other products pass their operands between lanes.
#pragma once

#include "hardware/types.cuh"

__device__ inline void copy_async(uint32_t to, const void* from) {
  const uint4 bits = *static_cast<const uint4*>(from);
  asm volatile("st.shared.v4.b32 [%0], {%1, %2, %3, %4};" ::"r"(to), "r"(bits.x), "r"(bits.y),
               "r"(bits.z), "r"(bits.w)
               : "memory");
}

__device__ inline void commit_copies() {}

template <int kPending>
__device__ void wait_for_copies() {}

template <class Half>
__device__ uint32_t pack_pair(float first, float second) {
  return convert<Half>(first).bits | uint32_t{convert<Half>(second).bits} << 16;
}

// Adds what one pair of k gives, for each of a quad's four lanes. Inlined, it would be most of a
// kernel's code.
__device__ __noinline__ inline float4 add_bfloat16_products(float4 sums, uint32_t a_upper,
                                                            uint32_t a_lower, uint32_t b) {
  const auto add = [](float& sum, uint32_t left, uint32_t right) {
    sum = fmaf(__uint_as_float(left << 16), __uint_as_float(right << 16), sum);
    sum = fmaf(__uint_as_float(left & 0xffff0000), __uint_as_float(right & 0xffff0000), sum);
  };
  for (uint32_t k = 0; k < 4; ++k) {
    const uint32_t upper = __shfl_sync(~0u, a_upper, k, 4);
    const uint32_t lower = __shfl_sync(~0u, a_lower, k, 4);
    const uint32_t even = __shfl_sync(~0u, b, threadIdx.x % 4 * 8 + k);
    const uint32_t odd = __shfl_sync(~0u, b, threadIdx.x % 4 * 8 + 4 + k);
    add(sums.x, upper, even);
    add(sums.y, upper, odd);
    add(sums.z, lower, even);
    add(sums.w, lower, odd);
  }
  return sums;
}

template <class Half>
__device__ void multiply_add(float (&sums)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
  if constexpr (kSame<Half, Float16>) {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%8}, "
        "{%0, %1, %2, %3};\n"
        "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%6, %7}, {%9}, "
        "{%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
  } else {
    float4 all{sums[0], sums[1], sums[2], sums[3]};
    all = add_bfloat16_products(add_bfloat16_products(all, a[0], a[1], b0), a[2], a[3], b1);
    memcpy(sums, &all, sizeof all);
  }
}

__device__ inline void multiply_add(double (&sums)[4], double a_upper, double a_lower, double b) {
#pragma unroll 1
  for (uint32_t k = 0; k < 4; ++k) {
    const double upper = __shfl_sync(~0u, a_upper, k, 4);
    const double lower = __shfl_sync(~0u, a_lower, k, 4);
    const double even = __shfl_sync(~0u, b, threadIdx.x % 4 * 8 + k);
    const double odd = __shfl_sync(~0u, b, threadIdx.x % 4 * 8 + 4 + k);
    sums[0] = fma(upper, even, sums[0]);
    sums[1] = fma(upper, odd, sums[1]);
    sums[2] = fma(lower, even, sums[2]);
    sums[3] = fma(lower, odd, sums[3]);
  }
}
