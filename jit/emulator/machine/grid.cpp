#include "jit/emulator/machine/grid.h"

#include <algorithm>
#include <atomic>
#include <deque>
#include <exception>
#include <limits>
#include <system_error>
#include <thread>

#include "jit/emulator/machine/block.h"

namespace kiln::emulator {
namespace {

// Hands out blocks in order, and keeps the failure of the lowest.
class Grid {
 public:
  Grid(const LaunchState& launch, unsigned threads, const Cancellation& cancellation)
      : launch_(launch),
        blocks_(launch.geometry.grid.count()),
        threads_(std::min<uint64_t>(threads, blocks_)),
        cancellation_(cancellation) {}

  void run_in_turn() {
    on_every_thread([&] { work_in_turn(); });
  }

  // No block passes a grid.sync() until all have stopped at it, so what they did before is plainly
  // apart from what they do after, and a block that never comes is plain to see.
  void run_together() {
    resident_.resize(blocks_);
    for (uint64_t index = 0; index < blocks_; ++index) {
      waiting_.push_back(index);
    }
    while (!waiting_.empty() && failed_ == kNone) {
      runnable_.assign(waiting_.begin(), waiting_.end());
      waiting_.clear();
      on_every_thread([&] { work_together(); });
      std::ranges::sort(waiting_);
      if (!waiting_.empty() && failed_ == kNone) {
        pass_grid_barrier();
      }
    }
  }

  void finish(std::string& printed) const {
    for (const auto& [index, text] : printed_) {
      // How far the blocks after a fault came depends on timing.
      if (cancelled_ || index <= failed_) {
        printed += text;
      }
    }
    if (failure_) {
      std::rethrow_exception(failure_);
    }
  }

 private:
  static constexpr uint64_t kNone = std::numeric_limits<uint64_t>::max();

  // Tells one host thread, between time slices, whether to go on with its block.
  class Watch {
   public:
    explicit Watch(Grid& grid) : grid_(grid) {}

    bool allows(uint64_t index) {
      // After a failure, lower blocks go on a little, so that which one is blamed does not depend
      // on timing. Not for ever: they may be waiting for the one that failed.
      constexpr std::chrono::milliseconds kGrace{200};
      if (++slices_ % 4 == 0) {
        grid_.poll_cancellation();
      }
      const uint64_t failed = grid_.failed_.load(std::memory_order_relaxed);
      if (failed == kNone) {
        return true;
      }
      give_up_ = give_up_.value_or(Clock::now() + kGrace);
      return index < failed && Clock::now() < *give_up_;
    }

   private:
    Grid& grid_;
    uint64_t slices_ = 0;
    std::optional<Clock::time_point> give_up_;
  };

  void on_every_thread(const std::function<void()>& work) const {
    std::vector<std::jthread> others;
    while (others.size() + 1 < threads_) {
      try {
        others.emplace_back(work);
      } catch (const std::system_error&) {
        break;  // The threads that did start share the work.
      }
    }
    work();
  }

  void work_in_turn() noexcept {
    Watch watch(*this);
    uint64_t index = next_++;
    const std::function<bool()> go_on = [&] { return watch.allows(index); };
    std::optional<Block> block;
    try {
      for (; index < blocks_; index = next_++) {
        (block ? *block : block.emplace(launch_)).start(index);
        if (block->run(go_on) != Block::Progress::kEnded) {
          break;
        }
        keep_printed(index, block->take_printed());
      }
    } catch (...) {
      fail(index);
    }
    if (block) {
      keep_printed(index, block->take_printed());
    }
  }

