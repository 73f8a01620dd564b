// Adds a panel's share of dX = (G + G^T) X. A block owns a band of rows and 128 of their features,
// so nothing is added across blocks and every run gives the same bits. Bound by L2 and the tensor
// cores.
//
// Constants: VECTOR (the neighbouring features that one store can take: 1, 2, or 4 halves), PAIRED
// (whether blocks run in clusters of two).

#include "circle_loss/hopper/panel.cuh"
#include "circle_loss/hopper/pipeline.cuh"
#include "circle_loss/slopes.cuh"
#include "common/pack.cuh"

// A step is 64 along k: a quadrant for each warpgroup, and half a slab for each 64 features and
// part. With bfloat16 that is one stage. Otherwise the slopes have a stage of their own, which also
// brings the features' scales.
constexpr uint32_t kStageSlabs = 2;
constexpr uint32_t kStageBytes = kStageSlabs * kSlabBytes;
constexpr uint32_t kHalfSlab = kSlabBytes / 2;
constexpr uint32_t kParts = kSplit ? 2 : 1;
constexpr uint32_t kFactBytes = 64 * sizeof(RowFacts);
// The sums of earlier panels come last, as each thread's strips.
using Strip = Pack<float, 4>;
constexpr uint32_t kCarriedStages = kThreads * kStrips * sizeof(Strip) / kStageBytes;

class PanelProduct {
 public:
  __device__ PanelProduct(const Panel& panel) : panel_(panel) {}

  __device__ void feed(const char* packed, const RowFacts* facts, uint32_t lines,
                       const char* slopes, const char* carried) {
    const auto feed_tile = [&](uint32_t place, uint32_t other_band, bool mirror) {
#pragma unroll 1
      for (uint32_t half = 0; half < 2; ++half) {
        auto claim = pipeline.claim(kStageBytes + (kSplit ? kFactBytes : 0));
#pragma unroll
        for (uint32_t j = 0; j < 2; ++j) {
          copy_in_bulk(stage_at(claim.stage) + j * kQuadrantBytes,
                       slopes + quadrant_offset(place, mirror ? half : j, mirror ? j : half),
                       kQuadrantBytes, claim.full);
        }
        if constexpr (kSplit) {
          copy_in_bulk(facts_at(claim.stage), facts + other_band * kSlabRows + 64 * half,
                       kFactBytes, claim.full);
        }
        if constexpr (!kReadyMade) {
          claim = pipeline.claim(kParts * kSlabBytes);
        }
#pragma unroll
        for (uint32_t i = 0; i < 2 * kParts; ++i) {
          // Features past the last are never stored, so any will do.
          const uint32_t line = min((2 * blockIdx.x + i % 2) * kParts, lines - kParts) + i / 2;
          copy_in_bulk(stage_at(claim.stage) + kReadyMade * kSlabBytes + i * kHalfSlab,
                       packed + slab_offset(other_band, line, lines) + half * kHalfSlab, kHalfSlab,
                       claim.full);
        }
      }
    };
    for (uint32_t d = panel_.nearest(band_); d < panel_.beyond(band_); ++d) {
      feed_tile(panel_.place(band_, d), panel_.wrapped(band_ + d), false);
    }
    for_each_mirrored([&](uint32_t place, uint32_t band) { feed_tile(place, band, true); });
    for (uint32_t i = 0; panel_.first.number > 0 && i < kCarriedStages; ++i) {
      const auto claim = pipeline.claim(kStageBytes);
      copy_in_bulk(stage_at(claim.stage), carried + i * kStageBytes, kStageBytes, claim.full);
    }
  }

