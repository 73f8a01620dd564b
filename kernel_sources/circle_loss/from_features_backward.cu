// dX = (G + G^T) X. Each tile of S is computed again, turned into a tile of G + G^T in registers,
// and multiplied by its columns' features there. A block owns a band of rows and SLICE lines of
// their gradient, so nothing is added across blocks and every run gives the same bits. Bound by the
// tensor cores.
//
// Constants: SLICE.

#include "circle_loss/ring.cuh"
#include "circle_loss/slopes.cuh"

constexpr int kLineStrips = kLineValues / 8;

// A lane's part of one line of the gradient.
using GradientLine = Real[kBands][kLineStrips][4];

// The slopes of split features take in their columns' scales.
__device__ void compute_slopes(Tile& tile, Ring<SLICE>& ring, uint32_t index, uint32_t rows,
                               const Normaliser* normalisers) {
  const TileFacts facts = ring.facts_of(blockIdx.x, index);
  RowFacts own[2 * kBands];
  Normaliser own_normalisers[2 * kBands];
#pragma unroll
  for (int r = 0; r < 2 * kBands; ++r) {
    own[r] = facts.row(row_of(r, 0));
    own_normalisers[r] = normaliser_of(normalisers, row_of(r));
  }
  ring.multiply(tile);
#pragma unroll
  for (int c = 0; c < 2 * kStrips; ++c) {
    const RowFacts other = facts.column(column_of(0, c));
#pragma unroll
    for (int r = 0; r < 2 * kBands; ++r) {
      const Real slope =
          slope_of(similarity(element(tile, r, c), own[r], other), own[r].label == other.label,
                   own_normalisers[r], normalisers + index * COLUMNS + column_of(0, c));
      element(tile, r, c) = kSplit ? slope * other.scale : slope;
    }
  }
#pragma unroll
  for (int r = 0; r < 2 * kBands; ++r) {
    if (const uint32_t dropped = without_slopes(r, blockIdx.x, index, rows)) {
#pragma unroll
      for (int c = 0; c < 2 * kStrips; ++c) {
        element(tile, r, c) = has_bit(dropped, c) ? 0 : element(tile, r, c);
      }
    }
  }
}

// A tile of G + G^T as the left operand of a product.
template <class T>
class Slopes;

template <>
class Slopes<float> {
 public:
  __device__ explicit Slopes(float (&tile)[kBands][kStrips][4]) {
#pragma unroll
    for (int r = 0; r < 2 * kBands; ++r) {
      const Rescaling rescaling = rescaling_of_row(tile[r / 2], r % 2);
      down_[r] = rescaling.down;
#pragma unroll
      for (int strip = 0; strip < kStrips; ++strip) {
        const float first = tile[r / 2][strip][r % 2 * 2] * rescaling.up;
        const float second = tile[r / 2][strip][r % 2 * 2 + 1] * rescaling.up;
        auto& group = parts_[r / 2][strip / 4];
        const int k = strip % 4 / 2;
        const int at = strip % 2 * 2 + r % 2;
        if constexpr (kSplit) {
          split_pair(first, second, group[k][at], group[2 + k][at]);
        } else {
          group[k][at] = pack_pair<Half>(first, second);
        }
      }
    }
  }

  __device__ void add_product(float (&gradient)[kBands][kLineStrips][4], Lines features) const {
    const uint32_t lane = threadIdx.x % 32;
#pragma unroll
    for (int strip = 0; strip < kLineStrips; ++strip) {
      float sums[kBands][4] = {};
#pragma unroll
      for (int group = 0; group < COLUMNS / 32; ++group) {
        uint32_t b[2][4];
        load_matrices_transposed(b[0], features.piece(lane, strip) + 32 * group * kLineBytes);
        if constexpr (kSplit) {
          load_matrices_transposed(b[1], features.piece(lane, 4 + strip) + 32 * group * kLineBytes);
        }
#pragma unroll
        for (int band = 0; band < kBands; ++band) {
          if constexpr (kSplit) {
            add_split_product(sums[band], parts_[band][group], b);
          } else {
            multiply_add<Half>(sums[band], parts_[band][group][0], b[0][0], b[0][1]);
            multiply_add<Half>(sums[band], parts_[band][group][1], b[0][2], b[0][3]);
          }
        }
      }
#pragma unroll
      for (int i = 0; i < 4 * kBands; ++i) {
        gradient[i / 4][strip][i % 4] += sums[i / 4][i % 4] * down_[i / 2];
      }
    }
  }

 private:
  uint32_t parts_[kBands][COLUMNS / 32][4][4];  // as add_split_product takes them
  float down_[2 * kBands];
};

template <>
class Slopes<double> {
 public:
  __device__ explicit Slopes(const double (&tile)[kBands][kStrips][4]) : tile_(tile) {}

  // A lane's own columns serve as its k, which is as good an order as any.
  __device__ void add_product(double (&gradient)[kBands][kLineStrips][4], Lines features) const {
#pragma unroll
    for (int c = 0; c < 2 * kStrips; ++c) {
#pragma unroll
      for (int strip = 0; strip < kLineStrips; ++strip) {
        const double b = features.double_at(column_of(0, c), 8 * strip + threadIdx.x % 32 / 4);
#pragma unroll
        for (int band = 0; band < kBands; ++band) {
          multiply_add(gradient[band][strip], tile_[band][c / 2][c % 2],
                       tile_[band][c / 2][2 + c % 2], b);
        }
      }
    }
  }

 private:
  const double (&tile_)[kBands][kStrips][4];
};

__global__ void __launch_bounds__(kThreads)
    grad_features(const char* packed, const RowFacts* facts, uint32_t rows, uint32_t lines,
                  uint32_t width, const Normaliser* normalisers, const Real* factor,
                  INPUT* output) {
  const uint32_t slices = (lines + SLICE - 1) / SLICE;
  const uint32_t tiles = (rows + COLUMNS - 1) / COLUMNS;
  await_previous_kernel();

  for (uint32_t slice = blockIdx.y; slice < slices; slice += gridDim.y) {
    Ring<SLICE> ring(packed, facts, rows, lines, {0, tiles}, slice * SLICE);
    GradientLine gradient[SLICE] = {};
    for (uint32_t index = 0; index < tiles; ++index) {
      Tile tile = {};
      compute_slopes(tile, ring, index, rows, normalisers);
      const Slopes<Real> slopes(tile);
#pragma unroll
      for (int line = 0; line < SLICE; ++line) {
        slopes.add_product(gradient[line], ring.next().columns);
      }
    }

    // With all pairs G is symmetric, and the tile held it once.
    const Real scale = *factor * (kPairs == Pairs::kAll ? 2 : 1);
#pragma unroll
    for (int r = 0; r < 2 * kBands; ++r) {
      INPUT* row = output + uint64_t{row_of(r)} * width;
#pragma unroll
      for (int c = 0; c < 2 * SLICE * kLineStrips; ++c) {
        const uint32_t feature = slice * SLICE * kLineValues + column_of(0, c);
        if (row_of(r) < rows && feature < width) {
          row[feature] = convert<INPUT>(
              scale * gradient[c / 2 / kLineStrips][r / 2][c / 2 % kLineStrips][r % 2 * 2 + c % 2]);
        }
      }
    }
    __syncthreads();  // The next slice starts its ring afresh.
  }
}
