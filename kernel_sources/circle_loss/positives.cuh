// Finds which of a lane's pairs in a tile are positive.
#pragma once

#include "circle_loss/tiles.cuh"

// `Facts` is a TileFacts, or like one.
template <class Facts>
class Positives {
 public:
  __device__ explicit Positives(const Facts& facts) : facts_(facts) {
#pragma unroll
    for (int r = 0; r < 2 * kBands; ++r) {
      own[r] = facts.row(row_of(r, 0));
    }
  }

  __device__ void find() {
#pragma unroll
    for (int c = 0; c < 2 * kStrips; ++c) {
      const KEY label = facts_.column(int(column_of(0, 0)) + c / 2 * 8 + c % 2).label;
#pragma unroll
      for (int r = 0; r < 2 * kBands; ++r) {
        if (label == own[r].label) {
          masks[r] += 1u << c;
        }
      }
    }
  }

  RowFacts own[2 * kBands];
  uint32_t masks[2 * kBands] = {};  // of a lane's rows, with a bit for each of its columns

 private:
  Facts facts_;
};

// The columns of a lane's row that are past the end, or whose pairs do not count: those on the
// diagonal if `diagonal`, and those below it if `below`.
__device__ inline uint32_t left_out(uint32_t row, uint32_t tile, uint32_t rows, bool diagonal,
                                    bool below) {
  const auto before = [&](uint32_t column) {
    const int distance = min(max(int(column - column_of(tile, 0)), 0), COLUMNS);
    return uint32_t((uint64_t{1} << (distance / 8 * 2 + min(distance % 8, 2))) - 1);
  };
  return ~before(rows) | (before(row + diagonal) & (below ? ~0u : ~before(row)));
}
