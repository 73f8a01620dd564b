#include "server/report/profile.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace kiln {

Profile worst_lines(Profile profile) {
  constexpr size_t kMostLines = 500;
  constexpr size_t kLongestName = 300;
  std::ranges::stable_sort(profile, std::greater(), &LineProfile::waste);
  profile.resize(std::min(profile.size(), kMostLines));
  for (LineProfile& line : profile) {
    line.kernel = valid_utf8(line.kernel.substr(0, kLongestName));
    line.place = valid_utf8(line.place.substr(0, kLongestName));
  }
  return profile;
}

std::string diagnosis(const Profile& worst) {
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
