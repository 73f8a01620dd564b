// A libcuda.so.1 for a machine without a GPU. Its "device" memory is the host's, and it runs no
// kernel: it writes down each launch, for tests of what the launcher asks of a driver. It has no
// memory pools. CUDA_STAND_IN_LOCK names a file that makes it a card in exclusive-process mode, and
// CUDA_STAND_IN_FAULT is an error that a kernel named "faulty" leaves in the context.

#include <cuda.h>
#include <fcntl.h>
#include <sys/file.h>

#include <bit>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace {

std::mutex mutex;
std::string events;  // a line of JSON for each
std::string taken;
std::set<std::string> symbols;
std::vector<size_t> widths;  // of the next launches' arguments
CUstream capturing = std::bit_cast<CUstream>(~uintptr_t{0});
CUresult fault = CUDA_SUCCESS;
const char* const kLock = std::getenv("CUDA_STAND_IN_LOCK");
thread_local std::vector<CUcontext> contexts;

CUresult note(const std::string& fields) {
  const std::lock_guard lock(mutex);
  events += "{" + fields + "}\n";
  return CUDA_SUCCESS;
}

std::string field(const char* name, uint64_t value) {
  return "\"" + std::string(name) + "\": " + std::to_string(value) + ", ";
}

std::string kind(const char* name, CUstream stream = nullptr) {
  return field("stream", reinterpret_cast<uintptr_t>(stream)) + R"("kind": ")" + name + "\"";
}

CUresult move(void* to, const void* from, size_t bytes) {
  std::memcpy(to, from, bytes);
  return CUDA_SUCCESS;
}

template <class Value, class Given>
CUresult give(Value* place, Given value) {
  *place = value;
  return CUDA_SUCCESS;
}

void* host(CUdeviceptr address) { return std::bit_cast<void*>(address); }

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

// For the tests: what has happened since the last call, which stream is capturing, and how many
// bytes of each argument to write down.
const char* stand_in_events() {
  const std::lock_guard lock(mutex);
  return (taken = std::exchange(events, {})).c_str();
}
void stand_in_capture(CUstream stream) { capturing = stream; }
void stand_in_widths(const size_t* given, size_t count) { widths.assign(given, given + count); }
size_t stand_in_contexts() { return contexts.size(); }

CUresult cuInit(unsigned /*flags*/) { return CUDA_SUCCESS; }
CUresult cuDriverGetVersion(int* version) { return give(version, CUDA_VERSION); }
CUresult cuDeviceGetCount(int* count) { return give(count, 1); }
CUresult cuDeviceGet(CUdevice* device, int /*ordinal*/) { return give(device, 0); }
CUresult cuDeviceGetName(char* name, int /*room*/, CUdevice /*device*/) {
  return move(name, "Stand-in", 9);
}
CUresult cuDeviceTotalMem(size_t* bytes, CUdevice /*device*/) {
  return give(bytes, size_t{1} << 34);
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute which, CUdevice /*device*/) {
  std::map<CUdevice_attribute, int> facts{
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 8},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 6},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_MODE, kLock != nullptr ? CU_COMPUTEMODE_EXCLUSIVE_PROCESS : 0},
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 28},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 99 << 10}};
  return give(value, facts[which]);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice /*device*/) {
  if (kLock != nullptr && flock(open(kLock, O_RDONLY), LOCK_EX | LOCK_NB) != 0) {
    return CUDA_ERROR_DEVICE_UNAVAILABLE;
  }
  return give(context, std::bit_cast<CUcontext>(uintptr_t{1}));
}
CUresult cuCtxGetCurrent(CUcontext* context) {
  return give(context, contexts.empty() ? nullptr : contexts.back());
}
CUresult cuCtxPushCurrent(CUcontext context) { return give(&contexts.emplace_back(), context); }
CUresult cuCtxPopCurrent(CUcontext* /*context*/) {
  contexts.pop_back();
  return CUDA_SUCCESS;
}
CUresult cuCtxSynchronize() { return note(kind("wait")); }

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  return give(address, std::bit_cast<CUdeviceptr>(std::malloc(bytes)));
}
CUresult cuMemHostAlloc(void** memory, size_t bytes, unsigned /*flags*/) {
  return give(memory, std::malloc(bytes));
}
CUresult cuMemHostGetDevicePointer(CUdeviceptr* address, void* memory, unsigned /*flags*/) {
  return give(address, std::bit_cast<CUdeviceptr>(memory));
}
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream /*stream*/) {
  return move(host(to), from, bytes);
}
CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream /*stream*/) {
  return move(to, host(from), bytes);
}
CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream /*stream*/) {
  return move(host(to), host(from), bytes);
}
CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream) {
  std::memset(host(to), value, bytes);
  return note(field("address", to) + kind("fill", stream));
}

CUresult cuModuleLoadDataEx(CUmodule* module, const void* /*code*/, unsigned /*count*/,
                            CUjit_option* /*options*/, void** /*values*/) {
  *module = static_cast<CUmodule>(std::calloc(1, 65536));  // Its variables are here.
  return note(kind("load"));
}
CUresult cuModuleGetGlobal(CUdeviceptr* address, size_t* /*bytes*/, CUmodule module,
                           const char* /*name*/) {
  return give(address, std::bit_cast<CUdeviceptr>(module));
}
CUresult cuModuleGetFunction(CUfunction* function, CUmodule /*module*/, const char* name) {
  const std::lock_guard lock(mutex);
  return give(function, std::bit_cast<CUfunction>(symbols.insert(name).first->c_str()));
}

