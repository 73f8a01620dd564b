// Of the groups of lanes that can run, the one at the lowest pc goes first, and groups merge when
// they reach the same pc. With the layout of block_order.h, that reconverges them. Correctness does
// not rest on it: instructions that need other lanes wait for them.
#include "jit/emulator/machine/warp.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "jit/emulator/checks/checks.h"

namespace kiln::emulator {
namespace {

// A time slice is counted in operations, at backward jumps, which every endless loop must take.
constexpr int kSlice = 4096;
constexpr int kPollingJumpCost = kSlice / 8;

constexpr auto kLaneBits = [] {
  std::array<LaneMask, kLanes> bits{};
  for (uint32_t lane = 0; lane < kLanes; ++lane) {
    bits[lane] = lane_bit(lane);
  }
  return bits;
}();

}  // namespace

template <class T>
void Warp::broadcast(Row to, T value) {
  std::array<T, kLanes> values;
  values.fill(value);
  std::memcpy(row(to), values.data(), sizeof(values));
}

Warp::Warp(const Kernel& kernel, BlockMemory& memory, const Geometry& geometry,
           uint32_t first_thread, std::string& printed, Checks* checks, Tally* tally)
    : kernel_(kernel),
      memory_(memory),
      geometry_(geometry),
      first_thread_(first_thread),
      printed_(printed),
      checks_(checks),
      tally_(tally),
      registers_(kernel.register_bytes / sizeof(CacheLine)),
      async_copies_(checks, first_thread) {
  for (const ConstantRow& constant : kernel.constants) {
    if (constant.wide) {
      broadcast(constant.row, constant.value);
    } else {
      broadcast(constant.row, static_cast<uint32_t>(constant.value));
    }
  }
  for (const SpecialRow& special : kernel.specials) {
    for (uint32_t lane = 0; lane < kLanes && !special.per_block; ++lane) {
      set(special.row, lane, special.value({geometry, {}, first_thread + lane}));
    }
  }
}

void Warp::start(Dim3 block) {
  block_ = block;
  undefined_.clear();
  if (!kernel_.call_sites.empty()) {
    call_stacks_.clear(*this);
  }
  for (const SpecialRow& special : kernel_.specials) {
    if (special.per_block) {
      broadcast(special.row, special.value({geometry_, block, first_thread_}));
    }
  }
  const uint64_t threads = geometry_.block.count() - first_thread_;
  alive_ = threads >= kLanes ? kAllLanes : lane_bit(threads) - 1;
  ready_.push_back({0, alive_});
}

LaneMask Warp::where_true(Row predicate) {
  LaneMask lanes = 0;
  for (uint32_t lane = 0; lane < kLanes; ++lane) {
    lanes |= (0 - get<uint32_t>(predicate, lane)) & kLaneBits[lane];
  }
  return lanes;
}

LaneMask Warp::where_equal(Row row, uint32_t value) {
  LaneMask lanes = 0;
  for (uint32_t lane = 0; lane < kLanes; ++lane) {
    lanes |= (get<uint32_t>(row, lane) == value ? kAllLanes : 0) & kLaneBits[lane];
  }
  return lanes;
}

LanePointers Warp::locate(const Op& op, LaneMask lanes, uint32_t bytes, Access access,
                          uint32_t alignment) {
  alignment = alignment == 0 ? bytes : alignment;
  const Space space = op.address.space;
  const uint64_t local_window = space == Space::kLocal ? kLocalWindow : 0;
  const uint64_t window = space == Space::kShared ? kSharedWindow : local_window;
  const uint64_t significant = window != 0 ? std::numeric_limits<uint32_t>::max() : ~uint64_t{0};
  LanePointers pointers;
  Region region;
  const auto address_of = [&](uint32_t lane) {
    const uint64_t start = op.address.wide ? get<uint64_t>(op.address.base, lane)
                                           : get<uint32_t>(op.address.base, lane);
    return window + ((start + op.address.offset) & significant);
  };
  for (LaneMask left = lanes; left != 0; left &= left - 1) {
    const uint32_t lane = std::countr_zero(left);
    const uint64_t address = address_of(lane);
    const uint32_t thread = first_thread_ + lane;
    if (!region.holds(address, bytes) || (address & (alignment - 1)) != 0) [[unlikely]] {
      region = memory_.check(op, thread, address, bytes, alignment, access);
    }
    pointers[lane] =
        region.data + (address - region.address) + size_t{thread} * region.thread_stride;
  }
  if (tally_ != nullptr && lanes != 0) [[unlikely]] {
    LaneAddresses addresses{};
    for_each_lane(lanes, [&](uint32_t lane) { addresses[lane] = address_of(lane); });
    if (region.space == Space::kGlobal) {
      tally_->global_access(op, lanes, addresses, bytes);
    } else if (region.space == Space::kShared) {
      tally_->shared_access(op, lanes, addresses, bytes);
    }
  }
  return pointers;
}

void Warp::make_ready(Group group) {
  const auto at = std::ranges::find_if(ready_, [&](Group other) { return other.pc <= group.pc; });
  if (at != ready_.end() && at->pc == group.pc) {
    at->lanes |= group.lanes;
  } else {
    ready_.insert(at, group);
  }
}

void Warp::park(Group group) {
  for_each_lane(group.lanes, [&](uint32_t lane) { parked_pc_[lane] = group.pc; });
}

void Warp::resume(LaneMask lanes) {
  while (lanes != 0) {
    const uint32_t pc = parked_pc_[std::countr_zero(lanes)];
    LaneMask same = 0;
    for (uint32_t lane = 0; lane < kLanes; ++lane) {
      same |= parked_pc_[lane] == pc ? kLaneBits[lane] : 0;
    }
    make_ready({pc + 1, lanes & same});
    lanes &= ~same;
  }
}

bool Warp::members_present(const Op& op, LaneMask lanes) {
  if (lanes == alive_) {
    return true;
  }
  LaneMask members = 0;
  for_each_lane(lanes, [&](uint32_t lane) { members |= get<LaneMask>(op.rows[0], lane); });
  return (members & alive_ & ~lanes) == 0;
}

// As members_present(), where lanes must also agree on their mask, and be in it.
bool Warp::check_members(const Op& op, LaneMask lanes) {
  undefined_.require(op, op.rows[0], lanes, "mask");
  std::array<LaneMask, kLanes> parties;
  size_t count = 0;
  bool present = true;
  for (LaneMask left = lanes; left != 0; left &= ~parties[count++]) {
    const auto mask = get<LaneMask>(op.rows[0], std::countr_zero(left));
    parties[count] = left & where_equal(op.rows[0], mask);
    if (const LaneMask unnamed = parties[count] & ~mask; unnamed != 0) {
      throw fault(op, unnamed,
                  fmt::format("the mask {:#010x} of this shuffle, vote or __syncwarp() leaves out "
                              "lane {}, which calls it",
                              mask, std::countr_zero(unnamed)));
    }
    present &= (mask & alive_) == parties[count];
  }
  for (size_t i = 0; present && i < count; ++i) {
    note_meeting(parties[i]);
  }
  return present;
}

void Warp::note_meeting(LaneMask lanes) {
  if (checks_ == nullptr) {
    return;
  }
  if (lanes == alive_) {
    checks_->ordering().join_warp(index());
  } else {
    checks_->ordering().join_lanes(index(), lanes);
  }
}

// Lanes meet when they wait with the same mask, even at different instructions.
void Warp::release_synced() {
  std::array<LaneMask, kLanes> members{};
  for_each_lane(at_sync_, [&](uint32_t lane) {
    members[lane] = get<LaneMask>(kernel_.ops[parked_pc_[lane]].rows[0], lane);
  });
  LaneMask released = 0;
  for (LaneMask left = at_sync_; left != 0;) {
    const LaneMask wanted = members[std::countr_zero(left)];
    LaneMask party = 0;
    for_each_lane(left,
                  [&](uint32_t lane) { party |= members[lane] == wanted ? lane_bit(lane) : 0; });
    left &= ~party;
    if ((wanted & alive_ & ~party) != 0) {
      continue;
    }
    released |= party;
    note_meeting(party);
    if (checks_ != nullptr) {
      const uint32_t lane = std::countr_zero(party);
      checks_->barriers().check_exited({&kernel_.ops[parked_pc_[lane]], first_thread_ + lane},
                                       index(), wanted & ~alive_);
    }
  }
  at_sync_ &= ~released;
  resume(released);
}

// Runs until the group ends, waits, splits or meets another.
void Warp::run_group(Group group) {
  const Op* const ops = kernel_.ops.data();
  const uint32_t next_group =
      ready_.empty() ? std::numeric_limits<uint32_t>::max() : ready_.back().pc;
  auto [pc, lanes] = group;
  while (pc < next_group) {
    const Op& op = ops[pc];
    if (op.flow == Flow::kNext) [[likely]] {
      if (undefined_.any()) [[unlikely]] {
        undefined_.spread(op, lanes);
      }
      op.run(*this, op, lanes);
      ++pc;
      continue;
    }
    if (op.flow == Flow::kExit) {
      async_copies_.land_all(lanes);
      alive_ &= ~lanes;
      release_synced();
      return;
    }
    if (op.flow == Flow::kBarrier || op.flow == Flow::kArrive) {
      for (const Row operand : std::span(op.rows).first(3)) {
        undefined_.require(op, operand, lanes, "barrier");
      }
      park({pc, lanes});
      at_barrier_ |= lanes;
      return;
    }
    if (op.flow == Flow::kWarpSync) {
      if (checks_ != nullptr ? check_members(op, lanes) : members_present(op, lanes)) {
        ++pc;
        continue;
      }
      park({pc, lanes});
      at_sync_ |= lanes;
      release_synced();
      return;
    }
    LaneMask taken = lanes;
    if (op.flow != Flow::kJump) {
      if (const LaneMask undecided = undefined_.lanes(op.rows[0]) & lanes; undecided != 0) {
        make_ready({undefined_.skip_branch(pc, undecided), undecided});
        if (undecided != lanes) {
          make_ready({pc, lanes & ~undecided});
        }
        return;
      }
      taken &= op.flow == Flow::kJumpIf ? where_true(op.rows[0]) : ~where_true(op.rows[0]);
      if (tally_ != nullptr) [[unlikely]] {
        tally_->branch(op, taken != 0 && taken != lanes);
      }
    }
    if (taken == 0) {
      ++pc;
      continue;
    }
    if (op.passes_barrier) {
      checks_->barriers().note_jump(pc, index(), taken);
    }
    const bool backward = op.mode <= pc;
    const bool polled = backward && std::exchange(polling_, false);
    if (backward) {
      budget_ -= static_cast<int>(pc - op.mode) + (polled ? kPollingJumpCost : 1);
    }
    if (taken == lanes && budget_ > 0) {
      pc = op.mode;
      continue;
    }
    if (taken != lanes) {
      make_ready({pc + 1, lanes & ~taken});
    }
    if (polled && budget_ <= 0) {
      set_aside_.push_back({op.mode, taken});  // It may be waiting for a lane of this very warp.
    } else {
      make_ready({op.mode, taken});
    }
    return;
  }
  make_ready({pc, lanes});
}

std::optional<Arrival> Warp::run() {
  budget_ = kSlice;
  while (!ready_.empty() && budget_ > 0) {
    const Group group = ready_.back();
    ready_.pop_back();
    run_group(group);
  }
  if (ready_.empty()) {
    for (const Group group : set_aside_) {
      make_ready(group);
    }
    set_aside_.clear();
  }
  if (alive_ == 0 || at_barrier_ != alive_) {
    return std::nullopt;
  }
  return arrival();
}

Arrival Warp::arrival() {
  const uint32_t first = std::countr_zero(alive_);
  const Op& first_op = kernel_.ops[parked_pc_[first]];
  Arrival arrival{.op = &first_op,
                  .thread = first_thread_ + first,
                  .barrier = get<uint32_t>(first_op.rows[0], first),
                  .expected_threads = get<uint32_t>(first_op.rows[1], first)};
  for_each_lane(alive_, [&](uint32_t lane) {
    const Op& op = kernel_.ops[parked_pc_[lane]];
    if (get<uint32_t>(op.rows[0], lane) != arrival.barrier) {
      throw fault(op, lane_bit(lane),
                  "the threads of one warp wait at barriers with different numbers");
    }
    if (&op != &first_op && checks_ != nullptr && arrival.is_for_block()) {
      checks_->barriers().check_same({&first_op, arrival.thread}, {&op, first_thread_ + lane});
    }
    arrival.true_votes += get<uint32_t>(op.rows[2], lane);
  });
  note_meeting(alive_);
  arrival.false_votes = std::popcount(alive_) - arrival.true_votes;
  return arrival;
}

void Warp::leave_barrier(uint32_t true_votes, uint32_t false_votes) {
  broadcast(kTrueVotesRow, true_votes);
  broadcast(kFalseVotesRow, false_votes);
  resume(std::exchange(at_barrier_, 0));
}

void Warp::halt() {
  ready_.clear();
  set_aside_.clear();
}

Fault Warp::deadlock() const {
  const uint32_t lane = std::countr_zero(at_sync_ != 0 ? at_sync_ : at_barrier_);
  const Op& op = kernel_.ops[parked_pc_[lane]];
  if (at_sync_ == 0) {
    return fault(
        op, lane_bit(lane),
        "deadlock at a barrier: the thread waits for threads of its block that never come");
  }
  std::string witness;
  for_each_lane(alive_, [&](uint32_t other) {
    if (witness.empty() && parked_pc_[other] != parked_pc_[lane]) {
      witness = fmt::format(" ({} waits at {})", describe_thread(geometry_, first_thread_ + other),
                            kernel_.describe(kernel_.ops[parked_pc_[other]].place));
    }
  });
  return fault(
      op, lane_bit(lane),
      fmt::format("deadlock at a warp barrier: the thread waits for lanes of its warp that "
                  "never come with the same mask{}",
                  witness));
}

}  // namespace kiln::emulator
