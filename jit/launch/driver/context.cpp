#include "jit/launch/driver/context.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <bit>

#include "jit/core/error.h"

namespace kiln::cuda {
namespace {

CUdevice open_device(const Driver& driver, int ordinal) {
  int count = 0;
  driver.check(driver.device_count(&count), "counting GPUs");
  if (ordinal < 0 || ordinal >= count) {
    throw error(Code::kFailedPrecondition, Reason::kNoDevice,
                "there is no cuda:{}; this machine has {} GPU(s)", ordinal, count);
  }
  CUdevice device = 0;
  driver.check(driver.device_get(&device, ordinal), "opening the GPU");
  return device;
}

}  // namespace

DeviceFacts read_facts(const Driver& driver, int ordinal) {
  const CUdevice device = open_device(driver, ordinal);
  const auto attribute = [&](CUdevice_attribute which) {
    int value = 0;
    driver.check(driver.device_attribute(&value, which, device), "querying the GPU");
    return value;
  };
  std::array<char, 256> name{};
  driver.check(driver.device_name(name.data(), name.size(), device), "naming the GPU");
  size_t memory = 0;
  driver.check(driver.device_memory(&memory, device), "querying the GPU's memory");
  CUuuid uuid{};
  driver.check(driver.device_uuid(&uuid, device), "querying the GPU's UUID");
  return {
      .id = fmt::format("cuda:{}", ordinal),
      .name = name.data(),
      .compute_capability = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                            attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
      .sm_count = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
      .max_shared_bytes =
          static_cast<uint32_t>(attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)),
      .l2_bytes = static_cast<uint64_t>(attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)),
      .memory_bytes = memory,
      .uuid = fmt::format("{:02x}", fmt::join(std::bit_cast<std::array<uint8_t, 16>>(uuid), "")),
      .exclusive = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_MODE) == CU_COMPUTEMODE_EXCLUSIVE_PROCESS};
}

// If one of these calls fails, so does the one that follows, and that one is checked.
Context::Scope::Scope(const Context& context) noexcept {
  CUcontext current = nullptr;
  context.driver_.context_get(&current);
  if (current != context.context_ &&
      context.driver_.context_push(context.context_) == CUDA_SUCCESS) {
    pushed_ = &context.driver_;
  }
}

Context::Scope::~Scope() {
  if (pushed_ != nullptr) {
    CUcontext popped = nullptr;
    pushed_->context_pop(&popped);
  }
}

Context::Context(int ordinal) : device_(open_device(driver_, ordinal)) {
  driver_.check(driver_.context_retain(&context_, device_), "creating a CUDA context");
}

Context::~Context() { driver_.context_release(device_); }

const Driver& Context::enter() const noexcept {
  driver_.context_set(context_);
  return driver_;
}

}  // namespace kiln::cuda
