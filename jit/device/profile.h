// What a run's kernels did: on the emulator by line, and on a GPU by its counters.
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

// As kiln.v1.KernelProfile.
struct KernelProfile {
  std::string kernel;
  double time_us = 0;
  double occupancy = 0;
  double dram_bytes = 0;
  double dram_use = 0;
  double l2_bytes = 0;
  double l2_use = 0;
  double l1_use = 0;
  double shared_passes = 0;
  double bank_conflicts = 0;
  double tensor_use = 0;
  double sm_use = 0;
  std::string stall;
  double stall_share = 0;
};

struct Profile {
  std::vector<LineProfile> lines;
  std::vector<KernelProfile> kernels;
  std::string refusal;  // why a GPU's counters could not be read
};

}  // namespace kiln
