#include "jit/emulator/machine/block.h"

#include <algorithm>

#include "jit/core/error.h"

namespace kiln::emulator {

Block::Block(const LaunchState& launch)
    : kernel_(launch.kernel), geometry_(launch.geometry), memory_(launch) {
  if (kernel_.checked) {
    checks_ = std::make_unique<Checks>(launch, memory_);
  }
  for (uint32_t thread = 0; thread < geometry_.block.count(); thread += kLanes) {
    warps_.emplace_back(kernel_, memory_, geometry_, thread, printed_, checks_.get(), launch.tally);
  }
}

void Block::start(uint64_t index) {
  index_ = index;
  memory_.start_block();
  if (checks_) {
    checks_->start_block(index);
  }
  barriers_ = {};
  live_warps_ = warps_.size();
  next_warp_ = 0;
  const Dim3 position = ThreadPosition::index_in(geometry_.grid, index);
  for (Warp& warp : warps_) {
    warp.start(position);
  }
}

Block::Progress Block::run(const std::function<bool()>& go_on) {
  try {
    return run_warps(go_on);
  } catch (const Fault& fault) {
    throw error_of(fault.kind == Fault::Kind::kUndefined ? root_of(fault) : fault);
  }
}

Error Block::error_of(const Fault& fault) const {
  return error(Code::kAborted, Reason::kKernelFault, "{}: {}, in {}, {} of kernel {}",
               kernel_.describe(fault.place), fault.what(), describe_block(geometry_, index_),
               describe_thread(geometry_, fault.thread), source_name(kernel_.name));
}

Error Block::grid_deadlock(const std::string& absent) const {
  return error_of({*at_grid_barrier_.op, at_grid_barrier_.thread,
                   fmt::format("deadlock at a grid.sync(): {} ends without reaching it", absent)});
}

// Memory may be unwritten only because its writer has not had its turn. Then the fault to mend is
// the race, which the other warps show if they run on a little.
Fault Block::root_of(const Fault& use) {
  constexpr int kRounds = 64;
  warps_[use.thread / kLanes].halt();
  for (size_t turn = 0; turn < kRounds * warps_.size(); ++turn) {
    const size_t warp = turn % warps_.size();
    try {
      if (warps_[warp].runnable()) {
        run_slice(warp);
      }
    } catch (const Fault& fault) {
      if (fault.kind == Fault::Kind::kSharedRace) {
        return fault;
      }
      warps_[warp].halt();
    }
  }
  return use;
}

void Block::run_slice(size_t warp) {
  if (const std::optional<Arrival> arrival = warps_[warp].run()) {
    arrive(warp, *arrival);
  } else if (warps_[warp].finished()) {
    --live_warps_;
    for (Barrier& barrier : barriers_) {
      open_if_complete(barrier);
    }
  }
}

Block::Progress Block::run_warps(const std::function<bool()>& go_on) {
  for (size_t idle = 0; live_warps_ > 0;) {
    const size_t warp = next_warp_;
    if (warps_[warp].runnable() && !go_on()) {
      return Progress::kPaused;
    }
    next_warp_ = warp + 1 < warps_.size() ? warp + 1 : 0;
    if (!warps_[warp].runnable()) {
      if (++idle == warps_.size()) {
        throw deadlock();
      }
      continue;
    }
    idle = 0;
    run_slice(warp);
    if (const std::optional<Waiter> waiter = memory_.take_grid_waiter()) {
      at_grid_barrier_ = *waiter;
      return Progress::kAtGridBarrier;
    }
  }
  return Progress::kEnded;
}

// A warp that is stuck within itself is why the others wait.
Fault Block::deadlock() const {
  const auto stuck = std::ranges::find_if(warps_, &Warp::waits_for_lanes);
  return (stuck != warps_.end() ? stuck : std::ranges::find_if_not(warps_, &Warp::finished))
      ->deadlock();
}

void Block::arrive(size_t warp, const Arrival& arrival) {
  if (arrival.barrier >= barriers_.size() || arrival.expected_threads % kLanes != 0) {
    throw Fault(
        *arrival.op, arrival.thread,
        fmt::format(
            "barrier {} for {} threads; barriers are numbered 0 to 15 and count whole warps",
            arrival.barrier, arrival.expected_threads));
  }
  Barrier& barrier = barriers_[arrival.barrier];
  if (barrier.arrived_warps++ == 0) {
    barrier.first = arrival;
  }
  barrier.in_one_place &= arrival.op == barrier.first.op;
  if (checks_) {
    if (arrival.is_for_block() && barrier.first.is_for_block()) {
      checks_->barriers().check_same({barrier.first.op, barrier.first.thread},
                                     {arrival.op, arrival.thread});
    }
    checks_->ordering().release(warp, arrival.barrier);
  }
  barrier.expected_threads = arrival.expected_threads;
  barrier.true_votes += arrival.true_votes;
  barrier.false_votes += arrival.false_votes;
  if (arrival.op->flow == Flow::kArrive) {
    warps_[warp].leave_barrier(0, 0);
  } else {
    barrier.waiting_warps |= 1U << warp;
  }
  open_if_complete(barrier);
}

// As on the GPU, a barrier for the whole block does not wait for warps that have exited.
void Block::open_if_complete(Barrier& barrier) {
  const size_t expected =
      barrier.expected_threads == 0 ? live_warps_ : barrier.expected_threads / kLanes;
  if (barrier.arrived_warps == 0 || barrier.arrived_warps < expected) {
    return;
  }
  if (checks_) {
    check_opening(barrier);
  }
  for_each_lane(barrier.waiting_warps, [&](uint32_t warp) {
    warps_[warp].leave_barrier(barrier.true_votes, barrier.false_votes);
  });
  barrier = {};
}

void Block::check_opening(const Barrier& barrier) {
  Checks& checks = *checks_;
  if (barrier.expected_threads != 0) {
    for_each_lane(barrier.waiting_warps,
                  [&](uint32_t warp) { checks.ordering().acquire(warp, barrier.first.barrier); });
    return;
  }
  const Waiter first{barrier.first.op, barrier.first.thread};
  std::array<LaneMask, kLanes> alive{};
  for (const Warp& warp : warps_) {
    checks.barriers().check_exited(first, warp.index(), ~warp.alive());
    alive[warp.index()] = warp.alive();
  }
  if (barrier.in_one_place) {
    checks.barriers().check_rounds(*first.op, alive);
  }
  checks.start_afresh();
}

}  // namespace kiln::emulator
