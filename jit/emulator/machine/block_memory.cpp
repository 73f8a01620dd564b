#include "jit/emulator/machine/block_memory.h"

#include <fmt/core.h>

namespace kiln::emulator {
namespace {

std::string describe(const Region& region) {
  switch (region.space) {
    case Space::kShared:
      return region.address == kSharedWindow + kDynamicShared
                 ? fmt::format("the {} bytes of dynamic shared memory", region.bytes)
                 : fmt::format("a shared variable of {} bytes", region.bytes);
    case Space::kLocal:
      return fmt::format("the thread's {} bytes of local memory", region.bytes);
    case Space::kParam:
      return fmt::format("the kernel's {} bytes of parameters", region.bytes);
    case Space::kConst:
      return fmt::format("a constant variable of {} bytes", region.bytes);
    default:
      return fmt::format("a global buffer of {} bytes", region.bytes);
  }
}

bool permits(const Region& region, Space through, Access access) {
  const bool read_only = region.space == Space::kConst || region.space == Space::kParam;
  return (through == Space::kGeneric || through == region.space) &&
         (access == Access::kRead || !read_only) &&
         (access != Access::kAtomic || region.space != Space::kLocal);
}

}  // namespace

BlockMemory::BlockMemory(const Heap& heap, const Kernel& kernel, const Geometry& geometry,
                         std::span<std::byte> parameters)
    : heap_(heap),
      kernel_(kernel),
      parameters_(parameters),
      shared_(kernel.shared_bytes + geometry.shared_bytes),
      local_(kernel.local_bytes * geometry.block.count()) {
  fill_with_junk(local_);
}

Region BlockMemory::nearest_shared(uint64_t address) {
  const uint64_t segment = nearest_segment(address - kSharedWindow, kSharedShift);
  const uint64_t variable = (segment - kFirstSharedVariable) >> kSharedShift;
  Extent extent;
  if (segment == kDynamicShared) {
    extent = {kernel_.shared_bytes, static_cast<uint32_t>(shared_.size()) - kernel_.shared_bytes};
  } else if (variable < kernel_.shared_variables.size()) {
    extent = kernel_.shared_variables[variable];
  } else {
    return {};
  }
  return {kSharedWindow + segment, extent.bytes, shared_.data() + extent.offset, Space::kShared};
}

Region BlockMemory::nearest(uint64_t address) {
  const uint64_t segment = nearest_segment(address);
  if (segment == kSharedWindow) {
    return nearest_shared(address);
  }
  if (segment == kLocalWindow) {
    return {segment, kernel_.local_bytes, local_.data(), Space::kLocal, kernel_.local_bytes};
  }
  if (segment == kParamWindow) {
    return {segment, parameters_.size(), parameters_.data(), Space::kParam};
  }
  auto found = seen_.find(segment);
  if (found == seen_.end()) {
    std::shared_ptr<Allocation> live = heap_.find(segment);
    if (!live) {
      return {};
    }
    found = seen_.emplace(segment, std::move(live)).first;
  }
  const Allocation* allocation = found->second.get();
  return {segment, allocation->bytes, allocation->data.get(),
          allocation->constant ? Space::kConst : Space::kGlobal};
}

Space BlockMemory::space_of(uint64_t address) {
  const Space space = nearest(address).space;
  return space == Space::kGeneric ? Space::kGlobal : space;
}

Region BlockMemory::check(const Op& op, uint32_t thread, uint64_t address, uint32_t bytes,
                          uint32_t alignment, Access access) {
  const Region region = nearest(address);
  const Space through = op.address.space;
  const bool inside = region.holds(address, bytes);
  const bool aligned = (address & (alignment - 1)) == 0;
  if (inside && aligned && permits(region, through, access)) {
    return region;
  }
  constexpr std::array kVerbs{"read", "write", "atomic update"};
  const std::string what = fmt::format("{} {} of {} bytes", name_of(through),
                                       kVerbs.at(static_cast<size_t>(access)), bytes);
  if (region.space == Space::kGeneric) {
    throw Fault(
        op, thread,
        fmt::format("out-of-bounds {} at address {:#x}, which is {}", what,
                    through == Space::kShared ? address - kSharedWindow : address,
                    nearest_segment(address) == 0 ? "null or near it" : "in no live allocation"));
  }
  const char* problem = aligned ? "forbidden" : "misaligned";
  throw Fault(op, thread,
              fmt::format("{} {} at offset {} of {}", inside ? problem : "out-of-bounds", what,
                          static_cast<int64_t>(address - region.address), describe(region)));
}

}  // namespace kiln::emulator
