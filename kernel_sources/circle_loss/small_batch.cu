// The one loss over a small float32 batch, in one launch. A block takes a tile of 16 x 16 that
// reaches the upper triangle of S, and each of its warps some lines of it, straight from the
// caller's features. Bound by latency.
//
// Each similarity has the bits that it would have from packed features, which the backward uses.
//
// Constants: LABEL, VECTOR (the features that one load can take), LINES (of each warp).

#include "circle_loss/packed.cuh"
#include "circle_loss/pairs.cuh"
#include "common/grid_reduce.cuh"
#include "common/pack.cuh"

constexpr int kSide = 16;
constexpr int kWarps = kSide * kSide / 32;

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
    most = fmaxf(most, __shfl_xor_sync(~0u, most, 1));
    return fmaxf(most, __shfl_xor_sync(~0u, most, 2));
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

__global__ void __launch_bounds__(32 * kWarps)
    small_batch_loss(const float* features, const LABEL* labels, uint32_t rows, uint32_t width,
                     Tally* partials, uint32_t* arrivals, float* loss, double* logsumexp_positive,
                     double* logsumexp_negative) {
  __shared__ __align__(16) float peaks[2 * kSide][kWarps];  // of the tile's rows, then its columns
  __shared__ float parts[LINES * kWarps][kSide][kSide];

  uint32_t top = 0;
  uint32_t left = blockIdx.x * kSide;
  for (const uint32_t padded = (rows + kSide - 1) / kSide * kSide; left >= padded;) {
    top += kSide;
    left -= padded - top;
  }
  const uint32_t row = top + threadIdx.x / kSide;
  const uint32_t column = left + threadIdx.x % kSide;
  const KEY own_label = KEY(widen(labels[min(row, rows - 1)]));
  const KEY other_label = KEY(widen(labels[min(column, rows - 1)]));

  const uint32_t group = threadIdx.x % 32 / 4;
  Share shares[4];
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const uint32_t from = min((i < 2 ? top : left) + i % 2 * 8 + group, rows - 1);
    shares[i].load(features + uint64_t{from} * width, width);
  }
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const float peak = shares[i].peak();
    if (threadIdx.x % 4 == 0) {
      peaks[8 * i + group][threadIdx.x / 32] = peak;
    }
  }
  __syncthreads();

  float up[4];
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    up[i] = rescaling_for(peaks[8 * i + group]).up;
  }
#pragma unroll
  for (int line = 0; line < LINES; ++line) {
    uint32_t a[4][4];
    uint32_t b[2][2][4];
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const int pair = i / 2;
      const int half = i % 2;
      shares[half].split(line, pair, up[half], a[i / 4][i % 4], a[2 + i / 4][i % 4]);
      shares[2 + half].split(line, pair, up[2 + half], b[half][0][pair], b[half][1][pair]);
    }
#pragma unroll
    for (int strip = 0; strip < 2; ++strip) {
      float sums[4] = {};
      add_split_product(sums, a, b[strip]);
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        parts[line * kWarps + threadIdx.x / 32][i / 2 * 8 + group]
             [8 * strip + threadIdx.x % 4 * 2 + i % 2] = sums[i];
      }
    }
  }
  __syncthreads();

  float product = 0;
#pragma unroll
  for (const auto& part : parts) {
    product += part[row - top][column - left];
  }
  const bool positive = own_label == other_label;
  const float similarity = product * rescaling_for(peaks[kSide + column - left]).down *
                           rescaling_for(peaks[row - top]).down;
  const float level[1] = {Pair(similarity, positive).level - (row == column ? kHalved : 0)};
  Tally tally = Tally::empty();
  if (row <= column && column < rows && counts(row, column)) {
    tally.add(level, positive);
  }
  if (grid_reduce<32 * kWarps>(tally, Tally::empty(), merged, partials, arrivals)) {
    *loss = loss_of_triangle(tally, *logsumexp_positive, *logsumexp_negative);
  }
}