  __device__ void add_to(WarpgroupSums& total) {
    const uint32_t own = panel_.beyond(band_) - panel_.nearest(band_);
    uint32_t mirrored = 0;
    for_each_mirrored([&](uint32_t, uint32_t) { ++mirrored; });
    if constexpr (kReadyMade) {
      multiply_ready_made<0>(total, own);
      multiply_ready_made<1>(total, mirrored);
    } else {
      const Turns turns;
      WarpgroupSums part = {};
#pragma unroll 1
      for (uint32_t step = 0; step < 2 * (own + mirrored); ++step) {
        float slopes[8][4];
        const uint32_t stage = pipeline.acquire();
        if (step < 2 * own) {
          read_slopes<false>(slopes, stage);
        } else {
          read_slopes<true>(slopes, stage);
        }
        add_rescaled_product(total, part, slopes, stage, turns);
      }
    }
  }

  __device__ void add_carried(WarpgroupSums& total) {
#pragma unroll
    for (int i = 0; panel_.first.number > 0 && i < kCarriedStages; ++i) {
      const auto* strips = shared_pointer<Strip>(stage_at(pipeline.acquire()));
      constexpr int kInStage = kStrips / kCarriedStages;
#pragma unroll
      for (int strip = 0; strip < kInStage; ++strip) {
        const Strip sums = strips[strip * kThreads + threadIdx.x];
#pragma unroll
        for (int j = 0; j < 4; ++j) {
          total[i * kInStage + strip][j] += sums.items[j];
        }
      }
    }
  }

  Pipeline pipeline;

 private:
  // The bytes to the next 16 along k, in a tile and in a mirror image.
  static constexpr uint32_t kStepOfA[2] = {2 * kBlockBytes, 16 * kBlockBytes};
  static constexpr uint32_t kStepOfB = 16 * kLineBytes;

  static __device__ uint32_t stage_at(uint32_t stage) { return shared_slab(kStageSlabs * stage); }
  static __device__ uint32_t facts_at(uint32_t stage) {
    return stage_at(STAGES) + stage * kFactBytes;
  }

  // The tiles of other bands whose mirror images are in this one.
  template <class Visit>
  __device__ void for_each_mirrored(Visit visit) const {
    for (uint32_t d = max(1u, panel_.first.distance); d < panel_.beyond(0); ++d) {
      const uint32_t band = panel_.wrapped(band_ + panel_.bands - d);
      if (panel_.place(band, d) < panel_.size()) {
        visit(panel_.place(band, d), band);
      }
    }
  }

  template <int kMirror>
  __device__ void multiply_ready_made(WarpgroupSums& sums, uint32_t tiles) {
    constexpr uint32_t kStep = kStepOfA[kMirror];
    constexpr uint32_t kAcrossK = kStepOfA[!kMirror] / 2;
    const auto acquire = [&] {
      const uint32_t stage = pipeline.acquire();
      return Operands{stage,
                      SharedMatrix::blocked(stage_at(stage) + warpgroup() * kQuadrantBytes,
                                            kStep / 2, kAcrossK),
                      SharedMatrix::swizzled(stage_at(stage) + kSlabBytes, kHalfSlab)};
    };
    multiply_stages(
        sums, pipeline, 2 * tiles, true, acquire,
        [&](const Operands& operands, int step, bool adding) {
          start_product<Half, kMirror, 1>(sums, operands.a + step * kStep,
                                          operands.b + step * kStepOfB, adding);
        },
        [](uint32_t, uint32_t) {});
  }

