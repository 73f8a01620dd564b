#define BLOCK 256
#define UNROLL 1
#line 1 "scale.cu"
// y = factor * x. A block takes BLOCK * UNROLL adjacent elements, and memory bandwidth bounds it.
// BLOCK and UNROLL come from scale.toml.
__global__ void scale(const float* __restrict__ x, float* __restrict__ y, float factor,
                      long long n) {
  const long long first = static_cast<long long>(blockIdx.x) * BLOCK * UNROLL + threadIdx.x;
#pragma unroll
  for (int k = 0; k < UNROLL; ++k) {
    // A stride of BLOCK keeps each warp's accesses together.
    const long long i = first + k * BLOCK;
    if (i < n) {
      y[i] = factor * x[i];
    }
  }
}
