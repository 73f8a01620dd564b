// One launch, checked as a GPU's driver would, and what all its blocks have in common.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "jit/emulator/machine/heap.h"
#include "jit/emulator/machine/kernel.h"
#include "jit/launch/queue.h"

namespace kiln::emulator {

struct GridChecks;
class Tally;

// A pointer among a launch's arguments.
struct ArgumentPointer {
  std::string name;     // such as "the argument 'x'"
  uint64_t offset = 0;  // in its allocation
};

struct LaunchState {
  // Throws if no GPU would take the launch.
  LaunchState(const Heap& memory, const Kernel& code, const KernelCall& call);
  ~LaunchState();

  uint32_t warps() const { return (geometry.block.count() + kLanes - 1) / kLanes; }
  // The one that points nearest to the allocation's start.
  std::optional<ArgumentPointer> argument_in(uint64_t address, uint64_t bytes) const;
  // False only where the kernel's code shows that it does not.
  bool may_write(const Allocation& allocation) const;

  const Heap& heap;
  const Kernel& kernel;
  const Geometry& geometry;
  std::span<const std::string> parameter_names;
  // Blocks reach these two as memory.
  mutable std::vector<std::byte> parameters;
  alignas(8) mutable std::array<uint32_t, 2> grid_workspace{};  // its size, and the barrier
  std::unique_ptr<GridChecks> checks;                           // null unless the kernel is checked
  Tally* tally = nullptr;  // likewise unless the launch is profiled
};

}  // namespace kiln::emulator
