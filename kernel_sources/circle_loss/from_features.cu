// Tallies the pairs of S = X X^T in the epilogue of its tiles. A block takes one segment of a band
// of rows. Unless each anchor has a loss of its own, S is symmetric, and only its upper triangle is
// computed. Bound by the tensor cores for wide features, and by the epilogue for narrow ones.

#include "circle_loss/tiles.cuh"
#include "common/grid_reduce.cuh"

constexpr bool kUpperOnly = kPairs != Pairs::kPerAnchor;

// With all pairs, the total is doubled in the end, so the diagonal counts half.
__device__ inline Real adjusted(Real level, uint32_t row, uint32_t column, uint32_t rows) {
  if (kPairs == Pairs::kAll && row == column) {
    return level - Real(kLn2 / GAMMA);
  }
  return column < rows && (kUpperOnly ? row < column : row != column) ? level : -infinity();
}

__global__ void __launch_bounds__(kThreads)
    tally_features(const char* __restrict__ packed, const RowFacts* __restrict__ facts,
                   uint32_t rows, uint32_t lines, uint32_t segment_tiles,
                   Tally* __restrict__ tallies) {
  const uint32_t first_tile =
      max(blockIdx.y * segment_tiles, kUpperOnly ? blockIdx.x * kBlockRows / COLUMNS : 0);
  const uint32_t end_tile = min((blockIdx.y + 1) * segment_tiles, (rows + COLUMNS - 1) / COLUMNS);
  Ring<0> ring(packed, lines, first_tile, end_tile);
  RowFacts own[2 * kBands];
  Tally tally[2 * kBands];
#pragma unroll
  for (int r = 0; r < 2 * kBands; ++r) {
    own[r] = facts[row_of(r)];
    tally[r] = Tally::empty();
  }

  for (uint32_t index = first_tile; index < end_tile; ++index) {
    Tile tile = {};
#pragma unroll 1
    for (uint32_t line = 0; line < lines; ++line) {
      add_line(tile, ring.next());
    }

    Real levels[2 * kBands][2 * kStrips];
    uint32_t positives[2 * kBands] = {};
#pragma unroll
    for (int c = 0; c < 2 * kStrips; ++c) {
      const RowFacts other = facts[column_of(index, c)];
#pragma unroll
      for (int r = 0; r < 2 * kBands; ++r) {
        const bool positive = own[r].label == other.label;
        levels[r][c] = Pair(similarity(element(tile, r, c), own[r], other), positive).level;
        positives[r] |= uint32_t{positive} << c;
      }
    }
    if (is_irregular(index, rows, kUpperOnly)) {
#pragma unroll
      for (int i = 0; i < 4 * kBands * kStrips; ++i) {
        Real& level = levels[i / (2 * kStrips)][i % (2 * kStrips)];
        level =
            adjusted(level, row_of(i / (2 * kStrips)), column_of(index, i % (2 * kStrips)), rows);
      }
    }
#pragma unroll
    for (int r = 0; r < 2 * kBands; ++r) {
      tally[r].add(levels[r], positives[r]);
    }
  }

#pragma unroll
  for (int r = 0; r < 2 * kBands; ++r) {
    const Tally whole = warp_reduce<4>(tally[r], merged);
    if (threadIdx.x % 4 == 0 && row_of(r) < rows) {
      tallies[uint64_t{blockIdx.y} * rows + row_of(r)] = whole;
    }
  }
}
