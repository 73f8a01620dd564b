#include "jit/cuda/counters/metrics.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace kiln::cuda {
namespace {

struct Metric {
  const char* name;
  double KernelProfile::* figure;
  double scale = 1;
};

constexpr double kPercent = 0.01;

constexpr auto kMetrics = std::to_array<Metric>({
    {"gpu__time_duration.sum", &KernelProfile::time_us, 1e-3},
    {"sm__warps_active.avg.pct_of_peak_sustained_active", &KernelProfile::occupancy, kPercent},
    {"dram__bytes.sum", &KernelProfile::dram_bytes},
    {"dram__throughput.avg.pct_of_peak_sustained_elapsed", &KernelProfile::dram_use, kPercent},
    {"lts__t_bytes.sum", &KernelProfile::l2_bytes},
    {"lts__throughput.avg.pct_of_peak_sustained_elapsed", &KernelProfile::l2_use, kPercent},
    {"l1tex__throughput.avg.pct_of_peak_sustained_elapsed", &KernelProfile::l1_use, kPercent},
    {"l1tex__data_pipe_lsu_wavefronts_mem_shared.sum", &KernelProfile::shared_passes},
    {"l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum", &KernelProfile::bank_conflicts},
    {"sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_elapsed", &KernelProfile::tensor_use,
     kPercent},
    {"sm__throughput.avg.pct_of_peak_sustained_elapsed", &KernelProfile::sm_use, kPercent},
});

// Only Hopper has the last. A warp that is ready but not selected is not waiting for anything.
constexpr auto kStalls = std::to_array<const char*>(
    {"barrier", "branch_resolving", "dispatch_stall", "drain", "imc_miss", "lg_throttle",
     "long_scoreboard", "math_pipe_throttle", "membar", "mio_throttle", "no_instruction",
     "short_scoreboard", "sleeping", "tex_throttle", "wait", "gmma"});

}  // namespace

std::vector<std::string> metrics_for(std::string_view chip) {
  std::vector<std::string> names(kMetrics.size());
  std::ranges::transform(kMetrics, names.begin(), &Metric::name);
  for (const char* stall : std::span(kStalls).first(kStalls.size() - !chip.starts_with("GH"))) {
    names.push_back(fmt::format("smsp__warps_issue_stalled_{}.sum", stall));
  }
  return names;
}

KernelProfile profile_of(std::span<const double> values) {
  KernelProfile profile;
  for (size_t i = 0; i < kMetrics.size(); ++i) {
    profile.*kMetrics[i].figure = std::isfinite(values[i]) ? values[i] * kMetrics[i].scale : 0;
  }
  const std::span<const double> stalls = values.subspan(kMetrics.size());
  const auto main = std::ranges::max_element(stalls);
  if (const double all = std::reduce(stalls.begin(), stalls.end()); all > 0) {
    profile.stall = kStalls.at(main - stalls.begin());
    profile.stall_share = *main / all;
  }
  return profile;
}

}  // namespace kiln::cuda
