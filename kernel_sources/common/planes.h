// What the ops on channels-first tensors share: axes, per-axis attributes and their checks.
#pragma once

#include <array>

#include "jit/core/program.h"
#include "kernel_sources/common/divisor.h"

namespace kiln {

// Depth, height and width. An op with fewer spatial axes has only the last of them.
constexpr size_t kAxes = 3;
using Extents = std::array<int64_t, kAxes>;

inline int64_t product(const Extents& values) { return values[0] * values[1] * values[2]; }

const char* axis_name(size_t axis);

// A tensor seen as one plane for each sample and channel.
struct Planes {
  size_t rank = 0;  // spatial axes
  Shape leading;    // [N, C] or [C]
  Extents extents{1, 1, 1};

  // Refuses another number of axes, and an empty spatial one.
  static Planes of_input(const Call& call, size_t rank);

  size_t first_axis() const { return kAxes - rank; }
  uint64_t count() const { return element_count(leading); }
  uint64_t cells() const { return product(extents); }
  uint64_t elements() const { return count() * cells(); }
  Shape shape() const;
};

// An attribute that is one number for every axis or one for each. Absent axes get `absent`.
template <class T>
std::array<T, kAxes> per_axis(const Call& call, const std::string& name, size_t rank, T absent);

// The same for integers that must be `least` or more, which absent axes get.
Extents per_axis_from(const Call& call, const std::string& name, size_t rank, int64_t least);

void require_float(const Call& call, const std::string& name);
void require_offsets(const Call& call, const std::string& name);

// Adds the check that each element of `offsets` names a cell of one of `planes`.
StatusRef add_offset_check(Plan& plan, BufferRef offsets, const Planes& planes,
                           std::string_view whose);

// The host's half of Box in planes.cuh.
struct Box {
  std::array<Divisor, kAxes> extents;
  Divisor cells;

  static Box of(const Extents& extents);
};

// RANK, INDEX and BLOCK. `largest` is the greatest count that the kernels index.
Constants plane_constants(const Call& call, size_t rank, uint64_t largest);

// "1, 2, 2", for PER_AXIS in planes.cuh.
std::string per_axis_constant(const Extents& values);

// BLOCK threads a block, and `blocks` of them if a grid can have so many. Kernels loop over the
// rest.
Geometry blocks_of(const Call& call, uint64_t blocks);
// The same for up to `threads`, but no more than the device runs at once.
Geometry one_wave(const Call& call, const DeviceFacts& device, uint64_t threads);

// Launches a kernel of the plan's last specialisation, so that several share one compilation.
void add_kernel_launch(Plan& plan, const std::string& kernel, const Geometry& geometry,
                       std::vector<Argument> arguments);

}  // namespace kiln
