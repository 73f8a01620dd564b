#include "jit/emulator/machine/block.h"

#include <algorithm>

#include "jit/core/error.h"

namespace kiln::emulator {

Block::Block(const Heap& heap, const Kernel& kernel, const Geometry& geometry,
             std::span<std::byte> parameters)
    : kernel_(kernel), geometry_(geometry), memory_(heap, kernel, geometry, parameters) {
  warps_.reserve((geometry.block.count() + kLanes - 1) / kLanes);
  for (uint32_t thread = 0; thread < geometry.block.count(); thread += kLanes) {
    warps_.emplace_back(kernel, memory_, geometry, thread);
  }
}

bool Block::run(Dim3 index, const std::function<bool()>& go_on) {
  memory_.start_block();
  barriers_ = {};
  live_warps_ = warps_.size();
  for (Warp& warp : warps_) {
    warp.start(index);
  }
  try {
    return run_warps(go_on);
  } catch (const Fault& fault) {
    const Dim3 thread = ThreadPosition::index_in(geometry_.block, fault.thread);
    throw error(Code::kAborted, Reason::kKernelFault,
                "{}: {}, in block ({}, {}, {}), thread ({}, {}, {}) of kernel {}",
                kernel_.describe(kernel_.places[fault.place]), fault.what(), index.x, index.y,
                index.z, thread.x, thread.y, thread.z, kernel_.name);
  }
}

bool Block::run_warps(const std::function<bool()>& go_on) {
  while (live_warps_ > 0) {
    bool progressed = false;
    for (size_t i = 0; i < warps_.size(); ++i) {
      if (!warps_[i].runnable()) {
        continue;
      }
      if (!go_on()) {
        return false;
      }
      progressed = true;
      if (const std::optional<Arrival> arrival = warps_[i].run()) {
        arrive(i, *arrival);
      } else if (warps_[i].finished()) {
        --live_warps_;
        for (Barrier& barrier : barriers_) {
          open_if_complete(barrier);
        }
      }
    }
    if (!progressed) {
      throw std::ranges::find_if_not(warps_, &Warp::finished)->deadlock();
    }
  }
  return true;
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
  ++barrier.arrived_warps;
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
  for_each_lane(barrier.waiting_warps, [&](uint32_t warp) {
    warps_[warp].leave_barrier(barrier.true_votes, barrier.false_votes);
  });
  barrier = {};
}

}  // namespace kiln::emulator
