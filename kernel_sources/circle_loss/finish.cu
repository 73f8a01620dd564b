// Merges each row's tallies, one thread a row, and turns them into the loss. Bound by latency.
//
// Constants: OUTPUT, BLOCK.

#include "circle_loss/tally.cuh"

struct Mean {
  double sum;
  double count;
};

// `tallies` is [segments][rows]. `partials` has a Tally's room for each block.
__global__ void __launch_bounds__(BLOCK)
    finish_loss(const Tally* __restrict__ tallies, uint32_t segments, uint32_t rows, void* partials,
                uint32_t* arrivals, OUTPUT* loss, double* logsumexp_positive,
                double* logsumexp_negative) {
  const uint32_t row = blockIdx.x * BLOCK + threadIdx.x;
  Tally tally = Tally::empty();
  if (row < rows) {
#pragma unroll 8
    for (uint32_t segment = 0; segment < segments; ++segment) {
      tally = merged(tally, tallies[uint64_t{segment} * rows + row]);
    }
  }
  const auto store_and_get_z = [&](uint32_t at) {
    return store_logsumexps(tally, 1, logsumexp_positive[at], logsumexp_negative[at]);
  };

  if constexpr (kPairs == Pairs::kPerAnchor) {
    Mean mean{0, 0};
    if (row < rows) {
      const double z = store_and_get_z(row);
      mean = {loss_at(z), z == -infinity() ? 0.0 : 1.0};
    }
    const auto add = [](Mean a, Mean b) { return Mean{a.sum + b.sum, a.count + b.count}; };
    if (grid_reduce<BLOCK>(mean, Mean{0, 0}, add, static_cast<Mean*>(partials), arrivals)) {
      *loss = convert<OUTPUT>(mean.sum / fmax(mean.count, 1.0));
    }
  } else if (grid_reduce<BLOCK>(tally, Tally::empty(), merged, static_cast<Tally*>(partials),
                                arrivals)) {
    *loss = convert<OUTPUT>(loss_at(store_and_get_z(0)));
  }
}
