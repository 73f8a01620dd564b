// Counts what each operation of one launch would cost a GPU in memory traffic and divergence.
#pragma once

#include <atomic>

#include "jit/device/profile.h"
#include "jit/emulator/machine/kernel.h"

namespace kiln::emulator {

using LaneAddresses = std::array<uint64_t, kLanes>;

// Thread-safe.
class Tally {
 public:
  explicit Tally(const Kernel& kernel) : kernel_(kernel), counts_(kernel.ops.size()) {}

  // Each of `lanes` reaches `bytes` at its address, which is aligned to that many.
  void global_access(const Op& op, LaneMask lanes, const LaneAddresses& addresses, uint32_t bytes);
  void shared_access(const Op& op, LaneMask lanes, const LaneAddresses& addresses, uint32_t bytes);
  void branch(const Op& op, bool diverges);

  // Lines that are in it already are added to.
  void add_to(Profile& profile) const;

 private:
  struct Counts {
    std::atomic<uint64_t> global_accesses, sectors, excess_sectors;
    std::atomic<uint64_t> shared_accesses, bank_conflicts;
    std::atomic<uint64_t> branches, divergent_branches;
  };

  Counts& of(const Op& op) { return counts_.at(&op - kernel_.ops.data()); }

  const Kernel& kernel_;
  std::vector<Counts> counts_;
};

}  // namespace kiln::emulator
