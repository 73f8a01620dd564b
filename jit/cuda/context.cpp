#include "jit/cuda/context.h"

#include "jit/core/error.h"

namespace kiln::cuda {

Context::Context(int ordinal) {
  int count = 0;
  driver_.check(driver_.device_count(&count), "counting GPUs");
  if (ordinal >= count) {
    throw error(Code::kFailedPrecondition, Reason::kNoDevice,
                "there is no cuda:{}; this machine has {} GPU(s)", ordinal, count);
  }
  driver_.check(driver_.device_get(&device_, ordinal), "opening the GPU");
  driver_.check(driver_.context_retain(&context_, device_), "creating a CUDA context");
}

Context::~Context() { driver_.context_release(device_); }

const Driver& Context::enter() const noexcept {
  // If this fails, so does the call that follows, and that one is checked.
  driver_.context_set(context_);
  return driver_;
}

}  // namespace kiln::cuda