  // Blocks take turns, since they may also wait for each other by flags of their own.
  void work_together() noexcept {
    constexpr int kSlicesPerTurn = 256;
    Watch watch(*this);
    std::unique_lock lock(mutex_);
    while (!runnable_.empty()) {
      const uint64_t index = runnable_.front();
      runnable_.pop_front();
      lock.unlock();
      std::unique_ptr<Block>& block = resident_[index];
      auto progress = Block::Progress::kEnded;
      try {
        if (!block && watch.allows(index)) {
          block = std::make_unique<Block>(launch_);
          block->start(index);
        }
        int slices = 0;
        if (block && watch.allows(index)) {
          progress = block->run([&] { return ++slices < kSlicesPerTurn && watch.allows(index); });
        }
      } catch (...) {
        fail(index);
      }
      if (block) {
        keep_printed(index, block->take_printed());
      }
      if (progress == Block::Progress::kEnded) {
        block.reset();
      }
      lock.lock();
      if (progress == Block::Progress::kPaused) {
        runnable_.push_back(index);
      } else if (progress == Block::Progress::kAtGridBarrier) {
        waiting_.push_back(index);
      }
    }
  }

  // The arrivals of all blocks add up to the barrier's top bit.
  void pass_grid_barrier() {
    if (launch_.grid_workspace[1] << 1 != 0) {
      const auto absent = std::ranges::find_if(resident_, std::logical_not{});
      const uint64_t index = absent - resident_.begin();
      failure_ = std::make_exception_ptr(resident_[waiting_.front()]->grid_deadlock(
          index < blocks_ ? describe_block(launch_.geometry, index) : "another block"));
      failed_ = blocks_;
    } else if (launch_.checks) {
      launch_.checks->shadow.clear();
    }
  }

  // Keeps the text of as many of the lowest blocks as can be handed over.
  void keep_printed(uint64_t index, const std::string& text) {
    if (text.empty()) {
      return;
    }
    const std::lock_guard lock(mutex_);
    std::string& kept = printed_[index];
    const size_t added = std::min(text.size(), kMostPrintedBytes - kept.size());
    kept.append(text, 0, added);
    printed_bytes_ += added;
    while (printed_bytes_ - printed_.rbegin()->second.size() >= kMostPrintedBytes) {
      printed_bytes_ -= printed_.rbegin()->second.size();
      printed_.erase(std::prev(printed_.end()));
    }
  }

  void fail(uint64_t index) {
    const std::lock_guard lock(mutex_);
    if (index < failed_) {
      failed_ = index;
      failure_ = std::current_exception();
    }
  }

  void poll_cancellation() {
    const Clock::time_point now = Clock::now();
    if (now < next_poll_.load(std::memory_order_relaxed)) {
      return;
    }
    next_poll_ = now + Cancellation::kPollInterval;
    try {
      cancellation_.check();
    } catch (const Error&) {
      cancelled_ = true;
      fail(0);
    }
  }

  const LaunchState& launch_;
  uint64_t blocks_;
  uint64_t threads_;
  const Cancellation& cancellation_;
  std::atomic<uint64_t> next_ = 0;
  std::atomic<uint64_t> failed_ = kNone;
  std::atomic<Clock::time_point> next_poll_{Clock::now() + Cancellation::kPollInterval};
  std::mutex mutex_;
  std::exception_ptr failure_;
  std::atomic<bool> cancelled_ = false;
  std::map<uint64_t, std::string> printed_;
  size_t printed_bytes_ = 0;

  // Of a cooperative launch.
  std::vector<std::unique_ptr<Block>> resident_;
  std::deque<uint64_t> runnable_;
  std::vector<uint64_t> waiting_;
};

}  // namespace

void run_grid(const Heap& heap, const Kernel& kernel, const KernelCall& call, unsigned threads,
              const Cancellation& cancellation, std::string& printed, Profile* profile) {
  LaunchState launch(heap, kernel, call);
  std::optional<Tally> tally;
  launch.tally = profile != nullptr ? &tally.emplace(kernel) : nullptr;
  Grid grid(launch, threads, cancellation);
  cancellation.check();
  if (call.geometry.cooperative) {
    grid.run_together();
  } else {
    grid.run_in_turn();
  }
  grid.finish(printed);
  if (tally) {
    tally->add_to(*profile);
  }
}

}  // namespace kiln::emulator
