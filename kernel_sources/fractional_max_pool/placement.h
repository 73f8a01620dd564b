// Places the windows of a fractional pool: chooses random_u, and proves that no window is empty.
#pragma once

#include "kernel_sources/fractional_max_pool/pooling.h"

namespace kiln {

struct Placement {
  double random_u = 0;           // unused by convention=torch
  DType real = DType::kFloat32;  // what the edges are computed in
  RawBytes spacings;             // a Spacing of that type for each of the three axes
  Extents longest{1, 1, 1};      // no window is longer
};

// The attribute if the call has one, and otherwise the request's.
uint64_t seed_of(const Call& call);

// Takes time in proportion to an output extent if rounding could change a window's length.
Placement place_windows(const Call& call, const Pooling& pooling);

}  // namespace kiln
