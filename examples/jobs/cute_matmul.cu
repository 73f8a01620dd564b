// c = a b^T in float16 with float32 sums, by CuTe. A block takes a BM x BN tile of c, and walks k
// in steps of BK through shared memory. The tiles must divide the matrices.
#include <cute/tensor.hpp>

using namespace cute;

constexpr int kThreads = 32 * WARPS_M * WARPS_N;

__global__ void __launch_bounds__(kThreads)
    cute_matmul(const half_t* a, const half_t* b, float* c, int m, int n, int k) {
  const auto in_rows = [](auto* data, int rows, int columns) {
    return make_tensor(make_gmem_ptr(data), make_shape(rows, columns), make_stride(columns, _1{}));
  };
  const Tensor a_tiles =
      local_tile(in_rows(a, m, k), Shape<Int<BM>, Int<BK>>{}, make_coord(blockIdx.y, _));
  const Tensor b_tiles =
      local_tile(in_rows(b, n, k), Shape<Int<BN>, Int<BK>>{}, make_coord(blockIdx.x, _));
  Tensor c_tile =
      local_tile(in_rows(c, m, n), Shape<Int<BM>, Int<BN>>{}, make_coord(blockIdx.y, blockIdx.x));

  // Eight more halves in each row keep a warp's reads out of each other's banks.
  using Padded = Stride<Int<BK + 8>, _1>;
  alignas(16) __shared__ half_t room[(BM + BN) * (BK + 8)];
  Tensor a_shared = make_tensor(make_smem_ptr(room), Layout<Shape<Int<BM>, Int<BK>>, Padded>{});
  Tensor b_shared =
      make_tensor(make_smem_ptr(room + BM * (BK + 8)), Layout<Shape<Int<BN>, Int<BK>>, Padded>{});

  using Loaders = Layout<Shape<Int<kThreads * 8 / BK>, Int<BK / 8>>, Stride<Int<BK / 8>, _1>>;
  const auto load = make_tiled_copy(Copy_Atom<UniversalCopy<uint128_t>, half_t>{}, Loaders{},
                                    Layout<Shape<_1, _8>>{});
  const auto product =
      make_tiled_mma(SM80_16x8x16_F32F16F16F32_TN{}, Layout<Shape<Int<WARPS_M>, Int<WARPS_N>>>{});
  const auto my_load = load.get_slice(threadIdx.x);
  const auto my_product = product.get_slice(threadIdx.x);

  Tensor sums = my_product.partition_fragment_C(c_tile);
  Tensor a_held = my_product.partition_fragment_A(a_shared);
  Tensor b_held = my_product.partition_fragment_B(b_shared);
  clear(sums);
  for (int step = 0; step < k / BK; ++step) {
    copy(load, my_load.partition_S(a_tiles(_, _, step)), my_load.partition_D(a_shared));
    copy(load, my_load.partition_S(b_tiles(_, _, step)), my_load.partition_D(b_shared));
    __syncthreads();
    copy(my_product.partition_A(a_shared), a_held);
    copy(my_product.partition_B(b_shared), b_held);
    gemm(product, a_held, b_held, sums);
    __syncthreads();
  }
  copy(sums, my_product.partition_C(c_tile));
}
