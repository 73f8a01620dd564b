// The one loss over a small float32 batch, in one launch. A block takes a tile of 16 rows that
// reaches the upper triangle of S, and each of its warps some lines of it, straight from the
// caller's features. Bound by latency.
//
// Each similarity has the bits that it would have from packed features, which the backward uses.
//
// Constants: LABEL, VECTOR (the features that one load can take), LINES (of each warp), COLUMNS (of
// a tile).

#include "circle_loss/packed.cuh"
#include "circle_loss/tally.cuh"
#include "common/pack.cuh"

constexpr int kRows = 16;
constexpr int kStrips = COLUMNS / 8;
constexpr int kWarps = 8;
constexpr int kThreads = 32 * kWarps;
constexpr int kOwnPairs = (kRows * COLUMNS + kThreads - 1) / kThreads;  // of a thread, at most

// What a lane has of one row: of each line, four values for each of its two products. The order of
// a product's terms does not matter, so they can be neighbours.
struct Share {
  float values[LINES][2][4] = {};

  __device__ void load(const float* row, uint32_t width) {
#pragma unroll
    for (int i = 0; i < 8 * LINES; i += VECTOR) {
      const uint32_t line = i / 8 * kWarps + threadIdx.x / 32;
      const uint32_t feature = line * kLineValues + i % 8 / 4 * 16 + threadIdx.x % 4 * 4 + i % 4;
      if (feature < width) {
        const auto pack = Pack<float, VECTOR>::load(row + feature);
        memcpy(&values[i / 8][i % 8 / 4][i % 4], &pack, sizeof pack);
      }
    }
  }

  // Of the warp's part of the row.
  __device__ float peak() const {
    float most = 0;
#pragma unroll
    for (int i = 0; i < 8 * LINES; ++i) {
      most = fmaxf(most, fabsf(values[i / 8][i % 8 / 4][i % 4]));
    }
    return highest_in_lanes<4>(most);
  }

  __device__ void split(int line, int pair, float up, uint32_t& high, uint32_t& low) const {
    const float* two = &values[line][pair / 2][pair % 2 * 2];
    split_pair(two[0] * up, two[1] * up, high, low);
  }
};

__device__ Rescaling rescaling_for(const float (&peaks)[kWarps]) {
  float peak = 0;
#pragma unroll
  for (const float one : peaks) {
    peak = fmaxf(peak, one);
  }
  return Rescaling(peak);
}

// In a tile's sums, so that neither storing nor reading them has a bank conflict.
__device__ uint32_t place_of(uint32_t row, uint32_t column) {
  return (column * kRows + row) ^ (column & 6) * 4;
}

__global__ void __launch_bounds__(kThreads)
    small_batch_loss(const float* features, const LABEL* labels, uint32_t rows, uint32_t width,
                     Tally* partials, uint32_t* arrivals, float* loss, double* logsumexp_positive,
                     double* logsumexp_negative) {
  __shared__ __align__(16) float peaks[kRows + COLUMNS][kWarps];  // of its rows, then its columns
  __shared__ float parts[LINES * kWarps][COLUMNS * kRows];

  prefetch_arrivals(arrivals);
  // Each band's tiles begin at the diagonal.
  uint32_t top = 0;
  uint32_t left = blockIdx.x * COLUMNS;
  for (; left >= rows; top += kRows) {
    left += kRows - (rows - top + COLUMNS - 1) / COLUMNS * COLUMNS;
  }
  const uint32_t row = top + threadIdx.x % kRows;
  const auto column_of = [&](int own) { return left + (own * kThreads + threadIdx.x) / kRows; };
  const KEY own_label = KEY(widen(labels[min(row, rows - 1)]));
  KEY other_labels[kOwnPairs];
#pragma unroll
  for (int own = 0; own < kOwnPairs; ++own) {
    other_labels[own] = KEY(widen(labels[min(column_of(own), rows - 1)]));
  }

  const uint32_t group = threadIdx.x % 32 / 4;
  Share shares[2 + kStrips];
#pragma unroll
  for (int i = 0; i < 2 + kStrips; ++i) {
    const uint32_t from = min((i < 2 ? top + 8 * i : left + 8 * (i - 2)) + group, rows - 1);
    shares[i].load(features + uint64_t{from} * width, width);
  }
#pragma unroll
  for (int i = 0; i < 2 + kStrips; ++i) {
    const float peak = shares[i].peak();
    if (threadIdx.x % 4 == 0) {
      peaks[8 * i + group][threadIdx.x / 32] = peak;
    }
  }
  __syncthreads();

  float up[2 + kStrips];
#pragma unroll
  for (int i = 0; i < 2 + kStrips; ++i) {
    up[i] = rescaling_for(peaks[8 * i + group]).up;
  }
#pragma unroll
  for (int line = 0; line < LINES; ++line) {
    uint32_t a[4][4];
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      shares[i % 2].split(line, i / 2, up[i % 2], a[i / 4][i % 4], a[2 + i / 4][i % 4]);
    }
#pragma unroll
    for (int strip = 0; strip < kStrips; ++strip) {
      uint32_t b[2][4];
#pragma unroll
      for (int pair = 0; pair < 4; ++pair) {
        shares[2 + strip].split(line, pair, up[2 + strip], b[0][pair], b[1][pair]);
      }
      float sums[4] = {};
      add_split_product(sums, a, b);
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        parts[line * kWarps + threadIdx.x / 32]
             [place_of(i / 2 * 8 + group, 8 * strip + threadIdx.x % 4 * 2 + i % 2)] = sums[i];
      }
    }
  }
  __syncthreads();

  float levels[kOwnPairs];
  uint32_t positives = 0;
#pragma unroll
  for (int own = 0; own < kOwnPairs; ++own) {
    const uint32_t column = column_of(own);
    const uint32_t in_tile = min(column - left, COLUMNS - 1);
    float product = 0;
#pragma unroll
    for (const auto& part : parts) {
      product += part[place_of(row - top, in_tile)];
    }
    const bool positive = own_label == other_labels[own];
    const float similarity =
        product * rescaling_for(peaks[kRows + in_tile]).down * rescaling_for(peaks[row - top]).down;
    const float level = Pair(similarity, positive).level - (row == column ? kHalved : 0);
    const bool counted = row <= column && column < min(rows, left + COLUMNS) && counts(row, column);
    levels[own] = counted ? level : -infinity();
    positives |= uint32_t{positive} << own;
  }
  Tally tally = Tally::empty();
  tally.add(levels, positives);
  if (grid_reduce<kThreads>(tally, Tally::empty(), merged, partials, arrivals)) {
    *loss = loss_of_triangle(tally, *logsumexp_positive, *logsumexp_negative);
  }
}
