#include "server/report/profile.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "base/text.h"

namespace kiln {

namespace {

// A unit that is busy for less of the time is not what the kernel waits for.
constexpr double kBusy = 0.6;

std::string_view what_warps_await(std::string_view stall) {
  static const std::map<std::string_view, std::string_view> kCauses{
      {"barrier", "each other, at barriers"},
      {"branch_resolving", "branches"},
      {"drain", "their last stores"},
      {"gmma", "the tensor cores"},
      {"imc_miss", "constant memory"},
      {"lg_throttle", "room in the queue to global memory"},
      {"long_scoreboard", "loads from global or local memory"},
      {"math_pipe_throttle", "a busy arithmetic unit"},
      {"membar", "memory fences"},
      {"mio_throttle", "room in the queue to shared memory"},
      {"no_instruction", "instructions to be fetched"},
      {"short_scoreboard", "shared memory or special functions"},
      {"sleeping", "the end of a sleep"},
      {"tex_throttle", "room in the queue to textures"},
      {"wait", "the results of earlier instructions"}};
  return kCauses.contains(stall) ? kCauses.at(stall) : "their turn";
}

}  // namespace

Profile presentable(Profile profile) {
  constexpr size_t kMostLines = 500;
  constexpr size_t kLongestText = 300;
  const auto fit = [&](std::string& text) { text = valid_utf8(text.substr(0, kLongestText)); };
  std::ranges::stable_sort(profile.lines, std::greater(), &LineProfile::waste);
  profile.lines.resize(std::min(profile.lines.size(), kMostLines));
  for (LineProfile& line : profile.lines) {
    fit(line.kernel);
    fit(line.place);
  }
  for (KernelProfile& kernel : profile.kernels) {
    fit(kernel.kernel);
    fit(kernel.stall);
  }
  fit(profile.refusal);
  return profile;
}

std::string diagnosis(const Profile& profile) {
  if (!profile.refusal.empty()) {
    return fmt::format("The GPU gives no counters: {}.", profile.refusal);
  }
  if (profile.kernels.empty()) {
    return "No kernel was launched.";
  }
  const KernelProfile& longest =
      *std::ranges::max_element(profile.kernels, {}, &KernelProfile::time_us);
  const bool has_conflicts = 4 * longest.bank_conflicts > longest.shared_passes;
  // What comes from DRAM passes through L2, which is then about as busy.
  const double l2_use = longest.l2_use > 1.25 * longest.dram_use ? longest.l2_use : 0;
  // The multiprocessors' figure is that of their busiest part, which may be either of the two
  // before.
  const std::array<std::pair<double, std::string_view>, 5> units{
      {{longest.dram_use, "DRAM"},
       {l2_use, "L2"},
       {longest.l1_use, has_conflicts ? "bank conflicts in shared memory" : "L1 and shared memory"},
       {longest.tensor_use, "the tensor cores"},
       {longest.sm_use, "its instructions"}}};
  const double most = std::ranges::max(units).first;
  if (most < kBusy) {
    return fmt::format(
        "{} is bound by latency: no unit is over {:.0f}% busy, its occupancy is {:.0f}%, and its "
        "warps mostly wait for {}.",
        longest.kernel, 100 * most, 100 * longest.occupancy, what_warps_await(longest.stall));
  }
  const auto& [use, unit] =
      *std::ranges::find_if(units, [&](const auto& one) { return one.first >= 0.98 * most; });
  return fmt::format("{} is bound by {}, at {:.0f}% of the peak rate.", longest.kernel, unit,
                     100 * use);
}

std::string diagnosis(const std::vector<LineProfile>& worst) {
  if (worst.empty() || worst.front().waste() == 0) {
    return "Every access is coalesced and free of bank conflicts, and no warp diverges.";
  }
  const LineProfile& line = worst.front();
  const auto times = [](uint64_t part, uint64_t whole) {
    return static_cast<double>(part) / static_cast<double>(whole);
  };
  if (line.excess_sectors >= std::max(line.bank_conflicts, line.divergent_branches)) {
    return fmt::format("{} is not coalesced: it moves {:.1f} times the global memory that it uses.",
                       line.place, times(line.sectors, line.sectors - line.excess_sectors));
  }
  if (line.bank_conflicts >= line.divergent_branches) {
    return fmt::format(
        "{} has bank conflicts: an access to shared memory takes {:.1f} more passes.", line.place,
        times(line.bank_conflicts, line.shared_accesses));
  }
  return fmt::format("{} splits a warp at {} of its {} branches.", line.place,
                     line.divergent_branches, line.branches);
}

}  // namespace kiln
