// Tallies a given similarity matrix. A warp takes one segment of one row, BATCH elements a lane at
// a time. Bound by reading the matrix.
//
// Constants: INPUT, LABEL, BLOCK, BATCH.

#include "circle_loss/tally.cuh"

// Left to aim for more blocks, the compiler saves registers by waiting for some loads before
// others.
__global__ void __launch_bounds__(BLOCK, BLOCK <= 128 ? 8 : 4)
    tally_similarities(const INPUT* __restrict__ similarities, const LABEL* __restrict__ labels,
                       uint32_t rows, uint32_t segment_columns, Tally* tallies) {
  const uint32_t row = blockIdx.x * (BLOCK / 32) + threadIdx.x / 32;
  if (row >= rows) {
    return;
  }
  const auto label = widen(labels[row]);
  const INPUT* line = similarities + uint64_t{row} * rows;
  const uint32_t end = min(rows, (blockIdx.y + 1) * segment_columns);
  Tally tally = Tally::empty();
  for (uint32_t first = blockIdx.y * segment_columns; first < end; first += 32 * BATCH) {
    if (kPairs == Pairs::kUpper && first + 32 * BATCH <= row) {
      continue;
    }
    Real levels[BATCH];
    uint32_t positives = 0;
#pragma unroll
    for (int i = 0; i < BATCH; ++i) {
      const uint32_t column = first + 32 * i + threadIdx.x % 32;
      const uint32_t inside = min(column, end - 1);  // Loads without a branch all go out at once.
      const bool positive = widen(labels[inside]) == label;
      const Pair pair(convert<Real>(line[inside]), positive);
      levels[i] = column < end && counts(row, column) ? pair.level : -infinity();
      positives |= uint32_t{positive} << i;
    }
    tally.add(levels, positives);
  }
  tally = warp_reduce(tally, merged);
  if (threadIdx.x % 32 == 0) {
    tallies[uint64_t{blockIdx.y} * rows + row] = tally;
  }
}
