// What a planner may know about the device that it plans for.
#pragma once

#include <cstdint>
#include <string>

namespace kiln {

struct DeviceFacts {
  std::string id;    // "cpu" or "cuda:N"
  std::string name;  // the model
  bool emulated = false;
  int compute_capability = 0;  // 90 for Hopper
  int sm_count = 0;
  uint32_t max_shared_bytes = 0;  // per block, static and dynamic together
  uint64_t l2_bytes = 0;
  uint64_t memory_bytes = 0;
  std::string uuid;        // in hex; empty for the emulator
  bool exclusive = false;  // one process at a time may have a context

  // What NVRTC compiles for: machine code for a GPU, PTX for the emulator.
  std::string arch() const {
    return (emulated ? "compute_" : "sm_") + std::to_string(compute_capability);
  }
};

}  // namespace kiln
