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

__device__ void store_part(const float (&slopes)[2 * kStrips], int first, int own, uint32_t place,
                           char* panel) {
  const uint32_t warp = threadIdx.x / 32;
  char* row = panel + quadrant_offset(place, warp / 4, 0) + (warp % 4 * 2 + own) * 8 * kBlockBytes +
              slope_offset(threadIdx.x % 32 / 4, column_of(0, 0));
#pragma unroll
  for (int strip = first / 2; strip < (first + kPartColumns) / 2; ++strip) {
    char* to = row + quadrant_offset(0, 0, strip / 8) + strip % 8 * kBlockBytes;
    const float2 two{slopes[2 * strip], slopes[2 * strip + 1]};
    if constexpr (kReadyMade) {
      *reinterpret_cast<uint32_t*>(to) = pack_pair<Half>(two.x, two.y);
    } else {
      *reinterpret_cast<float2*>(to) = two;
    }
  }
}

__global__ void __launch_bounds__(kLaunchedThreads, 1)
    store_slopes(const char* packed, const RowFacts* facts, uint32_t rows, uint32_t lines,
                 const Panel panel, const Normaliser* normalisers, char* stored) {
  // After the first panel, only the stores must wait: the last panel is being read until then.
  if (panel.first.number == 0) {
    await_previous_kernel();
  }
  let_next_kernel_start();
  const PanelWalk walk(panel);
  const Normaliser for_all = normaliser_of(normalisers, 0);
  const auto take = [&](const Row& row, int own, const PanelWalk& at) {
    const Normaliser normaliser = kPerAnchor ? normalisers[row_of(own, at.band)] : for_all;
#pragma unroll
    for (int first = 0; first < 2 * kStrips; first += kPartColumns) {
      float slopes[2 * kStrips];
      const auto compute = [&](uint32_t positives) {
#pragma unroll
        for (int c = first; c < first + kPartColumns; ++c) {
          slopes[c] = slope_of(row.similarities[c], has_bit(positives, c), normaliser,
                               normalisers + at.tile * COLUMNS + column_of(0, c));
        }
      };
      // With many classes most rows of a tile have no positive pair, which saves much of the work.
      if (__any_sync(~0u, (row.positives >> first << (32 - kPartColumns)) != 0)) {
        compute(row.positives);
      } else {
        compute(0);
      }
      clear_left_out(own, at.band, at.tile, rows, [&](int c) { slopes[c] = 0; });
      await_previous_kernel();
      store_part(slopes, first, own, panel.place(at.band, at.distance), stored);
    }
  };
  with_ring(packed, facts, rows, lines, walk, [&](SlabRing& ring) {
    for_each_row(
        ring, walk, [&](const PanelWalk& at) { return ring.facts_of(at.band, at.tile); }, take);
  });
}
