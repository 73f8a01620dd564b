// Tallies each row of S = X X^T in the epilogue of its tiles. A block takes one segment of a band
// of rows. Bound by the tensor cores for wide features, and by the epilogue for narrow ones.

#include "circle_loss/row_tally.cuh"
#include "common/grid_reduce.cuh"

__global__ void __launch_bounds__(kLaunchedThreads, HOPPER)
    tally_anchors(const char* packed, const RowFacts* facts, uint32_t rows, uint32_t lines,
                  uint32_t segment_tiles, Tally* tallies) {
  BandWalk walk{blockIdx.y * segment_tiles,
                min((blockIdx.y + 1) * segment_tiles, (rows + COLUMNS - 1) / COLUMNS)};
  await_previous_kernel();
  with_ring(packed, facts, rows, lines, walk, [&](RingFor<BandWalk>& ring) {
    Tally tally[2 * kBands];
#pragma unroll
    for (int r = 0; r < 2 * kBands; ++r) {
      tally[r] = Tally::empty();
    }
    tally_rows(
        ring, walk, rows, [&](const BandWalk& at) { return ring.facts_of(at.band, at.tile); },
        tally);
#pragma unroll
    for (int r = 0; r < 2 * kBands; ++r) {
      const Tally whole = warp_reduce<4>(tally[r], merged);
      if (threadIdx.x % 4 == 0 && row_of(r) < rows) {
        tallies[uint64_t{blockIdx.y} * rows + row_of(r)] = whole;
      }
    }
  });
}
