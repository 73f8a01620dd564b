// Host code as people write it, for test_wrappers.py. Each function is bound under its own name.
#include <ATen/cuda/CUDAContext.h>
#include <ATen/cuda/CUDAEvent.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAGuard.h>
#include <cooperative_groups.h>
#include <cub/block/block_reduce.cuh>
#include <torch/extension.h>

#include "wrappers.cuh"

namespace cg = cooperative_groups;
using torch::Tensor;

template <class T, int kTimes>
__global__ void add_times(const T* __restrict__ x, T* __restrict__ y, int64_t n) {
  const int64_t i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) {
    y[i] = x[i] + static_cast<T>(kTimes);
  }
}

Tensor dispatched(const Tensor& x) {
  TORCH_CHECK(x.is_cuda() && x.device().type() == torch::kCUDA, "x must be on a GPU");
  TORCH_CHECK(x.is_contiguous(), "x must be contiguous, and has strides ", x.strides());
  const at::cuda::OptionalCUDAGuard guard(device_of(x));
  Tensor y = torch::empty_like(x);
  AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, x.scalar_type(), "dispatched", [&] {
    add_times<scalar_t, 3><<<(x.numel() + 63) / 64, 64, 0, at::cuda::getCurrentCUDAStream()>>>(
        x.const_data_ptr<scalar_t>(), y.data_ptr<scalar_t>(), x.numel());
  });
  C10_CUDA_KERNEL_LAUNCH_CHECK();
  return y;
}

#define MAKE_STEP(name, sign) \
  __global__ void step_##name(float* x, float by) { x[threadIdx.x] sign by; }
MAKE_STEP(add, +=)
MAKE_STEP(times, *=)
#define STEP(name, by) step_##name<<<1, x.numel()>>>(x.data_ptr<float>(), by)

void steps(Tensor& x, int rounds) {
  for (int round = 0; round < rounds; ++round) {
    if (round % 2 == 0) {
      STEP(add, 1);
    } else {
      STEP(times, x.max().item<float>());
    }
  }
}

template <class T>
using Rows = torch::PackedTensorAccessor32<T, 2, torch::RestrictPtrTraits>;

template <class T>
__global__ void transpose(const Rows<T> from, Rows<T> to) {
  to[threadIdx.y][threadIdx.x] = from[threadIdx.x][threadIdx.y];
}

Tensor transposed(Tensor x) {
  Tensor y = torch::zeros({x.size(1), x.size(0)}, torch::dtype(x.dtype()).device(torch::kCUDA));
  transpose<double><<<1, dim3(x.size(0), x.size(1))>>>(
      x.packed_accessor32<double, 2, torch::RestrictPtrTraits>(),
      y.packed_accessor32<double, 2, torch::RestrictPtrTraits>());
  return y;
}

namespace inner {
namespace {
__global__ void fill(float* x) { x[threadIdx.x] = 1.5f; }
static __global__ void fill(int* x, bool) { x[threadIdx.x] = 7; }
__global__ void fill(long* x) { x[threadIdx.x] = 8; }
}  // namespace
}  // namespace inner

extern "C" __global__ void __launch_bounds__(32) look_back(const float* x, float4* y) {
  *y = make_float4(x[-1], x[0], twice(x[1]), halved(x[2]));
}

std::tuple<Tensor, Tensor, Tensor, Tensor> overloads(Tensor x) {
  Tensor a = x.new_zeros(2), b = a.to(torch::kInt), c = a.to(torch::kLong), d = x.new_empty(4);
  inner::fill<<<1, 2>>>(a.data_ptr<float>());
  inner::fill<<<1, 2>>>(b.data_ptr<int>(), true);
  ::inner::fill<<<1, 2>>>(static_cast<long*>(c.data_ptr()));
  look_back<<<1, 1>>>(x.data_ptr<float>() + 1, reinterpret_cast<float4*>(d.data_ptr<float>()));
  return {a, b, c, d * halved(4.0f)};
}

__constant__ float weights[3] = {1, 1, 1};
__device__ unsigned launches;

__global__ void weigh(Span x, float* sum) {
  extern __shared__ float products[];
  products[threadIdx.x] = x.first[threadIdx.x] * weights[threadIdx.x];
  cg::this_thread_block().sync();
  if (threadIdx.x == 0) {
    for (int i = 0; i < x.count; ++i) {
      *sum += products[i];
    }
    ++launches;
  }
}

std::pair<float, unsigned> weighed(Tensor x, std::optional<std::vector<float>> given) {
  if (given) {
    cudaMemcpyToSymbol(weights, given->data(), given->size() * sizeof(float));
  }
  float* on_device;
  AT_CUDA_CHECK(cudaMalloc(&on_device, sizeof(float)));
  cudaMemsetAsync(on_device, 0, sizeof(float), at::cuda::getCurrentCUDAStream());
  AT_CUDA_CHECK(cudaFuncSetAttribute(weigh, cudaFuncAttributeMaxDynamicSharedMemorySize, 60000));
  weigh<<<1, 3, 60000>>>({x.data_ptr<float>(), 3}, on_device);
  std::pair<float, unsigned> result;
  cudaMemcpy(&result.first, on_device, sizeof(float), cudaMemcpyDeviceToHost);
  cudaMemcpyFromSymbol(&result.second, launches, sizeof(unsigned));
  AT_CUDA_CHECK(cudaFree(on_device));
  return result;
}

