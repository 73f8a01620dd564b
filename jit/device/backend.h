// The primitives that CUDA and the emulator both provide. LocalDevice runs Plans on top of them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "jit/core/device_facts.h"
#include "jit/core/plan.h"
#include "jit/device/profile.h"
#include "jit/launch/queue.h"

namespace kiln {

// One thread uses a stream at a time; different streams run concurrently. A failure may surface in
// any call up to wait(), and host memory that was passed in must stay alive until that returns.
class Stream : public Queue {
 public:
  // Aligned to 256 bytes, with undefined content; `bytes` may be 0. After wait(), any stream may
  // use and release it. Throws RESOURCE_EXHAUSTED.
  virtual DeviceAddress allocate(uint64_t bytes) = 0;
  virtual void release(DeviceAddress address) noexcept = 0;

  virtual void read(std::span<std::byte> to, DeviceAddress from) = 0;

  // Where kernels can reach this pinned host memory, or 0 if they cannot.
  virtual DeviceAddress reach(void* /*pinned*/) { return 0; }

  // What a kernel takes as a cudaTextureObject_t. It may hold a copy of the texels, made at this
  // point of the queue. It and they must outlast the kernels that use it.
  virtual std::shared_ptr<const uint64_t> make_texture(DeviceAddress /*texels*/,
                                                       const TextureFormat& /*format*/) {
    throw error(Code::kUnimplemented, "this device has no textures");
  }

  // Calls the two in turn as often as it takes, and counts what the kernels of `run` do. Those of a
  // GPU are in the order of their launches, and are not named.
  virtual Profile profile(const std::function<void()>& prepare,
                          const std::function<void()>& run) = 0;

  // Keeps the device from starting on later work until the result is dropped, or for a moment.
  virtual std::shared_ptr<void> hold() { return nullptr; }
  // Notes the time at this point of the queue. Slots are small numbers of the caller's choosing.
  virtual void mark(size_t slot) = 0;
  // Whether the device has got to a mark while the host was still queueing work behind it.
  virtual bool overtook(size_t /*slot*/) { return false; }
  // Valid after wait().
  virtual double elapsed_us(size_t from_slot, size_t to_slot) = 0;

  virtual void wait() = 0;
};

struct MemoryUse {
  uint64_t used_bytes = 0;
  uint64_t reserved_bytes = 0;  // used, or pooled for reuse
};

// Another process's device memory, reachable for as long as `owner` lives.
struct ForeignMemory {
  DeviceAddress address = 0;
  uint64_t bytes = 0;
  std::shared_ptr<void> owner;
};

constexpr size_t kMostPrintedBytes = size_t{1} << 20;

// Thread-safe. It must outlive its streams and modules.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual const DeviceFacts& facts() const = 0;
  virtual std::unique_ptr<Stream> make_stream() = 0;

  // `code` is PTX, or for a GPU also a cubin.
  virtual std::unique_ptr<Module> load(const std::string& code) = 0;

  // Makes copies to and from `memory` fast for as long as the returned owner lives.
  virtual std::shared_ptr<void> pin(std::span<std::byte> memory) = 0;

  // Opens the allocation that a CUDA IPC handle names, or throws Reason::kIpcUnavailable.
  virtual ForeignMemory open_ipc(const std::string& /*handle*/) {
    throw error(Code::kFailedPrecondition, Reason::kIpcUnavailable, "{} cannot reach GPU memory",
                facts().name);
  }

  virtual MemoryUse memory_use() = 0;
  // Gives pooled memory back to the system.
  virtual void trim() = 0;

  // What kernels have printed since the last call, the messages of failed asserts included, up to
  // kMostPrintedBytes. It is complete after a stream's wait(), even one that throws.
  virtual std::string take_printed() = 0;

  // Whether a fault has made every later call fail, so that only a new process can go on.
  virtual bool poisoned() = 0;
};

}  // namespace kiln
