// How a kernel reports a bad element. The Plan's DataCheck says which buffer and what rule.
#pragma once

#include "common/types.cuh"

struct Status {
  // The lowest bad index, inverted, so that a record of zero means that all is well.
  uint64_t inverted_index;

  __device__ void report(uint64_t index) { atomicMax(&inverted_index, ~index); }
};
