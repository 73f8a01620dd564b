// The order in which a band multiplies a panel's tiles: its own, and the mirror images of other
// bands'. L2 could not feed every block by itself, but requests for the same bytes at the same time
// are merged, so blocks should want the same bytes.
//
// Constants: WHOLE (whether one panel has all the tiles).
#pragma once

#include "circle_loss/hopper/panel.cuh"

#if WHOLE

// All bands take the features in the same order.
class ReadingWalk {
 public:
  __device__ explicit ReadingWalk(const Panel& panel) : panel_(panel) {}

  __device__ bool done() const { return other_band_ == panel_.bands; }
  __device__ bool mirrored() const { return panel_.place(blockIdx.y, ahead()) >= panel_.size(); }
  __device__ uint32_t other_band() const { return other_band_; }
  __device__ uint32_t place() const {
    return mirrored() ? panel_.place(other_band_, panel_.bands - ahead())
                      : panel_.place(blockIdx.y, ahead());
  }
  __device__ void advance() { ++other_band_; }

 private:
  __device__ uint32_t ahead() const {
    return panel_.wrapped(other_band_ + panel_.bands - blockIdx.y);
  }

  Panel panel_;
  uint32_t other_band_ = 0;
};

#else

// By distance, with a band's own tiles and mirror images in turn. Each band starts at another
// distance, which brings its neighbours to the same features. With one block for each band the
// slopes matter more, as they come from memory: all then start at the tiles stored last, and a
// tile's two readers reach it together.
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

#endif
