// A Plan whose kernels and variables have been found, so that enqueueing it looks nothing up.
#pragma once

#include <functional>
#include <optional>

#include "jit/core/plan.h"
#include "jit/launch/queue.h"

namespace kiln {

// Where a plan's memory is during one run.
struct Places {
  std::span<const DeviceAddress> buffers;  // one for each of the plan's
  DeviceAddress statuses = 0;              // a StatusRecord for each of its checks
  DeviceAddress counters = 0;              // kCounterBytes, all zero
  std::span<const uint64_t> textures;
};

constexpr uint64_t kCounterBytes = Plan::kMaxCounters * sizeof(uint32_t);

// Takes the place of what a launch was planned with, so that one plan serves any numbers.
struct Amendment {
  std::optional<Dim3> grid;
  std::span<const ArgumentBytes> arguments;
};

// Immutable. The plan and the modules must outlive it.
class LinkedPlan {
 public:
  enum class Part { kBefore, kSteps, kAfter };
  using SymbolOf = std::function<const std::string&(const Launch&)>;

  // There is a module for each specialisation. Without `symbol_of`, kernels are named by symbol.
  // Throws if a step reaches outside its buffer.
  LinkedPlan(const Plan& plan, std::span<const Module* const> modules,
             const SymbolOf& symbol_of = {});

  bool uses_counters() const { return uses_counters_; }

  // It never waits. `amendment` is for a part that has one launch.
  void enqueue(Part part, Queue& queue, const Places& places, const Cancellation& cancellation,
               const Amendment* amendment = nullptr) const;

 private:
  struct FoundLaunch {
    const Launch* launch;
    KernelHandle function;
    std::string_view symbol;
  };
  template <class Access>
  struct FoundVariable {
    const Access* step;
    DeviceAddress address;
  };
  using Found = std::variant<FoundLaunch, FoundVariable<SetVariable>, FoundVariable<GetVariable>,
                             Fill, Copy, const Write*>;
  class Linker;
  class Run;

  const Plan* plan_;
  std::array<std::vector<Found>, 3> parts_;
  bool uses_counters_ = false;
};

}  // namespace kiln
