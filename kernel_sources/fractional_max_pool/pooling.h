// The geometry of a fractional pool, which the op and its backward twin both check.
#pragma once

#include "kernel_sources/common/planes.h"
#include "kernel_sources/fractional_max_pool/windows.cuh"

namespace kiln {

struct Pooling {
  Planes in;
  Planes out;
  WindowRule rule = WindowRule::kPseudo;
  Extents kernel{1, 1, 1};

  // Checks `input`, `random_samples` and the attributes.
  static Pooling of(const Call& call, size_t rank);

  bool has_kernel() const {
    return rule == WindowRule::kPaddleKernel || rule == WindowRule::kTorch;
  }
  // [N, C, rank], with an N of 1 if the input has no batch axis.
  Shape samples_shape() const;
};

std::vector<AttributeSpec> pooling_attributes();

}  // namespace kiln
