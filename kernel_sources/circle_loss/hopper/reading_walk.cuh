// The order in which a band multiplies a panel's tiles: its own, in turn with the mirror images of
// other bands'.
//
// With one block for each band, memory is the bound. All go by distance, from the tiles stored
// last, so a tile's two readers reach it together and memory gives it once. With more, L2 is the
// bound. Each band then starts at another distance, so that its neighbours want the same features
// at the same time, and their requests are merged.
#pragma once

#include "circle_loss/hopper/panel.cuh"

class ReadingWalk {
 public:
  __device__ explicit ReadingWalk(const Panel& panel)
      : panel_(panel),
        distances_(panel.beyond(0) - panel.first.distance),
        shift_(gridDim.x == 1 ? 0 : blockIdx.y % distances_),
        left_(2 * distances_ + 1) {
    advance();
  }

  __device__ bool done() const { return left_ == 0; }
  __device__ bool mirrored() const { return left_ % 2 != 0; }
  __device__ uint32_t other_band() const {
    return panel_.wrapped(blockIdx.y + (mirrored() ? panel_.bands - distance() : distance()));
  }
  __device__ uint32_t place() const {
    return panel_.place(mirrored() ? other_band() : blockIdx.y, distance());
  }

  __device__ void advance() {
    do {
      --left_;
    } while (!done() && is_missing());
  }

 private:
  __device__ uint32_t distance() const {
    const uint32_t shifted = (left_ - 1) / 2 + (mirrored() ? shift_ : distances_ - shift_);
    return panel_.first.distance + (shifted >= distances_ ? shifted - distances_ : shifted);
  }

  // Only at its first and last distance does a panel lack tiles. The diagonal has no mirror image.
  __device__ bool is_missing() const {
    if (__builtin_expect(distance() != panel_.first.distance && distance() != panel_.end.distance,
                         1)) {
      return false;
    }
    return place() >= panel_.size() || (mirrored() && distance() == 0);
  }

  Panel panel_;
  uint32_t distances_;
  uint32_t shift_;
  uint32_t left_;
};
