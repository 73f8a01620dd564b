#include "jit/emulator/machine/async_copies.h"

#include <cstring>

namespace kiln::emulator {
namespace {

// More than shared memory has room for; a loop that never waits must not use up the host's memory.
constexpr size_t kMaxPending = kMaxSharedBytes / 4;

}  // namespace

void AsyncCopies::add(Copy copy) {
  if (pending_.size() == kMaxPending) {
    for (const Copy& old : pending_) {
      std::memcpy(old.to, old.data.data(), old.bytes);
    }
    pending_.clear();
  }
  copy.group = committed_[copy.lane];
  pending_.push_back(copy);
}

void AsyncCopies::commit(LaneMask lanes) {
  for (uint32_t lane = 0; lane < kLanes; ++lane) {
    committed_[lane] += lanes >> lane & 1;
  }
}

void AsyncCopies::wait(LaneMask lanes, uint64_t keep) {
  std::erase_if(pending_, [&](const Copy& copy) {
    const bool due = (lanes >> copy.lane & 1) != 0 && committed_[copy.lane] - copy.group > keep;
    if (due) {
      std::memcpy(copy.to, copy.data.data(), copy.bytes);
    }
    return due;
  });
}

}  // namespace kiln::emulator