  // A lane's part of its warpgroup's quadrant. Those of split features take in their scales.
  template <bool kMirror>
  static __device__ void read_slopes(float (&slopes)[8][4], uint32_t stage) {
    const uint32_t quadrant = stage_at(stage) + warpgroup() * kQuadrantBytes;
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
  __device__ void add_rescaled_product(WarpgroupSums& total, WarpgroupSums& part,
                                       const float (&slopes)[8][4], uint32_t read,
                                       const Turns& turns) {
    const Rescaling rescalings[2] = {rescaling_of_row(slopes, 0), rescaling_of_row(slopes, 1)};
    __syncwarp();
    pipeline.release(read);
    uint32_t a[2][4][4];  // by part and step
#pragma unroll
    for (int i = 0; i < 16; ++i) {
      const float* two = &slopes[i / 2][i % 2 * 2];
      const float up = rescalings[i % 2].up;
      split_pair(two[0] * up, two[1] * up, a[0][i / 4][i % 4], a[1][i / 4][i % 4]);
    }
    const uint32_t stage = pipeline.acquire();
    const SharedMatrix features = SharedMatrix::swizzled(stage_at(stage), kHalfSlab);
    const auto start = [&](int step, int of_a, int of_b, bool add) {
      start_product<Float16, 1>(part, a[of_a][step],
                                features + (of_b * kSlabBytes + step * kStepOfB), add);
    };
#pragma unroll
    for (int i = 0; i < 16 * kParts; ++i) {
      asm volatile("" : "+r"(a[i / 16][i / 4 % 4][i % 4]));  // It is made before the turn begins.
    }
    turns.take();
    pin(part);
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
    turns.pass();
    finish_products(part);
    pipeline.release(stage);
#pragma unroll
    for (int i = 0; i < 4 * kStrips; ++i) {
      total[i / 4][i % 4] += part[i / 4][i % 4] * rescalings[i % 4 / 2].down;
    }
  }

  Panel panel_;
  uint32_t band_ = blockIdx.y;
};

__device__ void store_gradient(const WarpgroupSums& total, float scale, uint32_t rows,
                               uint32_t width, INPUT* output) {
#pragma unroll
  for (int r = 0; r < 2; ++r) {
    const uint32_t row = row_of(r, blockIdx.y);
    const auto store = [&](const Pack<INPUT, VECTOR>& pack, uint32_t feature) {
      if (row < rows && feature < width) {
        pack.store(output + uint64_t{row} * width + feature);
      }
    };
#pragma unroll
    for (int c = 0; c < 2 * kStrips; c += VECTOR) {
      Pack<INPUT, VECTOR> pack;
#pragma unroll
      for (int i = 0; i < VECTOR; ++i) {
        pack.items[i] = convert<INPUT>(scale * total[(c + i) / 2][2 * r + (c + i) % 2]);
      }
#if VECTOR == 4
      // Two lanes trade a pair each, so that a store fills a sector. Halves of one are slow.
      const bool odd = threadIdx.x % 2 != 0;
      uint32_t pairs[2];
      memcpy(pairs, &pack, sizeof pack);
      const uint32_t traded = __shfl_xor_sync(~0u, odd ? pairs[0] : pairs[1], 1);
      const uint32_t joined[2] = {odd ? traded : pairs[0], odd ? pairs[1] : traded};
      memcpy(&pack, joined, sizeof pack);
      store(pack, column_of(blockIdx.x, c) + (odd ? 6 : 0));
#else
      store(pack, column_of(blockIdx.x, c));
#endif
    }
  }
}

// `carried` takes the sums from one panel to the next. The last panel alone has an `output`.
__global__ void
#if PAIRED
__cluster_dims__(2, 1, 1)
#endif
    __launch_bounds__(kThreads + 128, 1)
        add_gradient(const char* packed, const RowFacts* facts, uint32_t rows, uint32_t lines,
                     uint32_t width, const Panel panel, const char* slopes, const float* factor,
                     Strip* carried, INPUT* output) {
  await_previous_kernel();
  let_next_kernel_start();
  PanelProduct product(panel);
  carried += (uint64_t{blockIdx.y} * gridDim.x + blockIdx.x) * (kStrips * kThreads);
  const auto consume = [&] {
    // With all pairs G is symmetric, and the tiles hold it once.
    const float scale = *factor * (kPairs == Pairs::kAll ? 2 : 1);
    WarpgroupSums total = {};
    product.add_to(total);
    product.add_carried(total);
    if (output != nullptr) {
      store_gradient(total, scale, rows, width, output);
      return;
    }
#pragma unroll
    for (int strip = 0; strip < kStrips; ++strip) {
      carried[strip * kThreads + threadIdx.x] = {
          {total[strip][0], total[strip][1], total[strip][2], total[strip][3]}};
    }
  };
  product.pipeline.run(
      [&] { product.feed(packed, facts, lines, slopes, reinterpret_cast<const char*>(carried)); },
      consume);
}
