// PyTorch's CUDA interface where there is no GPU. CPU tensors stand in, and every launch has ended
// when it returns, so streams and guards have nothing to do.
#pragma once

#include <ATen/core/Tensor.h>
#include <cuda_runtime.h>

#include <chrono>

namespace kiln::host {

// Remembers the tensor's storage, so that a launch knows what memory a pointer stands for.
void* address_of(const at::TensorBase& tensor);
void expect_type(const at::TensorBase& tensor, at::ScalarType type);

template <class T>
T* elements_of(const at::TensorBase& tensor) {
  if constexpr (!std::is_void_v<T>) {
    expect_type(tensor, c10::CppTypeToScalarType<std::remove_const_t<T>>::value);
  }
  return static_cast<T*>(address_of(tensor));
}

inline void synchronize(int64_t /*device*/ = -1) {}
inline bool is_available() { return true; }
inline size_t device_count() { return 1; }

}  // namespace kiln::host

// PyTorch's headers declare these and its library defines them, so a definition here comes first.
template <class T>
T* at::TensorBase::data_ptr() const {
  return kiln::host::elements_of<T>(*this);
}

template <class T>
T* at::TensorBase::mutable_data_ptr() const {
  return kiln::host::elements_of<T>(*this);
}

template <class T, std::enable_if_t<!std::is_const_v<T>, int>>
const T* at::TensorBase::const_data_ptr() const {
  return kiln::host::elements_of<T>(*this);
}

template <class T, std::enable_if_t<std::is_const_v<T>, int>>
const std::remove_const_t<T>* at::TensorBase::const_data_ptr() const {
  return kiln::host::elements_of<T>(*this);
}

namespace c10::cuda {

struct CUDAStream {
  cudaStream_t stream() const { return nullptr; }
  operator cudaStream_t() const { return nullptr; }
  DeviceIndex device_index() const { return 0; }
  bool query() const { return true; }
  void synchronize() const {}
};

inline CUDAStream getCurrentCUDAStream(DeviceIndex /*device*/ = -1) { return {}; }
inline CUDAStream getDefaultCUDAStream(DeviceIndex /*device*/ = -1) { return {}; }
inline CUDAStream getStreamFromPool(int /*priority*/ = 0, DeviceIndex /*device*/ = -1) {
  return {};
}
inline void setCurrentCUDAStream(CUDAStream /*stream*/) {}
inline DeviceIndex current_device() { return 0; }
inline DeviceIndex device_count() { return 1; }
inline void set_device(DeviceIndex /*device*/) {}
inline void device_synchronize() {}

struct CUDAGuard {
  template <class... T>
  explicit CUDAGuard(const T&... /*place*/) {}
  void set_device(Device /*device*/) {}
  void set_index(DeviceIndex /*device*/) {}
};

using OptionalCUDAGuard = CUDAGuard;
using CUDAStreamGuard = CUDAGuard;
using OptionalCUDAStreamGuard = CUDAGuard;

struct CUDAEvent {
  explicit CUDAEvent(unsigned /*flags*/ = 0) {}
  void record(CUDAStream /*stream*/ = {}) { recorded = std::chrono::steady_clock::now(); }
  void block(CUDAStream /*stream*/) {}
  bool query() const { return true; }
  void synchronize() const {}
  float elapsed_time(const CUDAEvent& end) const {
    return std::chrono::duration<float, std::milli>(end.recorded - recorded).count();
  }

  std::chrono::steady_clock::time_point recorded;
};

namespace CUDACachingAllocator {  // NOLINT(readability-identifier-naming)

inline void* raw_alloc(size_t bytes) {
  void* start = nullptr;
  cudaMalloc(&start, bytes);
  return start;
}
inline void raw_delete(void* start) { cudaFree(start); }
inline void recordStream(const DataPtr& /*memory*/, CUDAStream /*stream*/) {}

struct CUDAAllocator {
  DataPtr allocate(size_t bytes) {
    void* start = raw_alloc(bytes);
    return {start, start, raw_delete, kCPU};
  }
};

inline CUDAAllocator* get() {
  static CUDAAllocator allocator;
  return &allocator;
}

}  // namespace CUDACachingAllocator

}  // namespace c10::cuda

using cublasHandle_t = struct cublasContext*;

namespace at::cuda {

using namespace c10::cuda;

cudaDeviceProp* getCurrentDeviceProperties();
inline cudaDeviceProp* getDeviceProperties(DeviceIndex /*device*/) {
  return getCurrentDeviceProperties();
}
inline int warp_size() { return 32; }
inline bool is_available() { return true; }
cublasHandle_t getCurrentCUDABlasHandle();

}  // namespace at::cuda

#define C10_CUDA_CHECK(...)                                                                   \
  do {                                                                                        \
    const cudaError_t kiln_status = (__VA_ARGS__);                                            \
    TORCH_CHECK(kiln_status == cudaSuccess, "CUDA error: ", cudaGetErrorString(kiln_status)); \
  } while (false)
#define AT_CUDA_CHECK C10_CUDA_CHECK
#define C10_CUDA_KERNEL_LAUNCH_CHECK() C10_CUDA_CHECK(cudaGetLastError())
