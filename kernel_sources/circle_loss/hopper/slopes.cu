// Computes the tiles of S that a panel has, and stores them as tiles of G + G^T. Each block takes
// an equal run of them, band by band. Bound as triangle.cu is.

#include "circle_loss/hopper/panel.cuh"
#include "circle_loss/rows.cuh"
#include "circle_loss/slopes.cuh"

// Every band has a tile in the panel.
struct PanelWalk {
  Panel panel;
  uint32_t left;
  uint32_t band;
  uint32_t distance;
  uint32_t tile;

  __device__ explicit PanelWalk(const Panel& whole) : panel(whole) {
    const uint32_t run = panel.size() / gridDim.x;
    const uint32_t longer = panel.size() % gridDim.x;
    const uint32_t start = blockIdx.x * run + min(blockIdx.x, longer);
    left = run + (blockIdx.x < longer);
    // Bands differ by a tile at most, so this is near.
    band = min(uint32_t(__fdividef(start, panel.size()) * panel.bands), panel.bands - 1);
    while (panel.tiles_before(band) > start) {
      --band;
    }
    while (panel.tiles_before(band + 1) <= start) {
      ++band;
    }
    distance = panel.nearest(band) + start - panel.tiles_before(band);
    tile = panel.wrapped(band + distance);
  }

  __device__ bool done() const { return left == 0; }

  __device__ void advance() {
    --left;
    if (panel.place(band, ++distance) >= panel.size()) {
      distance = panel.nearest(++band);
    }
    tile = panel.wrapped(band + distance);
  }
};

// Where a lane's row has its slope of column c, from that of its column 0.
__device__ inline uint32_t column_offset(uint32_t c) {
  return c / 16 * kQuadrantBytes + c / 2 % 8 * kBlockBytes + c % 2 * kSlopeBytes;
}

__device__ inline uint64_t row_offset(int own, uint32_t place) {
  const uint32_t warp = threadIdx.x / 32 % WARPS;
  return quadrant_offset(place, warp / 4, 0) + (warp % 4 * 2 + own) * 8 * kBlockBytes +
         slope_offset(threadIdx.x % 32 / 4, column_of(0, 0));
}

__device__ void store_two(float first, float second, char* to) {
  if constexpr (kReadyMade) {
    *reinterpret_cast<uint32_t*>(to) = pack_pair<Half>(first, second);
  } else {
    *reinterpret_cast<float2*>(to) = {first, second};
  }
}

__device__ void store_one(float slope, char* to) {
  if constexpr (kReadyMade) {
    *reinterpret_cast<BFloat16*>(to) = convert<BFloat16>(slope);
  } else {
    *reinterpret_cast<float*>(to) = slope;
  }
}

// `normalisers` are those of the tile's columns.
__device__ void store_slopes_of(const Row& row, uint32_t dropped, const Normaliser& own,
                                const Normaliser* normalisers, char* to) {
  const auto slope_at = [&](int c, float similarity, bool positive) {
    return slope_of(similarity, positive, own, normalisers + column_of(0, c));
  };
  const auto store_all = [&](uint32_t positives, uint32_t zeros) {
    // In parts, as the registers would not hold the normalisers of all the columns.
    constexpr int kPart = 8;
#pragma unroll
    for (int first = 0; first < 2 * kStrips; first += kPart) {
      float slopes[kPart];
#pragma unroll
      for (int c = first; c < first + kPart; ++c) {
        const float slope = slope_at(c, row.similarities[c], has_bit(positives, c));
        slopes[c - first] = has_bit(zeros, c) ? 0 : slope;
      }
#pragma unroll
      for (int i = 0; i < kPart; i += 2) {
        store_two(slopes[i], slopes[i + 1], to + column_offset(first + i));
      }
    }
  };
  // With many classes, it is less work to take all pairs for negative and then put a few right.
  if (__all_sync(~0u, dropped == 0 && are_few(row.positives))) {
    store_all(0, 0);
    for_each_column(row, row.positives, [&](int c, float similarity) {
      store_one(slope_at(c, similarity, true), to + column_offset(c));
    });
  } else {
    store_all(row.positives, dropped);
  }
}

__global__ void __launch_bounds__(kLaunchedThreads, 1)
    store_slopes(const char* packed, const RowFacts* facts, uint32_t rows, uint32_t lines,
                 const Panel panel, const Normaliser* normalisers, char* stored) {
  let_next_kernel_start();
  const auto begin = [&] { return PanelWalk(panel); };
  with_ring(packed, facts, rows, lines, begin, [&](SlabRing& ring, const PanelWalk& walk) {
    await_previous_kernel();
    const Normaliser for_all = normaliser_of(normalisers, 0);
    for_each_row(
        ring, walk, [&](const PanelWalk& at) { return ring.facts_of(at.band, at.tile); },
        [&](const Row& row, int own, const PanelWalk& at) {
          store_slopes_of(row, without_slopes(own, at.band, at.tile, rows),
                          kPerAnchor ? normalisers[row_of(own, at.band)] : for_all,
                          normalisers + at.tile * COLUMNS,
                          stored + row_offset(own, panel.place(at.band, at.distance)));
        });
  });
}
