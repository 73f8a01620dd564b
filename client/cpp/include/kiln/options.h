// Settings for a Client and its calls. Fields are only added at the end, so name the ones you set:
// {.timeout = 30s}.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

namespace kiln::client {

using Seconds = std::chrono::duration<double>;

// What bounds one call. The server hears of both, and stops working on it.
struct CallOptions {
  std::optional<Seconds> timeout{};  // When it passes, the call throws kDeadlineExceeded.
  std::stop_token stop{};            // When a stop is requested, the call throws kCancelled.
};

struct ConnectOptions {
  // How long a host may stay silent before it counts as down. A refusal is reported at once.
  Seconds connect_timeout{5};
};

struct PrivateServerOptions {
  std::string program{};    // Empty: see find_server_program.
  std::string device{};     // "auto", "cpu" or "cuda:N". Empty: KILN_DEVICE, else "auto".
  std::string cache_dir{};  // Empty: KILN_CACHE_DIR, else the server's default.
  std::vector<std::string> extra_arguments{};  // Further flags for kiln-server.
  Seconds start_timeout{60};
  std::stop_token stop{};  // Gives up waiting for the start.
};

struct BenchOptions {
  uint32_t samples = 0;  // 0 lets the server choose.
  bool warm_l2 = false;  // Do not flush L2 between runs.
};

// CUDA C++ source, and what to compile it with.
struct Source {
  std::string name{};  // For diagnostics. Empty means "kernel.cu".
  std::string text{};
  std::map<std::string, std::string> headers{};  // By the name that #include gives.
  std::map<std::string, std::string> defines{};
  std::vector<std::string> options{};
  std::vector<std::string> kernels{};  // To instantiate, such as "scale<float, 4>".
};

struct CompileOptions {
  std::string arch{};  // Empty means the server's GPU, or sm_90 without one.
  bool want_source = false;
  bool want_ptx = false;
  bool want_cubin = false;
};

struct PruneOptions {
  std::optional<uint64_t> max_bytes{};  // Left out, the disk cache's own limit.
  std::optional<Seconds> max_age{};     // Also remove images unused for longer than this.
};

}  // namespace kiln::client
