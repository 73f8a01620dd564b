#include "jit/cuda/ipc_mappings.h"

namespace kiln::cuda {

IpcMappings::Mapping IpcMappings::map(const std::string& handle) const {
  const Driver& driver = context_.enter();
  CUipcMemHandle opaque{};
  handle.copy(opaque.reserved, sizeof opaque.reserved);
  Mapping mapping;
  try {
    driver.check(driver.ipc_open(&mapping.address, opaque, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS),
                 "opening the client's GPU memory");
    driver.check(driver.address_range(nullptr, &mapping.bytes, mapping.address),
                 "sizing the client's GPU memory");
  } catch (const Error& failure) {
    if (mapping.address != 0) {
      driver.ipc_close(mapping.address);
    }
    throw Error(Code::kFailedPrecondition, failure.what(), {.reason = Reason::kIpcUnavailable});
  }
  return mapping;
}

ForeignMemory IpcMappings::open(const std::string& handle) {
  std::unique_lock lock(mutex_);
  if (!mappings_.contains(handle)) {
    mappings_.emplace(handle, map(handle));
  }
  Mapping& mapping = mappings_.at(handle);
  ++mapping.users;
  lock.unlock();
  return {mapping.address, mapping.bytes,
          std::shared_ptr<void>(nullptr, [this, handle](void*) { release(handle); })};
}

void IpcMappings::release(const std::string& handle) {
  const std::lock_guard lock(mutex_);
  if (--mappings_.at(handle).users == 0) {
    context_.enter().ipc_close(mappings_.extract(handle).mapped().address);
  }
}

}  // namespace kiln::cuda
