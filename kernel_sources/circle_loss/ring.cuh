// Brings the lines of a block's tiles to shared memory through a ring of STAGES stages. It runs on
// across tiles: the next tile loads while this one's pairs are worked on.
#pragma once

#include "circle_loss/tiles.cuh"

constexpr int kLaunchedThreads = kThreads;

// For each tile it brings every line of the rows and the columns, and then kExtra lines of the
// columns alone, from `first_extra`.
template <int kExtra, class Walk = BandWalk>
class Ring {
 public:
  __device__ Ring(const char* packed, const RowFacts* facts, uint32_t rows, uint32_t lines,
                  Walk walk, uint32_t first_extra = 0)
      : packed_(packed),
        facts_(facts),
        rows_(rows),
        lines_(lines),
        walk_(walk),
        first_extra_(first_extra),
        rows_stay_(kExtra == 0 && STAGES % lines == 0) {
#pragma unroll 1
    for (int slot = 0; slot < STAGES - 1; ++slot) {
      request(slot);
    }
  }

  // All threads must call this. The stage is valid until the next call.
  __device__ Stage next() {
    wait_for_copies<STAGES - 2>();
    __syncthreads();
    request(slot_ == 0 ? STAGES - 1 : slot_ - 1);
    const Stage ready = stage(slot_);
    slot_ = slot_ == STAGES - 1 ? 0 : slot_ + 1;
    return ready;
  }

  __device__ TileFacts facts_of(uint32_t band, uint32_t tile) const {
    return {facts_ + band * kBlockRows, facts_ + tile * COLUMNS};
  }

  // In its place, unless PADDED.
  template <class Labels>
  __device__ Labels facts_from(const Labels& labels) const {
    return labels;
  }

  __device__ void multiply(Tile& tile) {
#pragma unroll 1
    for (uint32_t line = 0; line < lines_; ++line) {
      add_line(tile, next());
    }
  }

 private:
  static __device__ Stage stage(uint32_t slot) {
    extern __shared__ __align__(128) char ring[];
    const uint32_t start =
        uint32_t(__cvta_generic_to_shared(ring)) + slot * (kBlockRows + COLUMNS) * kLineBytes;
    return {{start}, {start + kBlockRows * kLineBytes}};
  }

  template <int kRows>
  __device__ void copy(Lines to, uint32_t first_row, uint32_t line) const {
    constexpr int kRowsAtOnce = kThreads / 8;
    const uint32_t row = threadIdx.x / 8;
    const uint32_t piece = threadIdx.x % 8;
    const char* from =
        packed_ + (uint64_t{first_row + row} * lines_ + line) * kLineBytes + 16 * piece;
#pragma unroll
    for (int i = 0; i < kRows / kRowsAtOnce; ++i) {
      // A row that is left out holds anything, and only reaches pairs that do not count.
      if (PADDED || first_row + row + i * kRowsAtOnce < rows_) {
        const int below = i * kRowsAtOnce;  // The permutation repeats every eight rows.
        copy_async(to.piece(row + below % 8, piece) + below / 8 * 8 * kLineBytes, from);
      }
      from += uint64_t{lines_} * (kRowsAtOnce * kLineBytes);
    }
  }

  __device__ void request(uint32_t slot) {
    if (!walk_.done()) {
      const bool extra = kExtra > 0 && step_ >= lines_;
      // If each stage always gets the same line, a band's rows can stay. L2 is what bounds narrow
      // features otherwise.
      if (!extra && !(rows_stay_ && in_band_ >= STAGES)) {
        copy<kBlockRows>(stage(slot).rows, walk_.band * kBlockRows, step_);
      }
      ++in_band_;
      copy<COLUMNS>(stage(slot).columns, walk_.tile * COLUMNS,
                    extra ? min(first_extra_ + step_ - lines_, lines_ - 1) : step_);
      if (++step_ == lines_ + kExtra) {
        step_ = 0;
        const uint32_t band = walk_.band;
        walk_.advance();
        in_band_ = walk_.band == band ? in_band_ : 0;
      }
    }
    commit_copies();
  }

  const char* packed_;
  const RowFacts* facts_;
  uint32_t rows_;
  uint32_t lines_;
  Walk walk_;
  uint32_t first_extra_;
  bool rows_stay_;
  uint32_t in_band_ = 0;  // requests since the band changed
  uint32_t step_ = 0;
  uint32_t slot_ = 0;
};

template <class Walk>
using RingFor = Ring<0, Walk>;

// Calls `consume(ring, begin())`, where `begin` gives the walk, once the previous kernel has ended.
template <class Begin, class Consume>
__device__ void with_ring(const char* packed, const RowFacts* facts, uint32_t rows, uint32_t lines,
                          Begin begin, Consume consume) {
  auto walk = begin();
  await_previous_kernel();
  RingFor<decltype(walk)> ring(packed, facts, rows, lines, walk);
  consume(ring, walk);
}
