// What a plan's steps are enqueued on. CUDA and the emulator both provide these.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "jit/core/cancellation.h"
#include "jit/core/plan.h"

namespace kiln {

// What a kernel sees as a pointer. Offsets may be added to it; 0 is null.
using DeviceAddress = uint64_t;

// It means something to the queues of its module's device, for as long as the module lives.
using KernelHandle = const void*;

// Compiled code, loaded. Several queues may launch from one module at once.
class Module {
 public:
  virtual ~Module() = default;

  // Where a __constant__ or __device__ variable is. A queue's copies can reach it.
  virtual DeviceAddress variable(const std::string& symbol) const = 0;
  // The kernel of that lowered name, allowed at least `shared_bytes` of dynamic shared memory.
  virtual KernelHandle function(const std::string& symbol, uint32_t shared_bytes) const = 0;
};

using ArgumentBytes = std::span<const std::byte>;

struct KernelCall {
  KernelHandle function = nullptr;
  Geometry geometry;
  std::span<const ArgumentBytes> arguments;  // one per parameter
  // These are for messages. The names may be missing, or empty.
  std::string_view symbol;
  std::span<const std::string> parameter_names;
};

struct alignas(128) TensorMapBytes {
  std::array<std::byte, 128> bytes;
};

// Work that runs in order. It may finish, or fail, at any time after the call that enqueued it.
class Queue {
 public:
  virtual ~Queue() = default;

  virtual void write(DeviceAddress to, std::span<const std::byte> from) = 0;
  virtual void copy(DeviceAddress to, DeviceAddress from, uint64_t bytes) = 0;
  virtual void fill(DeviceAddress to, uint8_t value, uint64_t bytes) = 0;

  // What a kernel takes for this map, when its first element is at `start`.
  virtual TensorMapBytes describe(const TensorMap& /*map*/, DType /*dtype*/,
                                  DeviceAddress /*start*/) {
    throw error(Code::kUnimplemented, "a tensor map needs a GPU; the emulator has no copy engine");
  }

  // A fault is ABORTED with Reason::kKernelFault. Only the emulator can stop a running kernel.
  virtual void launch(const KernelCall& call, const Cancellation& cancellation) = 0;
};

}  // namespace kiln
