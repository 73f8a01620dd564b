// The messages between the server and a worker. Tensor bytes are never in them: each channel has a
// slice of shared, pinned memory, and messages give offsets into it.
//
// The server sends a WorkerSetup with the descriptors of that memory and of the data channels, and
// gets a WorkerHello. After that, on any channel, each WorkerRequest gets one WorkerReply. The
// first channel is for requests that must not wait behind a kernel. On the others, a message
// goes through a mailbox if its reader is spinning there.
#pragma once

#include <atomic>

#include "jit/core/process/encoding.h"
#include "jit/core/process/mailbox.h"
#include "jit/device/device.h"

namespace kiln {

// One data channel's slice of the shared memory.
struct Staging {
  static constexpr uint64_t kBytes = uint64_t{8} << 20;

  std::atomic<bool> cancel;  // set by the server to stop the request in progress
  Mailbox requests;
  Mailbox replies;
  alignas(4096) std::array<std::byte, kBytes> bytes;
};

struct WorkerSetup {
  std::string device;  // "auto", "cpu" or "cuda:N"
  uint64_t module_bytes = 0;
  bool for_jobs = false;
  uint32_t spin_us = 0;  // how long a data channel's thread waits at its mailbox before it sleeps
  std::string cupti;
  bool for_owner = false;
};

struct WorkerHello {
  std::optional<Failure> failure;
  DeviceFacts facts;
  std::string note;  // why "auto" chose the emulator
};

// Chosen by the server. 0 is no buffer.
using BufferId = uint64_t;

struct PingRequest {};
struct UsageRequest {};

struct AllocateRequest {
  BufferId buffer = 0;
  uint64_t bytes = 0;
  BufferStart start = BufferStart::kUndefined;
};

// Comes with the descriptor of a memfd, unless it has a CUDA IPC handle.
struct ImportRequest {
  BufferId buffer = 0;
  std::optional<std::string> ipc_handle;
};

struct RemoteSlice {
  BufferId buffer = 0;
  uint64_t offset = 0;
};

struct CopyRequest {
  RemoteSlice to;
  RemoteSlice from;
  uint64_t bytes = 0;
};

struct ReleaseRequest {
  BufferId buffer = 0;
};

// Between a buffer and the start of the staging memory.
struct TransferRequest {
  RemoteSlice place;
  uint64_t bytes = 0;
  bool to_device = false;
};

struct StagedBinding {
  RemoteSlice resident;
  uint64_t offset = 0;  // in the staging memory
  bool copy_in = false;
  bool copy_out = false;
};

struct ExecuteRequest {
  Plan plan;
  std::vector<Image> images;  // keys alone, unless the worker is new to one or has asked for code
  std::vector<StagedBinding> bindings;
  std::optional<Timing> timing;
};

using WorkerRequest = std::variant<PingRequest, UsageRequest, AllocateRequest, ImportRequest,
                                   CopyRequest, ReleaseRequest, TransferRequest, ExecuteRequest>;

struct WorkerReply {
  std::optional<Failure> failure;
  bool poisoned = false;    // the worker can do no more
  bool needs_code = false;  // nothing was run: an image is not loaded
  uint64_t imported_bytes = 0;
  RunOutcome outcome;
  DeviceUsage usage;
};

// The only instantiations of the encoding of these messages, which is slow to compile.
std::string encode_request(const WorkerRequest& request);
WorkerRequest decode_request(std::string bytes);

KILN_ENCODE(DeviceFacts, v.id, v.name, v.emulated, v.compute_capability, v.sm_count,
            v.max_shared_bytes, v.l2_bytes, v.memory_bytes, v.uuid, v.exclusive)
KILN_ENCODE(TierStats, v.entries, v.bytes, v.limit_bytes, v.hits, v.evictions)
KILN_ENCODE(DeviceUsage, v.memory.used_bytes, v.memory.reserved_bytes, v.modules)
KILN_ENCODE(WorkerSetup, v.device, v.module_bytes, v.for_jobs, v.spin_us, v.cupti, v.for_owner)
KILN_ENCODE(WorkerHello, v.failure, v.facts, v.note)
KILN_ENCODE(LineProfile, v.kernel, v.place, v.global_accesses, v.sectors, v.excess_sectors,
            v.shared_accesses, v.bank_conflicts, v.branches, v.divergent_branches)
KILN_ENCODE(KernelProfile, v.kernel, v.time_us, v.occupancy, v.dram_bytes, v.dram_use, v.l2_bytes,
            v.l2_use, v.l1_use, v.shared_passes, v.bank_conflicts, v.tensor_use, v.sm_use, v.stall,
            v.stall_share)
KILN_ENCODE(Profile, v.lines, v.kernels, v.refusal)
KILN_ENCODE(WorkerReply, v.failure, v.poisoned, v.needs_code, v.imported_bytes, v.outcome.times_us,
            v.outcome.printed, v.outcome.host_gaps, v.outcome.profile, v.usage)

}  // namespace kiln
