// What a run's kernels did at each line of their source.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace kiln {

// As kiln.v1.LineProfile.
struct LineProfile {
  std::string kernel;
  std::string place;
  uint64_t global_accesses = 0;
  uint64_t sectors = 0;
  uint64_t excess_sectors = 0;
  uint64_t shared_accesses = 0;
  uint64_t bank_conflicts = 0;
  uint64_t branches = 0;
  uint64_t divergent_branches = 0;

  uint64_t waste() const { return excess_sectors + bank_conflicts + divergent_branches; }
};

using Profile = std::vector<LineProfile>;

}  // namespace kiln