CUresult cuStreamCreate(CUstream* stream, unsigned /*flags*/) {
  return give(stream, std::bit_cast<CUstream>(uintptr_t{1} << 40));
}
CUresult cuStreamQuery(CUstream /*stream*/) { return fault; }
CUresult cuStreamSynchronize(CUstream stream) {
  return reinterpret_cast<uintptr_t>(stream) >> 40 != 0 ? fault : note(kind("wait", stream));
}
CUresult cuStreamGetId(CUstream stream, unsigned long long* id) {
  return give(id, reinterpret_cast<uintptr_t>(stream));
}
CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  return give(status, stream == capturing ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                                          : CU_STREAM_CAPTURE_STATUS_NONE);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** arguments,
                          void** /*extra*/) {
  if (const char* code = std::getenv("CUDA_STAND_IN_FAULT");
      code != nullptr &&
      std::strstr(reinterpret_cast<const char*>(function), "faulty") != nullptr) {
    fault = static_cast<CUresult>(std::strtol(code, nullptr, 10));
  }
  std::string words;
  for (size_t i = 0; i < widths.size(); ++i) {
    uint64_t word = 0;
    std::memcpy(&word, arguments[i], widths[i]);
    words += (i == 0 ? "" : ", ") + std::to_string(word);
  }
  return note(R"("symbol": ")" + std::string(reinterpret_cast<const char*>(function)) +
              R"(", "arguments": [)" + words + "], " + field("grid", config->gridDimX) +
              field("block", config->blockDimX) + kind("launch", config->hStream));
}

// The rest do nothing. Each has another name here, since cuda.h declares its own.
#define KILN_GIVES(symbol, result)            \
  CUresult gives_##symbol() __asm__(#symbol); \
  CUresult gives_##symbol() { return result; }
KILN_GIVES(cuGetErrorName, CUDA_SUCCESS)
KILN_GIVES(cuGetErrorString, CUDA_SUCCESS)
KILN_GIVES(cuDeviceGetUuid_v2, CUDA_SUCCESS)
KILN_GIVES(cuIpcOpenMemHandle_v2, CUDA_SUCCESS)
KILN_GIVES(cuIpcCloseMemHandle, CUDA_SUCCESS)
KILN_GIVES(cuMemGetAddressRange_v2, CUDA_SUCCESS)
KILN_GIVES(cuDevicePrimaryCtxRelease_v2, CUDA_SUCCESS)
KILN_GIVES(cuCtxSetCurrent, CUDA_SUCCESS)
KILN_GIVES(cuDeviceGetDefaultMemPool, CUDA_ERROR_NOT_SUPPORTED)
KILN_GIVES(cuMemPoolSetAttribute, CUDA_ERROR_NOT_SUPPORTED)
KILN_GIVES(cuMemPoolGetAttribute, CUDA_ERROR_NOT_SUPPORTED)
KILN_GIVES(cuMemPoolTrimTo, CUDA_ERROR_NOT_SUPPORTED)
KILN_GIVES(cuMemAllocAsync, CUDA_ERROR_NOT_SUPPORTED)
KILN_GIVES(cuMemFreeAsync, CUDA_ERROR_NOT_SUPPORTED)
KILN_GIVES(cuMemFree_v2, CUDA_SUCCESS)
KILN_GIVES(cuMemFreeHost, CUDA_SUCCESS)
KILN_GIVES(cuMemHostRegister_v2, CUDA_SUCCESS)
KILN_GIVES(cuMemHostUnregister, CUDA_SUCCESS)
KILN_GIVES(cuArray3DCreate_v2, CUDA_SUCCESS)
KILN_GIVES(cuArrayDestroy, CUDA_SUCCESS)
KILN_GIVES(cuMemcpy3DAsync_v2, CUDA_SUCCESS)
KILN_GIVES(cuTensorMapEncodeTiled, CUDA_SUCCESS)
KILN_GIVES(cuTexObjectCreate, CUDA_SUCCESS)
KILN_GIVES(cuTexObjectDestroy, CUDA_SUCCESS)
KILN_GIVES(cuStreamWaitValue32_v2, CUDA_SUCCESS)
KILN_GIVES(cuModuleUnload, CUDA_SUCCESS)
KILN_GIVES(cuFuncSetAttribute, CUDA_SUCCESS)
KILN_GIVES(cuStreamDestroy_v2, CUDA_SUCCESS)
KILN_GIVES(cuThreadExchangeStreamCaptureMode, CUDA_SUCCESS)
KILN_GIVES(cuEventCreate, CUDA_SUCCESS)
KILN_GIVES(cuEventDestroy_v2, CUDA_SUCCESS)
KILN_GIVES(cuEventRecord, CUDA_SUCCESS)
KILN_GIVES(cuEventQuery, CUDA_SUCCESS)
KILN_GIVES(cuEventElapsedTime, CUDA_SUCCESS)
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
