// The gradient of a given similarity matrix. A warp takes one segment of one row, BATCH elements a
// lane at a time. Bound by reading the matrix and writing its gradient.
//
// Constants: INPUT, LABEL, BLOCK, BATCH.

#include "circle_loss/pairs.cuh"

__global__ void __launch_bounds__(BLOCK)
    grad_similarities(const INPUT* __restrict__ similarities, const LABEL* __restrict__ labels,
                      uint32_t rows, uint32_t segment_columns,
                      const Normaliser* __restrict__ normalisers, const Real* __restrict__ factor,
                      INPUT* __restrict__ gradient) {
  const uint32_t row = blockIdx.x * (BLOCK / 32) + threadIdx.x / 32;
  if (row >= rows) {
    return;
  }
  const auto label = widen(labels[row]);
  const Normaliser normaliser = normalisers[kPairs == Pairs::kPerAnchor ? row : 0];
  const Real scale = *factor;
  const uint64_t line = uint64_t{row} * rows;
  const uint32_t end = min(rows, (blockIdx.y + 1) * segment_columns);
  for (uint32_t first = blockIdx.y * segment_columns + threadIdx.x % 32; first < end;
       first += 32 * BATCH) {
    Real slopes[BATCH];
#pragma unroll
    for (int i = 0; i < BATCH; ++i) {
      const uint32_t inside = min(first + 32 * i, end - 1);
      const bool positive = widen(labels[inside]) == label;
      const Pair pair(convert<Real>(similarities[line + inside]), positive);
      slopes[i] =
          (positive ? -scale : scale) * pair.weight * normaliser.share(pair.level, positive);
    }
#pragma unroll
    for (int i = 0; i < BATCH; ++i) {
      if (const uint32_t column = first + 32 * i; column < end) {
        gradient[line + column] = convert<INPUT>(counts(row, column) ? slopes[i] : 0);
      }
    }
  }
}
