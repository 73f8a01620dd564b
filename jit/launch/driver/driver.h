// The CUDA Driver API, loaded at run time so that Kiln starts on a machine without it.
#pragma once

#include <cuda.h>

#include <string_view>

namespace kiln::cuda {

// Member, function in cuda.h, and the symbol. Symbols are spelt out because cuda.h maps names to
// its own release's newest, which an older driver lacks; all of these are in every CUDA 12 driver.
#define KILN_DRIVER_FUNCTIONS(X)                                  \
  X(init, cuInit, "")                                             \
  X(error_name, cuGetErrorName, "")                               \
  X(error_string, cuGetErrorString, "")                           \
  X(device_count, cuDeviceGetCount, "")                           \
  X(device_get, cuDeviceGet, "")                                  \
  X(device_name, cuDeviceGetName, "")                             \
  X(device_attribute, cuDeviceGetAttribute, "")                   \
  X(device_memory, cuDeviceTotalMem, "_v2")                       \
  X(device_uuid, cuDeviceGetUuid, "_v2")                          \
  X(ipc_open, cuIpcOpenMemHandle, "_v2")                          \
  X(ipc_close, cuIpcCloseMemHandle, "")                           \
  X(address_range, cuMemGetAddressRange, "_v2")                   \
  X(context_retain, cuDevicePrimaryCtxRetain, "")                 \
  X(context_release, cuDevicePrimaryCtxRelease, "_v2")            \
  X(context_set, cuCtxSetCurrent, "")                             \
  X(context_get, cuCtxGetCurrent, "")                             \
  X(context_push, cuCtxPushCurrent, "_v2")                        \
  X(context_pop, cuCtxPopCurrent, "_v2")                          \
  X(context_synchronize, cuCtxSynchronize, "")                    \
  X(default_pool, cuDeviceGetDefaultMemPool, "")                  \
  X(pool_set_attribute, cuMemPoolSetAttribute, "")                \
  X(pool_get_attribute, cuMemPoolGetAttribute, "")                \
  X(pool_trim, cuMemPoolTrimTo, "")                               \
  X(allocate, cuMemAllocAsync, "")                                \
  X(release, cuMemFreeAsync, "")                                  \
  X(allocate_now, cuMemAlloc, "_v2")                              \
  X(release_now, cuMemFree, "_v2")                                \
  X(host_allocate, cuMemHostAlloc, "")                            \
  X(host_release, cuMemFreeHost, "")                              \
  X(host_register, cuMemHostRegister, "_v2")                      \
  X(host_address, cuMemHostGetDevicePointer, "_v2")               \
  X(host_unregister, cuMemHostUnregister, "")                     \
  X(copy_to_device, cuMemcpyHtoDAsync, "_v2")                     \
  X(copy_to_host, cuMemcpyDtoHAsync, "_v2")                       \
  X(copy_on_device, cuMemcpyDtoDAsync, "_v2")                     \
  X(fill, cuMemsetD8Async, "")                                    \
  X(array_create, cuArray3DCreate, "_v2")                         \
  X(array_destroy, cuArrayDestroy, "")                            \
  X(copy_3d, cuMemcpy3DAsync, "_v2")                              \
  X(texture_create, cuTexObjectCreate, "")                        \
  X(texture_destroy, cuTexObjectDestroy, "")                      \
  X(tensor_map, cuTensorMapEncodeTiled, "")                       \
  X(stream_wait_value, cuStreamWaitValue32, "_v2")                \
  X(module_load, cuModuleLoadDataEx, "")                          \
  X(module_unload, cuModuleUnload, "")                            \
  X(module_function, cuModuleGetFunction, "")                     \
  X(module_variable, cuModuleGetGlobal, "_v2")                    \
  X(function_set_attribute, cuFuncSetAttribute, "")               \
  X(launch, cuLaunchKernelEx, "")                                 \
  X(stream_create, cuStreamCreate, "")                            \
  X(stream_destroy, cuStreamDestroy, "_v2")                       \
  X(stream_id, cuStreamGetId, "")                                 \
  X(stream_is_capturing, cuStreamIsCapturing, "")                 \
  X(exchange_capture_mode, cuThreadExchangeStreamCaptureMode, "") \
  X(stream_query, cuStreamQuery, "")                              \
  X(stream_synchronize, cuStreamSynchronize, "")                  \
  X(event_create, cuEventCreate, "")                              \
  X(event_destroy, cuEventDestroy, "_v2")                         \
  X(event_record, cuEventRecord, "")                              \
  X(event_query, cuEventQuery, "")                                \
  X(event_elapsed, cuEventElapsedTime, "")

class Driver {
 public:
  // Loads and initialises the driver. Throws FAILED_PRECONDITION with Reason::kNoDevice.
  Driver();

  // Throws the Error that fits `result`, unless it is success.
  void check(CUresult result, std::string_view action) const;

// NOLINTNEXTLINE(bugprone-macro-parentheses): `member` is a declarator.
#define KILN_DECLARE(member, function, suffix) decltype(&(function)) member = nullptr;
  KILN_DRIVER_FUNCTIONS(KILN_DECLARE)
#undef KILN_DECLARE
};

// Whether `result` is a kernel's fault, after which the context is unusable.
bool is_fault(CUresult result);

}  // namespace kiln::cuda
