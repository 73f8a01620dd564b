// Multiplies a band's slopes in a panel by a block's features.
//
// With PAIRED, the two blocks of a cluster read the same slopes. Where those must be made ready,
// each block takes one half of every tile along k, for the features of both, which halves that
// work.
//
// Constants: PAIRED.
#pragma once

#include "circle_loss/hopper/pipeline.cuh"
#include "circle_loss/hopper/reading_walk.cuh"
#include "circle_loss/slopes.cuh"

constexpr uint32_t kSpan = PAIRED && !kReadyMade ? 2 : 1;  // of the features, in 128s
using Totals = WarpgroupSums[kSpan];

// A step is 64 along k: a quadrant for each warpgroup, and half a slab for each 64 features and
// part. With bfloat16 that is one stage. Otherwise each 128 features have a stage, after one for
// the slopes, which also brings the features' scales.
constexpr uint32_t kStageSlabs = 2;
constexpr uint32_t kStageBytes = kStageSlabs * kSlabBytes;
constexpr uint32_t kHalfSlab = kSlabBytes / 2;
constexpr uint32_t kParts = kSplit ? 2 : 1;
constexpr uint32_t kFactBytes = 64 * sizeof(RowFacts);
static_assert(STAGES * kStageSlabs < SHARED_SLABS);

__device__ inline uint32_t stage_at(uint32_t stage) { return shared_slab(kStageSlabs * stage); }

class PanelProduct {
 public:
  __device__ PanelProduct(Pipeline& pipeline, const ReadingWalk& walk)
      : pipeline_(pipeline), walk_(walk) {}

  __device__ void feed(const char* packed, const RowFacts* facts, uint32_t lines,
                       const char* slopes) {
    for (; !walk_.done(); walk_.advance()) {
      const uint32_t band = walk_.other_band();
#pragma unroll 1
      for (uint32_t half = blockIdx.x % kSpan; half < 2; half += kSpan) {
        auto claim = pipeline_.claim(kStageBytes + (kSplit ? kFactBytes : 0));
#pragma unroll
        for (uint32_t j = 0; j < 2; ++j) {
          const uint64_t from = walk_.mirrored() ? quadrant_offset(walk_.place(), half, j)
                                                 : quadrant_offset(walk_.place(), j, half);
          copy_in_bulk(stage_at(claim.stage) + j * kQuadrantBytes, slopes + from, kQuadrantBytes,
                       claim.full);
        }
        if constexpr (kSplit) {
          copy_in_bulk(facts_at(claim.stage), facts + band * kSlabRows + 64 * half, kFactBytes,
                       claim.full);
        }
#pragma unroll 1
        for (uint32_t j = 0; j < kSpan; ++j) {
          if constexpr (!kReadyMade) {
            claim = pipeline_.claim(kParts * kSlabBytes);
          }
          const uint32_t to = stage_at(claim.stage) + kReadyMade * kSlabBytes;
#pragma unroll
          for (uint32_t i = 0; i < 2 * kParts; ++i) {
            // Features past the last are never stored, so any will do.
            const uint32_t line =
                min((2 * (blockIdx.x ^ j) + i % 2) * kParts, lines - kParts) + i / 2;
            copy_in_bulk(to + i * kHalfSlab,
                         packed + slab_offset(band, line, lines) + half * kHalfSlab, kHalfSlab,
                         claim.full);
          }
        }
      }
    }
  }

  // The block's own features come first.
  __device__ void add_to(Totals& totals) {
    if constexpr (kReadyMade) {
      add_ready_made(totals[0]);
    } else {
      add_rescaled(totals);
    }
  }

 private:
  // The bytes to the next 16 along k, in a tile and in a mirror image.
  static constexpr uint32_t kStepOfA[2] = {2 * kBlockBytes, 16 * kBlockBytes};
  static constexpr uint32_t kStepOfB = 16 * kLineBytes;

  static __device__ uint32_t facts_at(uint32_t stage) {
    return stage_at(STAGES) + stage * kFactBytes;
  }

