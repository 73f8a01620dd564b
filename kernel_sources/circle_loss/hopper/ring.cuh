// Computes a block's tiles of S with wgmma, from slabs that the copy engine brings. A stage has 64
// features of the columns and of the rows. Where a band's rows all fit beside the stages, they stay
// for as long as the band does. A tile's first stage also brings its facts, since a load would
// queue behind all those copies. Unless PADDED, the slabs are boxes of the caller's halves, and the
// teams make the facts themselves.
//
// Constants: SHARED_SLABS.
#pragma once

#include "circle_loss/hopper/by_tags.cuh"
#include "circle_loss/hopper/pipeline.cuh"

constexpr uint32_t kStageLines = kSplit ? 2 : 1;
constexpr uint32_t kStageBytes = kStageLines * kSlabBytes;  // of the columns, and of the rows
constexpr uint32_t kFactBytes = kSlabRows * sizeof(RowFacts);
constexpr uint32_t kFactSlotsInSlab = 4;
static_assert(2 * kFactSlotsInSlab * kFactBytes <= kSlabBytes && STAGES * kStageLines <= 6);

// What the feeder and the teams all count, to know where the next rows and facts are.
class Places {
 public:
  __device__ explicit Places(uint32_t lines) : steps_(lines / kStageLines) {
    // The feeder is at most STAGES stages ahead of the tile whose facts are in use.
    fact_slabs_ = lines > 1 ? 1 : 2;
    uint32_t whole_rows = steps_;
#pragma unroll 1
    while (whole_rows < STAGES) {
      whole_rows += steps_;
    }
    rows_stay_ = (STAGES + whole_rows) * kStageLines + fact_slabs_ <= SHARED_SLABS;
    row_slots_ = rows_stay_ ? whole_rows : STAGES;
  }

  // The stages of a tile.
  __device__ uint32_t steps() const { return steps_; }

  // Whether the rows' slot still has what the band's stage number `step` needs.
  __device__ bool has_rows(uint32_t step) const { return rows_stay_ && step >= row_slots_; }

  // There are no fewer slots than stages, so one is free when its stage is.
  __device__ uint32_t next_rows() {
    const uint32_t slot = row_slot_;
    row_slot_ = slot + 1 == row_slots_ ? 0 : slot + 1;
    return STAGES + slot;
  }

  __device__ uint32_t next_facts() {
    fact_slot_ = (fact_slot_ + 1) & (kFactSlotsInSlab * fact_slabs_ - 1);
    return shared_slab(SHARED_SLABS - fact_slabs_) + 2 * kFactBytes * fact_slot_;
  }

  __device__ void skip_tile() {
    row_slot_ += rows_stay_ ? steps_ : steps_ % STAGES;
    row_slot_ -= row_slot_ >= row_slots_ ? row_slots_ : 0;
    next_facts();
  }

 private:
  uint32_t steps_;
  uint32_t row_slots_;
  bool rows_stay_;
  uint32_t fact_slabs_;
  uint32_t row_slot_ = 0;
  uint32_t fact_slot_ = 0;
};

__device__ inline void copy_stage(uint32_t to, const char* packed, uint32_t band, uint32_t line,
                                  uint32_t lines, Barrier done) {
  copy_in_bulk(to, packed + slab_offset(band, line, lines), kStageBytes, done);
}

__device__ inline void copy_stage(uint32_t to, const TensorMap* features, uint32_t band,
                                  uint32_t line, uint32_t /*lines*/, Barrier done) {
  copy_box(to, features, band * kSlabRows, line * kLineValues, done);
}

template <class Features, class Walk>
__device__ void feed_tiles(Pipeline& pipeline, const Features* features, const RowFacts* facts,
                           uint32_t lines, Walk walk) {
  Places places(lines);
  uint32_t in_band = 0;  // stages since the band changed
  await_previous_kernel();
  while (!walk.done()) {
    const uint32_t band = walk.band;
#pragma unroll 1
    for (uint32_t line = 0; line < lines; line += kStageLines, ++in_band) {
      const bool has_rows = places.has_rows(in_band);
      const bool brings_facts = PADDED && line == 0;
      const auto claim =
          pipeline.claim((has_rows ? 1 : 2) * kStageBytes + (brings_facts ? 2 * kFactBytes : 0));
      const auto copy = [&](uint32_t slot, uint32_t from) {
        copy_stage(shared_slab(slot * kStageLines), features, from, line, lines, claim.full);
      };
      copy(claim.stage, walk.tile);
      if (const uint32_t slot = places.next_rows(); !has_rows) {
        copy(slot, band);
      }
      if (brings_facts) {
        const uint32_t to = places.next_facts();
        copy_in_bulk(to, facts + band * kSlabRows, kFactBytes, claim.full);
        copy_in_bulk(to + kFactBytes, facts + walk.tile * kSlabRows, kFactBytes, claim.full);
      }
    }
    walk.advance();
    in_band = walk.band == band ? in_band : 0;
  }
}

// A team's end of the pipeline.
class SlabRing {
 public:
  __device__ SlabRing(Pipeline& pipeline, uint32_t lines) : pipeline_(pipeline), places_(lines) {}

