// Computes a block's tiles of S with wgmma, from slabs that the copy engine brings. A stage is a
// slab of the columns and one of the rows. Where a band's rows all fit
// beside the stages, they stay for as long as the band does. A tile's first stage also brings its
// facts, since a load would queue behind all those copies.
//
// Constants: SHARED_SLABS.
#pragma once

#include "circle_loss/hopper/pipeline.cuh"

constexpr int kLaunchedThreads = kThreads + 128;

constexpr uint32_t kFactBytes = kSlabRows * sizeof(RowFacts);
constexpr uint32_t kFactSlotsInSlab = 4;
static_assert(2 * kFactSlotsInSlab * kFactBytes <= kSlabBytes && STAGES <= 6);

class SlabRing {
 public:
  __device__ explicit SlabRing(uint32_t lines) : lines_(lines) {
    // The feeder is at most STAGES lines ahead of the tile whose facts are in use.
    fact_slabs_ = lines > 1 ? 1 : 2;
    const uint32_t whole_rows = (STAGES + lines - 1) / lines * lines;
    rows_stay_ = whole_rows <= SHARED_SLABS - fact_slabs_ - STAGES;
    row_slabs_ = rows_stay_ ? whole_rows : STAGES;
  }

  template <class Walk, class Consume>
  __device__ void run(const char* packed, const RowFacts* facts, const Walk& walk,
                      Consume consume) {
    pipeline_.run([&] { feed(packed, facts, walk); }, consume);
  }

  // Once before each tile. They are valid until the next call.
  __device__ TileFacts facts_of(uint32_t /*band*/, uint32_t /*tile*/) {
    pipeline_.await();
    const auto* facts = shared_pointer<RowFacts>(next_facts());
    return {facts, facts + kSlabRows};
  }

  // Calls `meanwhile(steps started, steps)` after starting each.
  template <class Meanwhile>
  __device__ void multiply(Tile& tile, Meanwhile meanwhile) {
    __builtin_assume(lines_ > 0);
    if constexpr (kSplit) {
      memset(tile, 0, sizeof tile);
      Operands parts[2] = {};
#pragma unroll 1
      for (uint32_t line = 0; line < lines_; ++line) {
        const uint32_t half = line % 2;
        if (half == 0) {
          parts[0] = acquire();
          parts[1] = acquire();
        }
        pin(part_);
        begin_products();
        start_split_product<2>([&](int step, int of_a, int of_b, bool add) {
          const uint32_t along = 64 * half + 32 * step;
          start_product<Float16>(part_, parts[of_a].a + along, parts[of_b].b + along, add);
        });
        commit_products();
        meanwhile(line + 1, lines_);
        finish_products(part_);
        if (half == 1) {
          pipeline_.release(parts[0].stage);
          pipeline_.release(parts[1].stage);
        }
#pragma unroll
        for (int i = 0; i < 4 * kStrips; ++i) {
          tile[0][i / 4][i % 4] += part_[i / 4][i % 4];
        }
      }
    } else {
      multiply_stages(
          tile[0], pipeline_, lines_, false, [&] { return acquire(); },
          [&](const Operands& operands, int step, bool add) {
            start_product<Half>(tile[0], operands.a + 32 * step, operands.b + 32 * step, add);
          },
          meanwhile);
    }
  }

 private:
  // There are no fewer of these than stages, so one is free when its stage is.
  __device__ uint32_t next_row_slab() {
    const uint32_t slab = shared_slab(STAGES + row_slab_);
    row_slab_ = row_slab_ + 1 == row_slabs_ ? 0 : row_slab_ + 1;
    return slab;
  }

  __device__ uint32_t next_facts() {
    fact_slot_ = (fact_slot_ + 1) & (kFactSlotsInSlab * fact_slabs_ - 1);
    return shared_slab(SHARED_SLABS - fact_slabs_) + 2 * kFactBytes * fact_slot_;
  }

  __device__ Operands acquire() {
    const uint32_t stage = pipeline_.acquire();
    return {stage, SharedMatrix::swizzled(next_row_slab() + warpgroup() * (kSlabBytes / 2)),
            SharedMatrix::swizzled(shared_slab(stage))};
  }

  template <class Walk>
  __device__ void feed(const char* packed, const RowFacts* facts, Walk walk) {
    uint32_t in_band = 0;  // stages since the band changed
    while (!walk.done()) {
      const uint32_t band = walk.band;
#pragma unroll 1
      for (uint32_t line = 0; line < lines_; ++line, ++in_band) {
        const bool rows_are_there = rows_stay_ && in_band >= row_slabs_;
        const auto claim = pipeline_.claim((rows_are_there ? kSlabBytes : 2 * kSlabBytes) +
                                           (line == 0 ? 2 * kFactBytes : 0));
        if (line == 0) {
          const uint32_t to = next_facts();
          copy_in_bulk(to, facts + band * kSlabRows, kFactBytes, claim.full);
          copy_in_bulk(to + kFactBytes, facts + walk.tile * kSlabRows, kFactBytes, claim.full);
        }
        const uint32_t rows = next_row_slab();
        if (!rows_are_there) {
          copy_in_bulk(rows, packed + slab_offset(band, line, lines_), kSlabBytes, claim.full);
        }
        copy_in_bulk(shared_slab(claim.stage), packed + slab_offset(walk.tile, line, lines_),
                     kSlabBytes, claim.full);
      }
      walk.advance();
      in_band = walk.band == band ? in_band : 0;
    }
  }

  Pipeline pipeline_;
  WarpgroupSums part_;
  uint32_t lines_;
  bool rows_stay_;
  uint32_t row_slabs_;
  uint32_t fact_slabs_;
  uint32_t row_slab_ = 0;
  uint32_t fact_slot_ = 0;
};

template <class Walk>
using RingFor = SlabRing;

// Calls `consume(ring)` in the block's first kThreads threads. The others end with this call.
template <class Walk, class Consume>
__device__ void with_ring(const char* packed, const RowFacts* facts, uint32_t /*rows*/,
                          uint32_t lines, const Walk& walk, Consume consume) {
  SlabRing ring(lines);
  ring.run(packed, facts, walk, [&] { consume(ring); });
}
