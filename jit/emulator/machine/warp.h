// Thirty-two threads: their registers, and the order in which they run when they diverge.
#pragma once

#include <array>
#include <bit>
#include <cstring>
#include <optional>
#include <type_traits>
#include <vector>

#include "jit/emulator/checks/undefined.h"
#include "jit/emulator/machine/async_copies.h"
#include "jit/emulator/machine/block_memory.h"
#include "jit/emulator/machine/call_stacks.h"
#include "jit/emulator/machine/kernel.h"
#include "jit/emulator/profile/tally.h"

namespace kiln::emulator {

// How a lane holds a T: small integers and predicates are extended to 32 bits.
template <class T>
using Cell = std::conditional_t<(sizeof(T) < 4), uint32_t, T>;

// What a warp brings to a barrier of its block.
struct Arrival {
  const Op* op = nullptr;
  uint32_t thread = 0;
  uint32_t barrier = 0;
  uint32_t expected_threads = 0;  // 0 for all
  uint32_t true_votes = 0;
  uint32_t false_votes = 0;

  // Other barriers are meant to be reached from several places.
  bool is_for_block() const { return barrier == 0 && expected_threads == 0; }
};

class Warp {
 public:
  Warp(const Kernel& kernel, BlockMemory& memory, const Geometry& geometry, uint32_t first_thread,
       std::string& printed, Checks* checks, Tally* tally);
  Warp(const Warp&) = delete;
  Warp& operator=(const Warp&) = delete;

  // For the block.

  void start(Dim3 block);
  bool runnable() const { return !ready_.empty(); }
  bool finished() const { return alive_ == 0; }
  // Runs for one time slice at most. Has a value once every live lane has reached a barrier.
  std::optional<Arrival> run();
  void leave_barrier(uint32_t true_votes, uint32_t false_votes);
  bool waits_for_lanes() const { return at_sync_ != 0; }
  Fault deadlock() const;
  // It will run no more.
  void halt();

  // For instructions.

  std::byte* row(Row row) { return reinterpret_cast<std::byte*>(registers_.data()) + row; }

  template <class T>
  T get(Row from, uint32_t lane) {
    Cell<T> cell;
    std::memcpy(&cell, row(from) + lane * sizeof(cell), sizeof(cell));
    return static_cast<T>(cell);
  }

  template <class T>
  void set(Row to, uint32_t lane, T value) {
    const auto cell = static_cast<Cell<T>>(value);  // NOLINT(bugprone-signed-char-misuse)
    std::memcpy(row(to) + lane * sizeof(cell), &cell, sizeof(cell));
  }

  LaneMask alive() const { return alive_; }
  LaneMask where_true(Row predicate);

  // Where the memory operand of `op` points, for each of `lanes`. Throws a Fault.
  // The alignment is `bytes` unless it is given.
  LanePointers locate(const Op& op, LaneMask lanes, uint32_t bytes, Access access,
                      uint32_t alignment = 0);

  // The warp may be spinning until another thread writes, so its time slice should be short.
  void note_polling() { polling_ = true; }

  ThreadPosition position(uint32_t lane) const { return {geometry_, block_, first_thread_ + lane}; }
  uint32_t index() const { return first_thread_ / kLanes; }
  const Kernel& kernel() const { return kernel_; }
  Checks* checks() { return checks_; }  // null unless the kernel is checked
  UndefinedRows& undefined() { return undefined_; }
  CallStacks& call_stacks() { return call_stacks_; }
  std::string& printed() { return printed_; }  // by the whole block
  BlockMemory& memory() { return memory_; }
  AsyncCopies& async_copies() { return async_copies_; }

  Fault fault(const Op& op, LaneMask lanes, const std::string& what) const {
    return {op, first_thread_ + std::countr_zero(lanes), what};
  }

 private:
  struct Group {
    uint32_t pc = 0;
    LaneMask lanes = 0;
  };
  struct alignas(64) CacheLine {
    std::array<std::byte, 64> bytes;
  };

  template <class T>
  void broadcast(Row to, T value);
  void make_ready(Group group);
  void run_group(Group group);
  bool members_present(const Op& op, LaneMask lanes);
  bool check_members(const Op& op, LaneMask lanes);
  LaneMask where_equal(Row row, uint32_t value);
  void note_meeting(LaneMask lanes);
  void park(Group group);
  void resume(LaneMask lanes);
  void release_synced();
  Arrival arrival();

  const Kernel& kernel_;
  BlockMemory& memory_;
  const Geometry& geometry_;
  uint32_t first_thread_;
  std::string& printed_;
  Checks* checks_;
  Tally* tally_;
  Dim3 block_;
  std::vector<CacheLine> registers_;
  AsyncCopies async_copies_;
  CallStacks call_stacks_;
  UndefinedRows undefined_{*this};

  LaneMask alive_ = 0;
  std::vector<Group> ready_;      // by falling pc
  std::vector<Group> set_aside_;  // spinners, while the others have a turn
  LaneMask at_sync_ = 0;
  LaneMask at_barrier_ = 0;
  std::array<uint32_t, kLanes> parked_pc_{};
  int budget_ = 0;
  bool polling_ = false;
};

}  // namespace kiln::emulator