  // Passes over the other team's tile.
  __device__ void skip() {
    pipeline_.skip(places_.steps());
    places_.skip_tile();
  }

  // Once before each of the team's tiles. With two teams they are valid until its products have
  // ended, and otherwise until the next call.
  __device__ TileFacts facts_of(uint32_t /*band*/, uint32_t /*tile*/) {
    if constexpr (TEAMS > 1) {
      turns_.take();
    }
    pipeline_.await();
    const auto* facts = shared_pointer<RowFacts>(places_.next_facts());
    return {facts, facts + kSlabRows};
  }

  // In its place, unless PADDED. The team makes them while it waits for its turn.
  template <class Labels>
  __device__ TileFacts facts_from(const Labels& labels) {
    auto* facts = static_cast<RowFacts*>(__cvta_shared_to_generic(places_.next_facts()));
    make_facts(labels, facts, facts + kSlabRows);
    meet_in_team();
    turns_.take();
    return {facts, facts + kSlabRows};
  }

  // Calls `meanwhile` once, while products are in flight.
  template <class Meanwhile>
  __device__ void multiply(Tile& tile, Meanwhile meanwhile) {
    static_assert(TEAMS == (kSplit ? 1 : 2));
    __builtin_assume(places_.steps() > 0);
    if constexpr (kSplit) {
      multiply_split(tile[0], meanwhile);
    } else {
      const uint32_t last = start_halves(tile[0]);
      turns_.pass();
      meanwhile();
      finish_products(tile[0]);
      pipeline_.release(last);
    }
  }

 private:
  struct Operands {
    uint32_t stage;
    SharedMatrix a;
    SharedMatrix b;
  };

  __device__ Operands acquire() {
    const uint32_t stage = pipeline_.acquire();
    return {stage, rows_.after(places_.next_rows(), kStageBytes),
            columns_.after(stage, kStageBytes)};
  }

  // Gives the last stage, whose products are still in flight.
  __device__ uint32_t start_halves(WarpgroupSums& sums) {
    uint32_t former = 0;
#pragma unroll 1
    for (uint32_t i = 0; i < places_.steps(); ++i) {
      const Operands operands = acquire();
      begin_products();
#pragma unroll
      for (int step = 0; step < 4; ++step) {
        start_product<Half>(sums, operands.a + 32 * step, operands.b + 32 * step,
                            i > 0 || step > 0);
      }
      commit_products();
      wait_for_products<1>();
      if (i > 0) {
        pipeline_.release(former);
      }
      former = operands.stage;
    }
    return former;
  }

  // Every 32 features have sums of their own, which then join the total with rounding.
  template <class Meanwhile>
  __device__ void multiply_split(WarpgroupSums& total, Meanwhile meanwhile) {
    const auto add = [&](WarpgroupSums& part) {
      pin(part);
#pragma unroll
      for (int i = 0; i < 4 * kStrips; ++i) {
        total[i / 4][i % 4] += part[i / 4][i % 4];
      }
    };
    memset(total, 0, sizeof total);
#pragma unroll 1
    for (uint32_t i = 0; i < places_.steps(); ++i) {
      const Operands operands = acquire();
      WarpgroupSums parts[2];
      turns_.take();
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        begin_products();
        start_split_product<2>([&](int step, int of_a, int of_b, bool adding) {
          const uint32_t along = 64 * half + 32 * step;
          start_product<Float16>(parts[half], operands.a + (of_a * kSlabBytes + along),
                                 operands.b + (of_b * kSlabBytes + along), adding);
        });
        commit_products();
      }
      turns_.pass();
      if (i == 0) {
        meanwhile();
      }
      wait_for_products<1>();
      add(parts[0]);
      wait_for_products<0>();
      pipeline_.release(operands.stage);
      add(parts[1]);
    }
  }

  static __device__ SharedMatrix matrix_at(uint32_t offset) {
    const SharedMatrix matrix = SharedMatrix::swizzled(shared_slab(0) + offset);
    return {uniform(matrix.place), matrix.layout};
  }

  Pipeline& pipeline_;
  Places places_;
  Turns turns_;
  SharedMatrix rows_ = matrix_at(threadIdx.x / 128 % 2 * (kSlabBytes / 2));
  SharedMatrix columns_ = matrix_at(0);
};

template <class Walk>
using RingFor = SlabRing;

// Calls `consume(ring, begin())` in the block's teams, where `begin` gives the walk. Its other
// threads end with this call. It reads nothing before the previous kernel has ended.
template <class Features, class Begin, class Consume>
__device__ void with_ring(const Features* features, const RowFacts* facts, uint32_t /*rows*/,
                          uint32_t lines, Begin begin, Consume consume) {
  using Walk = decltype(begin());
  Pipeline pipeline;
  pipeline.run(
      begin, [&](const Walk& walk) { feed_tiles(pipeline, features, facts, lines, walk); },
      [&](const Walk& walk) {
        SlabRing ring(pipeline, lines);
        consume(ring, walk);
      });
}
