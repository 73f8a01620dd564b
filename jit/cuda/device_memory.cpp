#include "jit/cuda/device_memory.h"

#include <algorithm>
#include <limits>

namespace kiln::cuda {

DeviceMemory::DeviceMemory(const Context& context) : context_(context) {
  const Driver& driver = context_.enter();
  int has_pools = 0;
  driver.check(driver.device_attribute(&has_pools, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED,
                                       context_.device()),
               "querying the GPU");
  if (has_pools == 0) {
    return;
  }
  driver.check(driver.default_pool(&pool_, context_.device()), "opening the memory pool");
  // By default the pool gives everything back at each synchronisation. Leave that to trim().
  cuuint64_t keep = std::numeric_limits<cuuint64_t>::max();
  driver.check(driver.pool_set_attribute(pool_, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &keep),
               "setting up the memory pool");
}

DeviceAddress DeviceMemory::allocate(uint64_t bytes, CUstream stream) {
  const Driver& driver = context_.enter();
  CUdeviceptr address = 0;
  const uint64_t size = std::max<uint64_t>(bytes, 1);
  const CUresult result = pool_ != nullptr ? driver.allocate(&address, size, stream)
                                           : driver.allocate_now(&address, size);
  if (result != CUDA_SUCCESS) {
    driver.check(result, fmt::format("allocating {} bytes on the GPU", bytes));
  }
  if (pool_ == nullptr) {
    const std::lock_guard lock(mutex_);
    blocks_[address] = size;
  }
  return address;
}

void DeviceMemory::release(DeviceAddress address, CUstream stream) noexcept {
  const Driver& driver = context_.enter();
  if (pool_ != nullptr) {
    driver.release(address, stream);
    return;
  }
  {
    const std::lock_guard lock(mutex_);
    blocks_.erase(address);
  }
  driver.stream_synchronize(stream);  // Its work may still use the block.
  driver.release_now(address);
}

MemoryUse DeviceMemory::use() {
  if (pool_ != nullptr) {
    return {.used_bytes = pool_attribute(CU_MEMPOOL_ATTR_USED_MEM_CURRENT),
            .reserved_bytes = pool_attribute(CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT)};
  }
  const std::lock_guard lock(mutex_);
  uint64_t used = 0;
  for (const auto& [address, bytes] : blocks_) {
    used += bytes;
  }
  return {.used_bytes = used, .reserved_bytes = used};
}

// It fails only in a context that has faulted, which the call that faulted reports.
void DeviceMemory::trim() {
  if (pool_ != nullptr) {
    context_.enter().pool_trim(pool_, 0);
  }
}

uint64_t DeviceMemory::pool_attribute(CUmemPool_attribute which) {
  const Driver& driver = context_.enter();
  cuuint64_t value = 0;
  driver.check(driver.pool_get_attribute(pool_, which, &value), "querying the memory pool");
  return value;
}

}  // namespace kiln::cuda
