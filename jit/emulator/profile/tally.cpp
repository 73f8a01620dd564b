#include "jit/emulator/profile/tally.h"

#include <algorithm>

namespace kiln::emulator {
namespace {

constexpr uint64_t kSectorBytes = 32;
constexpr uint64_t kBankBytes = 4;
constexpr uint64_t kBanks = 32;

// The pieces of memory that the lanes' addresses fall in, each once.
std::vector<uint64_t> distinct(LaneMask lanes, const LaneAddresses& addresses, uint64_t piece) {
  std::vector<uint64_t> pieces;
  for_each_lane(lanes, [&](uint32_t lane) { pieces.push_back(addresses[lane] / piece); });
  std::ranges::sort(pieces);
  pieces.erase(std::unique(pieces.begin(), pieces.end()), pieces.end());
  return pieces;
}

}  // namespace

void Tally::global_access(const Op& op, LaneMask lanes, const LaneAddresses& addresses,
                          uint32_t bytes) {
  const uint64_t sectors = distinct(lanes, addresses, kSectorBytes).size();
  const uint64_t used = distinct(lanes, addresses, 1).size() * bytes;
  Counts& counts = of(op);
  ++counts.global_accesses;
  counts.sectors += sectors;
  counts.excess_sectors += sectors - std::min(sectors, (used + kSectorBytes - 1) / kSectorBytes);
}

// The banks serve 128 bytes at a time, so a wide access goes by half or quarter warps.
void Tally::shared_access(const Op& op, LaneMask lanes, const LaneAddresses& addresses,
                          uint32_t bytes) {
  const uint64_t width = std::max<uint64_t>(bytes, kBankBytes);
  const uint64_t together = kBanks * kBankBytes / width;
  Counts& counts = of(op);
  ++counts.shared_accesses;
  for (uint64_t first = 0; first < kLanes; first += together) {
    const auto part = static_cast<LaneMask>(((uint64_t{1} << together) - 1) << first);
    std::array<uint64_t, kBanks> passes{};
    for (const uint64_t piece : distinct(lanes & part, addresses, width)) {
      ++passes[piece % together];
    }
    counts.bank_conflicts += std::max<uint64_t>(std::ranges::max(passes), 1) - 1;
  }
}

void Tally::branch(const Op& op, bool diverges) {
  Counts& counts = of(op);
  ++counts.branches;
  counts.divergent_branches += diverges ? 1 : 0;
}

void Tally::add_to(Profile& profile) const {
  const std::string kernel = source_name(kernel_.name);
  for (size_t i = 0; i < counts_.size(); ++i) {
    const Counts& counts = counts_[i];
    if (counts.global_accesses + counts.shared_accesses + counts.branches == 0) {
      continue;
    }
    std::string place = kernel_.describe(kernel_.ops[i].place);
    place.resize(std::min(place.size(), place.find(" (", place.find(':'))));
    const auto found = std::ranges::find_if(profile.lines, [&](const LineProfile& line) {
      return line.place == place && line.kernel == kernel;
    });
    LineProfile& line = found != profile.lines.end()
                            ? *found
                            : profile.lines.emplace_back(LineProfile{kernel, place});
    line.global_accesses += counts.global_accesses;
    line.sectors += counts.sectors;
    line.excess_sectors += counts.excess_sectors;
    line.shared_accesses += counts.shared_accesses;
    line.bank_conflicts += counts.bank_conflicts;
    line.branches += counts.branches;
    line.divergent_branches += counts.divergent_branches;
  }
}

}  // namespace kiln::emulator
