#include "jit/emulator/machine/heap.h"

#include <algorithm>
#include <cstring>

#include "jit/core/error.h"

namespace kiln::emulator {
namespace {

constexpr uint64_t kSegmentBytes = uint64_t{1} << kSegmentShift;
constexpr uint64_t kSegments = uint64_t{1} << (62 - kSegmentShift);

}  // namespace

void fill_with_junk(std::span<std::byte> memory) {
  size_t done = std::min<size_t>(memory.size(), 2);
  for (size_t i = 0; i < done; ++i) {
    memory[i] = i == 0 ? std::byte{0xf5} : std::byte{0xff};
  }
  for (; done < memory.size(); done *= 2) {
    std::memcpy(&memory[done], memory.data(), std::min(done, memory.size() - done));
  }
}

std::shared_ptr<Allocation> Heap::allocate(uint64_t bytes, bool constant) {
  auto allocation = std::make_shared<Allocation>(Allocation{.bytes = bytes, .constant = constant});
  const std::lock_guard lock(mutex_);
  if (bytes <= capacity_ - used_ && bytes < kSegmentBytes / 2 && allocations_.size() < kSegments) {
    allocation->data.reset(static_cast<std::byte*>(std::calloc(std::max<uint64_t>(bytes, 1), 1)));
  }
  if (!allocation->data) {
    throw error(Code::kResourceExhausted, Reason::kOutOfMemory,
                "allocating {} bytes on the emulator: {} of its {} bytes are in use", bytes, used_,
                capacity_);
  }
  // Segments are reused as late as possible, so that a use after release faults.
  do {
    allocation->address = next_;
    next_ = next_ + kSegmentBytes == kFirstAllocation + kSegments * kSegmentBytes
                ? kFirstAllocation
                : next_ + kSegmentBytes;
  } while (!allocations_.try_emplace(allocation->address, allocation).second);
  used_ += bytes;
  return allocation;
}

void Heap::release(uint64_t address) noexcept {
  std::shared_ptr<Allocation> freed_after_unlocking;
  const std::lock_guard lock(mutex_);
  if (const auto found = allocations_.find(address); found != allocations_.end()) {
    used_ -= found->second->bytes;
    freed_after_unlocking = std::move(found->second);
    allocations_.erase(found);
  }
}

std::shared_ptr<Allocation> Heap::find(uint64_t segment) const {
  const std::lock_guard lock(mutex_);
  const auto found = allocations_.find(segment);
  return found == allocations_.end() ? nullptr : found->second;
}

uint64_t Heap::used_bytes() const {
  const std::lock_guard lock(mutex_);
  return used_;
}

}  // namespace kiln::emulator
