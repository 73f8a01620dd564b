// The one loss over all pairs or the upper ones. S = X X^T is symmetric, so only the tiles that
// reach its upper triangle are computed. Each block takes an equal run of them, and the last to
// finish gives the loss. Bound by issue slots: a running wgmma leaves other instructions one in
// four, so each of the epilogue's adds to the time.
//
// Unless PADDED, nothing was packed, and `features` and `facts` are the caller's halves and labels.
//
// Constants: LABEL.

#include "circle_loss/row_tally.cuh"

// Band by band, each from the diagonal to the last column.
struct TriangleWalk {
  uint32_t tiles;  // across S
  uint32_t left;
  uint32_t band = 0;
  uint32_t tile = 0;

  __device__ TriangleWalk(uint32_t rows, uint64_t first, uint32_t count)
      : tiles((rows + COLUMNS - 1) / COLUMNS), left(count) {
    // Near enough, were the diagonal straight.
    const float across = tiles + 0.5f;
    const float square = fmaxf(across * across - 2.0f * kBlockRows / COLUMNS * first, 1);
    const float down = across - square * rsqrtf(square);
    band = min(uint32_t(down * COLUMNS / kBlockRows), (rows - 1) / kBlockRows);
    while (tiles_before(band) > first) {
      --band;
    }
    while (tiles_before(band + 1) <= first) {
      ++band;
    }
    tile = diagonal() + uint32_t(first - tiles_before(band));
  }

  // The diagonal goes kAcross tiles to the right after every kDown bands.
  __device__ uint64_t tiles_before(uint32_t end) const {
    constexpr uint32_t kDown = (COLUMNS + kBlockRows - 1) / kBlockRows;
    constexpr uint32_t kAcross = (kBlockRows + COLUMNS - 1) / COLUMNS;
    const uint32_t stairs = end / kDown;
    return uint64_t{end} * tiles - uint64_t{stairs * kAcross} * (end + end % kDown - kDown) / 2;
  }

  __device__ uint32_t diagonal() const { return band * kBlockRows / COLUMNS; }
  __device__ bool done() const { return left == 0; }

  __device__ void advance() {
    --left;
    if (++tile == tiles) {
      ++band;
      tile = diagonal();
    }
  }
};

// In place of TileFacts.
struct BareLabels {
  const LABEL* labels;
  uint32_t last;
  uint32_t band;
  uint32_t tile;

  __device__ RowFacts row(int i) const { return at(band * kBlockRows + i); }
  __device__ RowFacts column(int i) const { return at(tile * COLUMNS + i); }
  __device__ RowFacts at(uint32_t i) const { return {KEY(widen(labels[min(i, last)])), 1}; }
};

#if HOPPER && !PADDED
#define FEATURES const __grid_constant__ TensorMap
__device__ const TensorMap* start_of(const TensorMap& features) { return &features; }
#else
#define FEATURES const char*
__device__ const char* start_of(const char* features) { return features; }
#endif

// The first `longer` blocks take one tile more than `run`.
__global__ void __launch_bounds__(kLaunchedThreads, HOPPER)
    triangle_loss(FEATURES features, const void* facts, uint32_t rows, uint32_t lines, uint32_t run,
                  uint32_t longer, Tally* partials, uint32_t* arrivals, INPUT* loss,
                  double* logsumexp_positive, double* logsumexp_negative) {
  prefetch_arrivals(arrivals);
  const auto begin = [&] {
    return TriangleWalk(rows, uint64_t{blockIdx.x} * run + min(blockIdx.x, longer),
                        run + (blockIdx.x < longer));
  };
  with_ring(
      start_of(features), static_cast<const RowFacts*>(facts), rows, lines, begin,
      [&](RingFor<TriangleWalk>& ring, const TriangleWalk& walk) {
        Tally tally[1];
        const auto facts_of = [&](const TriangleWalk& at) {
#if PADDED
          return ring.facts_of(at.band, at.tile);
#else
          return ring.facts_from(
              BareLabels{static_cast<const LABEL*>(facts), rows - 1, at.band, at.tile});
#endif
        };
        tally_rows(ring, walk, rows, facts_of, tally);
        if (grid_reduce<TEAMS * kThreads>(tally[0], Tally::empty(), merged, partials, arrivals)) {
          *loss =
              convert<INPUT>(loss_of_triangle(tally[0], *logsumexp_positive, *logsumexp_negative));
        }
      });
}