  __device__ void add_ready_made(WarpgroupSums& total) {
    const uint32_t quadrant = stage_at(0) + warpgroup() * kQuadrantBytes;
    uint32_t former = STAGES;
    pin(total);
#pragma unroll 1
    for (; !walk_.done(); walk_.advance()) {
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        const uint32_t stage = pipeline_.acquire();
        if (walk_.mirrored()) {
          start_ready_made<1>(total, quadrant, stage);
        } else {
          start_ready_made<0>(total, quadrant, stage);
        }
        wait_for_products<1>();
        if (former != STAGES) {
          pipeline_.release(former);
        }
        former = stage;
      }
    }
    finish_products(total);
    pipeline_.release(former);
  }

  template <int kMirror>
  static __device__ void start_ready_made(WarpgroupSums& total, uint32_t quadrant, uint32_t stage) {
    constexpr uint32_t kStep = kStepOfA[kMirror];
    constexpr uint32_t kAcrossK = kStepOfA[!kMirror] / 2;
    const auto a = SharedMatrix::blocked(quadrant, kStep / 2, kAcrossK).after(stage, kStageBytes);
    const auto b = SharedMatrix::swizzled(shared_slab(1), kHalfSlab).after(stage, kStageBytes);
    begin_products();
#pragma unroll
    for (int step = 0; step < 4; ++step) {
      start_product<Half, kMirror, 1>(total, a + step * kStep, b + step * kStepOfB, true);
    }
    commit_products();
  }

  __device__ void add_rescaled(Totals& totals) {
    const Turns turns;
#pragma unroll 1
    for (; !walk_.done(); walk_.advance()) {
#pragma unroll 1
      for (uint32_t half = 0; half < 2; half += kSpan) {
        float slopes[8][4];
        const uint32_t stage = pipeline_.acquire();
        if (walk_.mirrored()) {
          read_slopes<true>(slopes, stage);
        } else {
          read_slopes<false>(slopes, stage);
        }
        add_rescaled_product(totals, slopes, stage, turns);
      }
    }
  }

  // A lane's part of its warpgroup's quadrant. Those of split features take in their scales.
  template <bool kMirror>
  static __device__ void read_slopes(float (&slopes)[8][4], uint32_t stage) {
    const uint32_t quadrant = stage_at(stage) + threadIdx.x / 128 * kQuadrantBytes;
    const uint32_t row = threadIdx.x % 32 / 4;
    const uint32_t column = column_of(0, 0);
#pragma unroll
    for (int i = 0; i < 16; ++i) {
      const uint32_t strip = i / 2;
      const uint32_t rows = threadIdx.x / 32 % 4 * 2 + i % 2;
      const uint32_t block =
          quadrant + (kMirror ? 8 * strip + rows : 8 * rows + strip) * kBlockBytes;
      const float2 two = kMirror
                             ? float2{*shared_pointer<float>(block + slope_offset(column, row)),
                                      *shared_pointer<float>(block + slope_offset(column + 1, row))}
                             : *shared_pointer<float2>(block + slope_offset(row, column));
      const RowFacts* facts = shared_pointer<RowFacts>(facts_at(stage)) + 8 * strip + column;
      slopes[strip][i % 2 * 2] = kSplit ? two.x * facts[0].scale : two.x;
      slopes[strip][i % 2 * 2 + 1] = kSplit ? two.y * facts[1].scale : two.y;
    }
  }

  // `read` is the stage that the slopes came from.
  __device__ void add_rescaled_product(Totals& totals, const float (&slopes)[8][4], uint32_t read,
                                       const Turns& turns) {
    const Rescaling rescalings[2] = {rescaling_of_row(slopes, 0), rescaling_of_row(slopes, 1)};
    __syncwarp();
    pipeline_.release(read);
    uint32_t a[2][4][4];  // by part and step
#pragma unroll
    for (int i = 0; i < 16; ++i) {
      const float* two = &slopes[i / 2][i % 2 * 2];
      const float up = rescalings[i % 2].up;
      split_pair(two[0] * up, two[1] * up, a[0][i / 4][i % 4], a[1][i / 4][i % 4]);
    }
#pragma unroll
    for (int i = 0; i < 16 * kParts; ++i) {
      asm volatile("" : "+r"(a[i / 16][i / 4 % 4][i % 4]));  // It is made before the turn begins.
    }
#pragma unroll
    for (uint32_t j = 0; j < kSpan; ++j) {
      WarpgroupSums part;
      const uint32_t stage = pipeline_.acquire();
      const auto b = SharedMatrix::swizzled(stage_at(0), kHalfSlab).after(stage, kStageBytes);
      const auto start = [&](int step, int of_a, int of_b, bool add) {
        start_product<Float16, 1>(part, a[of_a][step], b + (of_b * kSlabBytes + step * kStepOfB),
                                  add);
      };
      if (j == 0) {
        turns.take();
      }
      begin_products();
      if constexpr (kSplit) {
        start_split_product<4>(start);
      } else {
#pragma unroll
        for (int step = 0; step < 4; ++step) {
          start(step, 0, 0, step > 0);
        }
      }
      commit_products();
      if (j + 1 == kSpan) {
        turns.pass();
      }
      finish_products(part);
      pipeline_.release(stage);
#pragma unroll
      for (int i = 0; i < 4 * kStrips; ++i) {
        totals[j][i / 4][i % 4] += part[i / 4][i % 4] * rescalings[i % 4 / 2].down;
      }
      pin(totals[j]);
    }
  }

  Pipeline& pipeline_;
  ReadingWalk walk_;
};
