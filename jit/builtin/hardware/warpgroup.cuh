// Hopper's wgmma, with which four warps start a product of 64 x 16 by 16 x 128 and go on working.
// It needs the target sm_90a.
//
// Each warp holds 16 rows of the sums, as 16 of the tiles that tensor_core.cuh describes.
#pragma once

#include "hardware/types.cuh"

using WarpgroupSums = float[16][4];

// Where a matrix of halves is in shared memory, in blocks of 8 x 8.
struct SharedMatrix {
  // The two words of its descriptor.
  uint32_t place;
  uint32_t layout;

  // Each block is 128 bytes on end. The strides lead to the next block along k, and across it.
  static __device__ SharedMatrix blocked(uint32_t address, uint32_t along_k, uint32_t across_k) {
    return {(address & 0x3ffff) / 16 | along_k / 16 << 16, across_k / 16};
  }

  // Lines of 128 bytes on end, whose 16-byte pieces are permuted by the line's number modulo 8. In
  // a transposed matrix the lines run across k, and `next_lines` leads to the next 64 halves.
  static __device__ SharedMatrix swizzled(uint32_t address, uint32_t next_lines = 16) {
    return {blocked(address, next_lines, 0).place, 8 * 128 / 16 | 1 << 30};
  }

  __device__ SharedMatrix operator+(uint32_t bytes) const { return {place + bytes / 16, layout}; }
  // Takes fewer instructions than adding the product, where `count` varies.
  __device__ SharedMatrix after(uint32_t count, uint32_t bytes) const {
    return {place + count * (bytes / 16), layout};
  }
  __device__ uint64_t descriptor() const { return place | uint64_t{layout} << 32; }
};

#define WGMMA_STRIP(i) "+f"(sums[i][0]), "+f"(sums[i][1]), "+f"(sums[i][2]), "+f"(sums[i][3])
#define WGMMA_STRIPS(i) WGMMA_STRIP(i), WGMMA_STRIP(i + 1), WGMMA_STRIP(i + 2), WGMMA_STRIP(i + 3)
#define WGMMA_SUMS WGMMA_STRIPS(0), WGMMA_STRIPS(4), WGMMA_STRIPS(8), WGMMA_STRIPS(12)
#define WGMMA(type)                                                                   \
  "wgmma.mma_async.sync.aligned.m64n128k16.f32." type "." type                        \
  " {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17," \
  " %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, %32, %33,"  \
  " %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, %48, %49,"  \
  " %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63}, "

// Keeps the compiler from moving other uses of the sums in among the products.
__device__ inline void pin(WarpgroupSums& sums) { asm volatile("" : WGMMA_SUMS::"memory"); }

// Products go between these two, and form a group.
__device__ inline void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ inline void commit_products() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

// Until at most kPending groups are unfinished.
template <int kPending>
__device__ void wait_for_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kPending) : "memory");
}

__device__ inline void finish_products(WarpgroupSums& sums) {
  wait_for_products<0>();
  pin(sums);
}

// Starts sums += a b, or sums = a b unless `add`. The hardware truncates, as with mma.sync. In
// memory, neighbouring halves run along k, or across it in a transposed matrix.
template <class Half, int kTransposedA = 0, int kTransposedB = 0>
__device__ void start_product(WarpgroupSums& sums, SharedMatrix a, SharedMatrix b, bool add) {
#define START_PRODUCT(type) \
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %66, 0; " WGMMA(type) "%64, %65, p, 1, 1, "    \
               "%67, %68; }"                                                                  \
               : WGMMA_SUMS                                                                   \
               : "l"(a.descriptor()), "l"(b.descriptor()), "r"(uint32_t{add}), "n"(kTransposedA), \
                 "n"(kTransposedB)                                                            \
               : "memory")
  if constexpr (kSame<Half, Float16>) {
    START_PRODUCT("f16");
  } else {
    START_PRODUCT("bf16");
  }
#undef START_PRODUCT
}

// The same with `a` in registers.
template <class Half, int kTransposedB = 0>
__device__ void start_product(WarpgroupSums& sums, const uint32_t (&a)[4], SharedMatrix b,
                              bool add) {
#define START_PRODUCT(type) \
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %69, 0; " WGMMA(type) "{%64, %65, %66, %67}, "  \
               "%68, p, 1, 1, %70; }"                                                 \
               : WGMMA_SUMS                                                           \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b.descriptor()),       \
                 "r"(uint32_t{add}), "n"(kTransposedB)                                \
               : "memory")
  if constexpr (kSame<Half, Float16>) {
    START_PRODUCT("f16");
  } else {
    START_PRODUCT("bf16");
  }
#undef START_PRODUCT
}
