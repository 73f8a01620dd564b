// Tallies each row of S = X X^T in the epilogue of its tiles. A block takes some tiles of a band of
// rows, and each of its teams gives the tallies of one segment. Bound as triangle.cu is.

#include "circle_loss/row_tally.cuh"

__global__ void __launch_bounds__(kLaunchedThreads, HOPPER)
    tally_anchors(const char* packed, const RowFacts* facts, uint32_t rows, uint32_t lines,
                  uint32_t segment_tiles, Tally* tallies) {
  const auto begin = [&] {
    return BandWalk{blockIdx.y * segment_tiles,
                    min((blockIdx.y + 1) * segment_tiles, (rows + COLUMNS - 1) / COLUMNS)};
  };
  with_ring(packed, facts, rows, lines, begin, [&](RingFor<BandWalk>& ring, const BandWalk& walk) {
    Tally tally[2 * kBands];
    tally_rows(
        ring, walk, rows, [&](const BandWalk& at) { return ring.facts_of(at.band, at.tile); },
        tally);
    const uint64_t segment = blockIdx.y * TEAMS + team();
#pragma unroll
    for (int r = 0; r < 2 * kBands; ++r) {
      const Tally whole = warp_reduce<4>(tally[r], merged);
      if (threadIdx.x % 4 == 0 && row_of(r) < rows) {
        tallies[segment * rows + row_of(r)] = whole;
      }
    }
  });
}
