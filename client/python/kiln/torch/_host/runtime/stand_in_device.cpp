// The CUDA runtime's devices, streams, events and errors where there is no GPU. There is one
// device, a launch has ended when it returns, and one that fails throws.

#include <chrono>
#include <cstdio>

#include "kiln_stand_in.h"
#include "runtime.h"

struct CUevent_st {
  std::chrono::steady_clock::time_point recorded;
};

cudaDeviceProp* at::cuda::getCurrentDeviceProperties() {
  static cudaDeviceProp device{};
  if (const kiln::host::Gil held; device.warpSize == 0) {
    const kiln::host::Object facts = kiln::host::ask("properties", nullptr);
    const char* name = "";
    PyArg_ParseTuple(facts.get(), "siiikkki", &name, &device.major, &device.minor,
                     &device.multiProcessorCount, &device.totalGlobalMem,
                     &device.sharedMemPerBlockOptin, &device.sharedMemPerMultiprocessor,
                     &device.maxThreadsPerMultiProcessor);
    std::snprintf(device.name, sizeof device.name, "%s", name);
    device.warpSize = 32;
    device.maxThreadsPerBlock = device.maxThreadsDim[0] = device.maxThreadsDim[1] = 1024;
    device.maxThreadsDim[2] = 64;
    device.maxGridSize[0] = INT32_MAX;
    device.maxGridSize[1] = device.maxGridSize[2] = 65535;
    device.sharedMemPerBlock = 48 << 10;
    device.totalConstMem = device.regsPerBlock = device.regsPerMultiprocessor = 65536;
    device.maxBlocksPerMultiProcessor = device.maxThreadsPerMultiProcessor == 2048 ? 32 : 16;
    device.cooperativeLaunch = 1;
  }
  return &device;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, readability-named-parameter)
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int) {
  *properties = *at::cuda::getCurrentDeviceProperties();
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int) {
  const cudaDeviceProp& device = *at::cuda::getCurrentDeviceProperties();
  const std::initializer_list<std::pair<cudaDeviceAttr, size_t>> known{
      {cudaDevAttrComputeCapabilityMajor, device.major},
      {cudaDevAttrComputeCapabilityMinor, device.minor},
      {cudaDevAttrCooperativeLaunch, device.cooperativeLaunch},
      {cudaDevAttrMaxBlocksPerMultiprocessor, device.maxBlocksPerMultiProcessor},
      {cudaDevAttrMaxGridDimX, device.maxGridSize[0]},
      {cudaDevAttrMaxGridDimY, device.maxGridSize[1]},
      {cudaDevAttrMaxGridDimZ, device.maxGridSize[2]},
      {cudaDevAttrMaxRegistersPerBlock, device.regsPerBlock},
      {cudaDevAttrMaxSharedMemoryPerBlock, device.sharedMemPerBlock},
      {cudaDevAttrMaxSharedMemoryPerBlockOptin, device.sharedMemPerBlockOptin},
      {cudaDevAttrMaxSharedMemoryPerMultiprocessor, device.sharedMemPerMultiprocessor},
      {cudaDevAttrMaxThreadsPerBlock, device.maxThreadsPerBlock},
      {cudaDevAttrMaxThreadsPerMultiProcessor, device.maxThreadsPerMultiProcessor},
      {cudaDevAttrMultiProcessorCount, device.multiProcessorCount},
      {cudaDevAttrWarpSize, device.warpSize}};
  for (const auto& [name, answer] : known) {
    if (name == attribute) {
      *value = static_cast<int>(answer);
      return cudaSuccess;
    }
  }
  throw std::runtime_error("cudaDeviceGetAttribute: attribute " + std::to_string(attribute) +
                           " is known only with a GPU on this machine");
}

namespace {

template <class T>
cudaError_t give(T* to, T value) {
  *to = value;
  return cudaSuccess;
}

}  // namespace

cudaError_t cudaGetDevice(int* device) { return give(device, 0); }
cudaError_t cudaGetDeviceCount(int* count) { return give(count, 1); }
// A CPU tensor's device is -1.
cudaError_t cudaSetDevice(int device) { return device <= 0 ? cudaSuccess : cudaErrorInvalidDevice; }
cudaError_t cudaDeviceSynchronize() { return cudaSuccess; }

// Hints, which change no result.
cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache) { return cudaSuccess; }
cudaError_t cudaDeviceSetSharedMemConfig(cudaSharedMemConfig) { return cudaSuccess; }
cudaError_t cudaCtxResetPersistingL2Cache() { return cudaSuccess; }
cudaError_t cudaStreamSetAttribute(cudaStream_t, cudaStreamAttrID, const cudaStreamAttrValue*) {
  return cudaSuccess;
}
cudaError_t cudaDeviceSetLimit(cudaLimit limit, size_t) {
  TORCH_CHECK(limit == cudaLimitPersistingL2CacheSize || limit == cudaLimitMaxL2FetchGranularity,
              "cudaDeviceSetLimit needs a GPU on this machine, except for the limits of L2");
  return cudaSuccess;
}

cudaError_t cudaGetLastError() { return cudaSuccess; }
cudaError_t cudaPeekAtLastError() { return cudaSuccess; }

const char* cudaGetErrorString(cudaError_t status) {
  return status == cudaSuccess              ? "no error"
         : status == cudaErrorInvalidDevice ? "invalid device ordinal"
                                            : "invalid argument";
}

const char* cudaGetErrorName(cudaError_t status) {
  return status == cudaSuccess              ? "cudaSuccess"
         : status == cudaErrorInvalidDevice ? "cudaErrorInvalidDevice"
                                            : "cudaErrorInvalidValue";
}

cudaError_t cudaStreamCreate(cudaStream_t* stream) { return give(stream, cudaStream_t()); }
cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) {
  return cudaStreamCreate(stream);
}
cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned, int) {
  return cudaStreamCreate(stream);
}
cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  for (int* priority : {least, greatest}) {
    if (priority != nullptr) {
      *priority = 0;
    }
  }
  return cudaSuccess;
}
cudaError_t cudaStreamDestroy(cudaStream_t) { return cudaSuccess; }
cudaError_t cudaStreamQuery(cudaStream_t) { return cudaSuccess; }
cudaError_t cudaStreamSynchronize(cudaStream_t) { return cudaSuccess; }
cudaError_t cudaStreamWaitEvent(cudaStream_t, cudaEvent_t, unsigned) { return cudaSuccess; }

cudaError_t cudaEventCreate(cudaEvent_t* event) { return give(event, new CUevent_st); }
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) {
  return cudaEventCreate(event);
}
cudaError_t cudaEventQuery(cudaEvent_t) { return cudaSuccess; }
cudaError_t cudaEventSynchronize(cudaEvent_t) { return cudaSuccess; }
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t) {
  return give(&event->recorded, std::chrono::steady_clock::now());
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  return give(milliseconds,
              std::chrono::duration<float, std::milli>(end->recorded - start->recorded).count());
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name, readability-named-parameter)
