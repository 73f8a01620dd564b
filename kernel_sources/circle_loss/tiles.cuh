// Computes tiles of S = X X^T from packed features, without S ever leaving registers.
//
// A tile is a band of kBlockRows rows by COLUMNS columns. Each warp has WARP_ROWS of the rows and
// all of the columns, so a row's statistics stay within four lanes.
//
// A team of WARPS warps computes a tile, and a block's TEAMS teams take its tiles in turn.
//
// Constants: TEAMS, WARPS, WARP_ROWS, COLUMNS, STAGES, PADDED (whether whole tiles of rows can be
// read).
#pragma once

#include "circle_loss/packed.cuh"
#include "circle_loss/pairs.cuh"

constexpr int kThreads = 32 * WARPS;  // in a team
constexpr int kBlockRows = WARPS * WARP_ROWS;
constexpr int kBands = WARP_ROWS / 16;  // of 16 rows, in a warp
constexpr int kStrips = COLUMNS / 8;    // of 8 columns, in a tile

template <class T>
struct HalfOf {
  using Type = Float16;
};
template <>
struct HalfOf<BFloat16> {
  using Type = BFloat16;
};
using Half = HalfOf<INPUT>::Type;

// A lane's part of a tile, as tensor_core.cuh lays it out.
using Tile = Real[kBands][kStrips][4];

// The same in a whole warp, and the compiler knows it. The whole warp must call this.
__device__ inline uint32_t team() {
  return TEAMS > 1 ? __shfl_sync(~0u, threadIdx.x / kThreads, 0) : 0;
}

// A lane has 2 * kBands rows; `own` counts them.
__device__ inline uint32_t row_of(int own, uint32_t band = blockIdx.x) {
  return band * kBlockRows + threadIdx.x / 32 % WARPS * WARP_ROWS + 8 * own + threadIdx.x % 32 / 4;
}

// It has 2 * kStrips columns of each tile.
__device__ inline uint32_t column_of(uint32_t tile, int own) {
  return tile * COLUMNS + threadIdx.x % 4 * 2 + own / 2 * 8 + own % 2;
}

__device__ inline Real& element(Tile& tile, int own_row, int own_column) {
  return tile[own_row / 2][own_column / 2][own_row % 2 * 2 + own_column % 2];
}

__device__ inline Real similarity(Real product, const RowFacts& row, const RowFacts& column) {
  return kSplit ? product * column.scale * row.scale : product;
}

// Whether a tile touches the diagonal or the padding, or lies below the diagonal when that matters.
__device__ inline bool is_irregular(uint32_t tile, uint32_t rows, bool upper_only,
                                    uint32_t band = blockIdx.x) {
  const uint32_t first_row = band * kBlockRows;
  return (tile + 1) * COLUMNS > rows || (tile * COLUMNS < first_row + kBlockRows &&
                                         (upper_only || (tile + 1) * COLUMNS > first_row));
}

// Those of a tile's rows and columns, each counted from its first.
struct TileFacts {
  const RowFacts* rows;
  const RowFacts* columns;

  __device__ RowFacts row(int i) const { return rows[i]; }
  __device__ RowFacts column(int i) const { return columns[i]; }
};

// Some tiles of the block's own band.
struct BandWalk {
  uint32_t tile;
  uint32_t end;
  uint32_t band = blockIdx.x;

  __device__ bool done() const { return tile >= end; }
  __device__ void advance() { ++tile; }
};

// One line of each of some rows, in shared memory. The 16-byte pieces of a line are permuted by its
// row, so that the same piece of eight rows falls in eight different groups of banks.
struct Lines {
  uint32_t start;

  __device__ uint32_t piece(uint32_t row, uint32_t index) const {
    return start + row * kLineBytes + (index ^ row % 8) * 16;
  }
  __device__ double double_at(uint32_t row, uint32_t index) const {
    return load_shared_double(piece(row, index / 2) + index % 2 * 8);
  }
};

struct Stage {
  Lines rows;
  Lines columns;
};

__device__ inline void add_line(float (&tile)[kBands][kStrips][4], const Stage& stage) {
  const uint32_t lane = threadIdx.x % 32;
  uint32_t a[kBands][4][4];
#pragma unroll
  for (int i = 0; i < 4 * kBands; ++i) {
    load_matrices(a[i / 4][i % 4], stage.rows.piece(threadIdx.x / 32 * WARP_ROWS + lane % 16,
                                                    i % 4 * 2 + lane / 16) +
                                       i / 4 * 16 * kLineBytes);
  }
#pragma unroll
  for (int strip = 0; strip < kStrips; ++strip) {
    uint32_t b[2][4];
    load_matrices(b[0], stage.columns.piece(lane % 8, lane / 8) + 8 * strip * kLineBytes);
    load_matrices(b[1], stage.columns.piece(lane % 8, 4 + lane / 8) + 8 * strip * kLineBytes);
#pragma unroll
    for (int band = 0; band < kBands; ++band) {
      if constexpr (kSplit) {
        add_split_product(tile[band][strip], a[band], b);
      } else {
#pragma unroll
        for (int k = 0; k < 4; ++k) {
          multiply_add<Half>(tile[band][strip], a[band][k], b[k / 2][k % 2 * 2],
                             b[k / 2][k % 2 * 2 + 1]);
        }
      }
    }
  }
}

__device__ inline void add_line(double (&tile)[kBands][kStrips][4], const Stage& stage) {
  const uint32_t group = threadIdx.x % 32 / 4;
#pragma unroll 1
  for (uint32_t k = threadIdx.x % 4; k < kLineValues; k += 4) {
#pragma unroll
    for (int band = 0; band < kBands; ++band) {
      const uint32_t row = threadIdx.x / 32 * WARP_ROWS + 16 * band + group;
      const double upper = stage.rows.double_at(row, k);
      const double lower = stage.rows.double_at(row + 8, k);
#pragma unroll
      for (int strip = 0; strip < kStrips; ++strip) {
        multiply_add(tile[band][strip], upper, lower,
                     stage.columns.double_at(8 * strip + group, k));
      }
    }
  }
}
