// How to start a worker process.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace kiln {

struct WorkerOptions {
  std::string device = "auto";  // or "cpu", "cpu:N", "cpu:sm_NN" or "cuda:N"
  uint64_t module_bytes = uint64_t{128} << 20;
  // For one client's own kernels: it has guard zones, and ends at its first fault.
  bool for_jobs = false;
  // A worker that takes longer to answer a ping, or to stop when told to, is killed.
  std::chrono::milliseconds patience = std::chrono::seconds(60);
  // For tools that load themselves into a worker, such as compute-sanitizer.
  bool unconfined = false;
  // Files and folders that a worker may not open, even if they lie among those that it needs.
  std::vector<std::filesystem::path> secrets;
  std::filesystem::path cupti;  // the library, if there is one
  // Only the server's owner can reach it, so it keeps the right to read counters if it has that.
  bool for_owner = false;
};

// A worker that has this as its first argument confines itself. The secrets' paths follow.
constexpr const char* kConfineArgument = "--confine-from";

inline bool is_emulator(const std::string& device) { return device.starts_with("cpu"); }

// 86 for "cpu:sm_86".
inline std::optional<int> emulated_capability(const std::string& device) {
  for (const int capability : {75, 80, 86, 87, 89, 90, 100, 103, 120, 121}) {
    if (device == "cpu:sm_" + std::to_string(capability)) {
      return capability;
    }
  }
  return std::nullopt;
}

}  // namespace kiln