__global__ void count_blocks(int* counts) {
  if (threadIdx.x == 0) {
    atomicAdd(counts, 1);
  }
  cg::this_grid().sync();
  if (blockIdx.x + threadIdx.x == 0) {
    counts[1] = counts[0];
  }
}

std::vector<int> together() {
  cudaDeviceProp device;
  cudaGetDeviceProperties(&device, at::cuda::current_device());
  int each = 0, fewest = 0, threads = 0;
  cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, count_blocks, 1024, 0);
  cudaOccupancyMaxPotentialBlockSize(&fewest, &threads, count_blocks);
  Tensor counts = torch::zeros(2, torch::device(torch::Device("cuda")).dtype(torch::kInt));
  int* pointer = counts.data_ptr<int>();
  void* arguments[] = {&pointer};
  cudaEvent_t start, end;
  cudaEventCreate(&start), cudaEventCreate(&end), cudaEventRecord(start);
  cudaLaunchCooperativeKernel((void*)count_blocks, device.multiProcessorCount, 32, arguments);
  cudaEventRecord(end), cudaEventSynchronize(end);
  float milliseconds = 0;
  cudaEventElapsedTime(&milliseconds, start, end);
  return {device.multiProcessorCount, counts[1].item<int>(), each, threads, milliseconds > 0};
}

// Adds one in scratch memory, on a stream of its own, after every hint that tuned programs give.
std::pair<Tensor, size_t> hinted(Tensor x) {
  int least = 1, greatest = 1;
  AT_CUDA_CHECK(cudaDeviceGetStreamPriorityRange(&least, &greatest));
  TORCH_CHECK(greatest <= least && least <= 0);
  const auto side = at::cuda::getStreamFromPool();
  const auto scratch = c10::cuda::CUDACachingAllocator::get()->allocate(x.nbytes());
  const cudaStreamAttrValue no_window{};
  AT_CUDA_CHECK(cudaStreamSetAttribute(side, cudaStreamAttributeAccessPolicyWindow, &no_window));
  AT_CUDA_CHECK(cudaDeviceSetLimit(cudaLimitMaxL2FetchGranularity, 64));
  AT_CUDA_CHECK(cudaDeviceSetSharedMemConfig(cudaSharedMemBankSizeFourByte));
  AT_CUDA_CHECK(cudaFuncSetSharedMemConfig(step_add, cudaSharedMemBankSizeFourByte));
  AT_CUDA_CHECK(cudaFuncSetCacheConfig(step_add, cudaFuncCachePreferL1));
  Tensor y = torch::empty_like(x);
  at::cuda::CUDAEvent ready, done;
  ready.record(), ready.block(side);
  cudaMemcpyAsync(scratch.get(), x.data_ptr(), x.nbytes(), cudaMemcpyDeviceToDevice, side);
  step_add<<<1, x.numel(), 0, side>>>(static_cast<float*>(scratch.get()), 1);
  cudaMemcpyAsync(y.data_ptr(), scratch.get(), x.nbytes(), cudaMemcpyDeviceToDevice, side);
  done.record(side), done.synchronize();
  size_t bytes = 0;
  AT_CUDA_CHECK(cudaGetSymbolSize(&bytes, weights));
  return {y, bytes};
}

void larger_heap() { cudaDeviceSetLimit(cudaLimitMallocHeapSize, 1 << 30); }
void past_the_end(Tensor x) { step_add<<<1, x.numel() + 1>>>(x.data_ptr<float>(), 1); }
void too_wide(Tensor x) { step_add<<<1, 2048>>>(x.data_ptr<float>(), 1); }
void on_the_stack() {
  float x = 0;
  step_add<<<1, 1>>>(&x, 1);
}

__global__ void unconst(const float* x) { *const_cast<float*>(x) += 1; }
void through_const(Tensor x) { unconst<<<1, 1>>>(x.data_ptr<float>()); }

void graph() {
  cudaGraph_t made;
  cudaGraphCreate(&made, 0);
}

TORCH_LIBRARY(kiln_wrappers, m) { m.def("plus_three(Tensor x) -> Tensor"); }
TORCH_LIBRARY_IMPL(kiln_wrappers, CUDA, m) { m.impl("plus_three", dispatched); }

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.doc() = "Wrappers";
  m.def("dispatched", &dispatched, "Adds three");
  m.def("steps", steps, py::arg("x"), py::arg("rounds") = 3);
  m.def("transposed", &transposed).def("overloads", &overloads).def("together", &together);
  m.def("weighed", &weighed, py::arg("x"), py::arg("given") = py::none());
  m.def("past_the_end", past_the_end).def("too_wide", too_wide).def("graph", graph);
  m.def("on_the_stack", on_the_stack).def("through_const", through_const);
  m.def("hinted", hinted).def("larger_heap", larger_heap);
  m.def("echo", [](const std::string& text, at::IntArrayRef sizes, bool truth, double real) {
    return std::tuple(text + "!", sizes.vec(), !truth, max(real, 0));
  });
  m.def("echo", [](int8_t small) { return small; });
  m.def("like", [](std::vector<Tensor> tensors, at::ScalarType dtype, at::Scalar value) {
    return std::pair(torch::full_like(torch::cat(tensors), value, dtype), dtype);
  });
}
