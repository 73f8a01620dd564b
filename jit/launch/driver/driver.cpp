#include "jit/launch/driver/driver.h"

#include <dlfcn.h>

#include "jit/core/error.h"

namespace kiln::cuda {
namespace {

template <class Function>
void resolve(void* library, const char* symbol, Function& function) {
  function = reinterpret_cast<Function>(dlsym(library, symbol));
  if (function == nullptr) {
    throw error(Code::kFailedPrecondition, Reason::kNoDevice,
                "the NVIDIA driver lacks {}; Kiln needs a driver for CUDA 12 or later", symbol);
  }
}

}  // namespace

Driver::Driver() {
  // Never closed: the driver keeps threads of its own.
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    throw error(Code::kFailedPrecondition, Reason::kNoDevice, "no NVIDIA driver ({})", dlerror());
  }
#define KILN_RESOLVE(member, function, suffix) resolve(library, #function suffix, member);
  KILN_DRIVER_FUNCTIONS(KILN_RESOLVE)
#undef KILN_RESOLVE
  check(init(0), "starting the NVIDIA driver");
}

void Driver::check(CUresult result, std::string_view action) const {
  if (result == CUDA_SUCCESS) {
    return;
  }
  const char* name = nullptr;
  const char* meaning = nullptr;
  error_name(result, &name);
  error_string(result, &meaning);
  const std::string cause = name != nullptr && meaning != nullptr
                                ? fmt::format("{} ({})", meaning, name)
                                : fmt::format("CUDA error {}", static_cast<int>(result));
  if (is_fault(result)) {
    throw error(Code::kAborted, Reason::kKernelFault, "a kernel faulted: {}", cause);
  }
  switch (result) {
    case CUDA_ERROR_OUT_OF_MEMORY:
      throw error(Code::kResourceExhausted, Reason::kOutOfMemory, "{}: {}", action, cause);
    case CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES:
    case CUDA_ERROR_INVALID_CLUSTER_SIZE:
      throw bad_argument("", "{}: {}", action, cause);
    case CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE:
      throw bad_argument(
          "grid",
          "{}: it synchronises its grid, so all its blocks must fit on the GPU at once; use fewer",
          action);
    case CUDA_ERROR_DEVICE_UNAVAILABLE:
      throw error(Code::kFailedPrecondition,
                  "{}: {}; a card in exclusive-process mode serves one process at a time", action,
                  cause);
    case CUDA_ERROR_NO_DEVICE:
    case CUDA_ERROR_STUB_LIBRARY:
      throw error(Code::kFailedPrecondition, Reason::kNoDevice, "{}: {}", action, cause);
    default:
      throw error(Code::kInternal, "{}: {}", action, cause);
  }
}

bool is_fault(CUresult result) {
  // The headers of CUDA 12.0 lack the first two.
  constexpr int kContained = 226;
  constexpr int kTensorMemoryLeak = 721;
  switch (static_cast<int>(result)) {
    case kContained:
    case kTensorMemoryLeak:
    case CUDA_ERROR_MPS_CLIENT_TERMINATED:
    case CUDA_ERROR_EXTERNAL_DEVICE:
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
    case CUDA_ERROR_INVALID_PC:
    case CUDA_ERROR_LAUNCH_FAILED:
    case CUDA_ERROR_ECC_UNCORRECTABLE:
      return true;
    default:
      return false;
  }
}

}  // namespace kiln::cuda
