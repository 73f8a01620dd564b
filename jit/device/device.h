// Holds buffers, and runs and times Plans.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "jit/core/image.h"
#include "jit/core/lru_cache.h"
#include "jit/core/plan.h"
#include "jit/device/backend.h"

namespace kiln {

// Memory that the device which made it can reach, until its last owner lets go.
class Buffer {
 public:
  explicit Buffer(uint64_t bytes) : bytes_(bytes) {}
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  virtual ~Buffer() = default;

  uint64_t bytes() const { return bytes_; }

 private:
  uint64_t bytes_;
};

using BufferPtr = std::shared_ptr<const Buffer>;

struct Slice {
  BufferPtr buffer;
  uint64_t offset = 0;
};

// Where one of a plan's buffers is during a run. Each span is empty or of the buffer's size.
struct Binding {
  Slice resident;                     // without a buffer, memory is found for this run alone
  std::span<const std::byte> source;  // copied to the device before the steps
  std::span<std::byte> sink;          // copied from it after them
};

struct Timing {
  uint32_t samples = 1;
  bool flush_l2 = true;
  bool profile = false;
};

struct Execution {
  const Plan& plan;
  std::vector<ImagePtr> images;   // one for each specialisation
  std::vector<Binding> bindings;  // one for each buffer
  std::optional<Timing> timing;   // if set, the steps are warmed up and then repeated
  // For kernels that may never end: past this, or on a cancel, a WorkerDevice kills its process.
  std::optional<std::chrono::duration<double>> time_limit;
};

struct RunOutcome {
  std::vector<double> times_us;  // of the steps on the device: one, or one for each sample
  std::string printed;
  bool host_gaps = false;  // in some samples, the device may have waited for the host
  Profile profile;
};

struct DeviceUsage {
  MemoryUse memory;
  TierStats modules;
};

// Thread-safe. Each call has finished on the device by the time it returns or throws.
class Device {
 public:
  virtual ~Device() = default;

  virtual const DeviceFacts& facts() const = 0;

  // Undefined content is never another client's.
  virtual BufferPtr allocate(uint64_t bytes, BufferStart start,
                             const Cancellation& cancellation) = 0;
  // A sealed memfd, pinned. It is host memory, so only copy() takes it.
  virtual BufferPtr map_shared(int descriptor, const Cancellation& cancellation) = 0;
  // As Backend::open_ipc.
  virtual BufferPtr open_ipc(const std::string& handle, const Cancellation& cancellation) = 0;

  // The two do not overlap, and at most one is in shared memory.
  virtual void copy(const Slice& to, const Slice& from, uint64_t bytes,
                    const Cancellation& cancellation) = 0;
  virtual void write(const Buffer& to, uint64_t offset, std::span<const std::byte> from,
                     const Cancellation& cancellation) = 0;
  virtual void read(std::span<std::byte> to, const Buffer& from, uint64_t offset,
                    const Cancellation& cancellation) = 0;

  // A failed check is INVALID_ARGUMENT with Reason::kBadData.
  virtual RunOutcome run(const Execution& execution, const Cancellation& cancellation) = 0;

  virtual DeviceUsage usage() = 0;
};

}  // namespace kiln
