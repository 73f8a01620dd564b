// A GPU's memory: from the driver's stream-ordered pool or, as some vGPUs have none, block by
// block.
#pragma once

#include <map>
#include <mutex>

#include "jit/device/backend.h"
#include "jit/launch/driver/context.h"

namespace kiln::cuda {

// Thread-safe.
class DeviceMemory {
 public:
  explicit DeviceMemory(const Context& context);

  DeviceAddress allocate(uint64_t bytes, CUstream stream);
  void release(DeviceAddress address, CUstream stream) noexcept;
  MemoryUse use();
  void trim();

 private:
  uint64_t pool_attribute(CUmemPool_attribute which);

  const Context& context_;
  CUmemoryPool pool_ = nullptr;
  std::mutex mutex_;
  std::map<DeviceAddress, uint64_t> blocks_;  // their bytes, if there is no pool
};

}  // namespace kiln::cuda
