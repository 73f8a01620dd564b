// A panel is some of the tiles of G + G^T, kept in memory between slopes.cu and gradient.cu.
//
// With T bands, tile number d T + i is in band i and d tiles right of the diagonal, wrapping round.
// A panel is a run of numbers, so every band has as many of its tiles, within one. The panels
// end at T (T + 1) / 2, which gives one of each tile and its mirror image.
//
// A tile is four quadrants of 64 x 64 slopes, each in blocks of 8 x 8, row by row. A warp writes a
// block with one store, and it can be read either way round.
#pragma once

#include "circle_loss/tiles.cuh"

// bfloat16 has the range for slopes as they are, so wgmma reads them from shared memory. A float16
// needs a scale for each row, which differs in the mirror image, so those are kept as float32.
constexpr bool kReadyMade = kSame<INPUT, BFloat16>;
constexpr uint32_t kSlopeBytes = kReadyMade ? 2 : 4;
constexpr uint32_t kBlockBytes = 64 * kSlopeBytes;
constexpr uint32_t kQuadrantBytes = 64 * kBlockBytes;

// In a block. The rows of float32 are so ordered that neither way of reading has a bank conflict.
__device__ inline uint32_t slope_offset(uint32_t row, uint32_t column) {
  return ((kReadyMade ? row : row ^ row / 4) * 8 + column) * kSlopeBytes;
}

// A tile's number, and the d and i that make it.
struct Mark {
  uint32_t number;
  uint32_t distance;
  uint32_t band;
};

struct Panel {
  uint32_t bands;
  Mark first;
  Mark end;

  // A band's tiles are from this far right of the diagonal, up to before that far.
  __device__ uint32_t nearest(uint32_t band) const { return first.distance + (band < first.band); }
  __device__ uint32_t beyond(uint32_t band) const { return end.distance + (band < end.band); }

  __device__ uint32_t wrapped(uint32_t band) const { return band >= bands ? band - bands : band; }
  // In the panel. One that is not in it gets size() or more.
  __device__ uint32_t place(uint32_t band, uint32_t distance) const {
    return distance * bands + band - first.number;
  }
  __device__ uint32_t size() const { return end.number - first.number; }

  // The tiles that all the bands before `band` have.
  __device__ uint32_t tiles_before(uint32_t band) const {
    return (end.distance - first.distance) * band + min(band, end.band) - min(band, first.band);
  }
};

__device__ inline uint64_t quadrant_offset(uint32_t place, uint32_t row_half,
                                           uint32_t column_half) {
  return (uint64_t{place} * 4 + 2 * row_half + column_half) * kQuadrantBytes;
}
