// Adds a panel's share of dX = (G + G^T) X. A block owns a band of rows and 128 of their features,
// and sums are added in one order, so every run gives the same bits. Bound by the tensor cores, and
// with few features by memory.
//
// Constants: VECTOR (the neighbouring features that one store can take: 1, 2 or 4).

#include "circle_loss/hopper/panel_product.cuh"
#include "common/pack.cuh"
#include "hardware/cluster.cuh"

// Sums go through memory as each thread's strips. Those of earlier panels take the last two stages.
using Strip = Pack<float, 4>;
constexpr int kStripsInStage = kStrips / 2;
constexpr uint32_t kCarriedBytes = kThreads * kStripsInStage * sizeof(Strip);

// Adds half of a thread's strips.
__device__ void add_strips(WarpgroupSums& total, int half, uint32_t address) {
#pragma unroll
  for (int strip = 0; strip < kStripsInStage; ++strip) {
    const Strip sums = shared_pointer<Strip>(address)[strip * kThreads + threadIdx.x];
#pragma unroll
    for (int j = 0; j < 4; ++j) {
      total[half * kStripsInStage + strip][j] += sums.items[j];
    }
  }
}

// Gives the other block of the pair what was summed for its features, and adds what it gives.
__device__ void trade(WarpgroupSums& own, const WarpgroupSums& others) {
  __shared__ uint64_t barrier;
  const Barrier received{uint32_t(__cvta_generic_to_shared(&barrier))};
  if (threadIdx.x == 0) {
    received.init(1);
    received.arrive_expecting(2 * kCarriedBytes);
    publish_barriers();
  }
  // Until both are done with their stages.
  __syncthreads();
  meet_in_cluster();
  const uint32_t other = blockIdx.x % 2 ^ 1;
  const uint32_t to = in_block(other, stage_at(0) + threadIdx.x * sizeof(Strip));
#pragma unroll
  for (int strip = 0; strip < kStrips; ++strip) {
    send(to + strip * kThreads * sizeof(Strip), others[strip], {in_block(other, received.address)});
  }
  received.wait(0);
  add_strips(own, 0, stage_at(0));
  add_strips(own, 1, stage_at(0) + kCarriedBytes);
}

__device__ void store_gradient(const WarpgroupSums& total, float scale, uint32_t rows,
                               uint32_t width, INPUT* output) {
#pragma unroll
  for (int r = 0; r < 2; ++r) {
    const uint32_t row = row_of(r, blockIdx.y);
    const auto store = [&](const Pack<INPUT, VECTOR>& pack, uint32_t feature) {
      if (row < rows && feature < width) {
        pack.store(output + uint64_t{row} * width + feature);
      }
    };
#pragma unroll
    for (int c = 0; c < 2 * kStrips; c += VECTOR) {
      Pack<INPUT, VECTOR> pack;
#pragma unroll
      for (int i = 0; i < VECTOR; ++i) {
        pack.items[i] = convert<INPUT>(scale * total[(c + i) / 2][2 * r + (c + i) % 2]);
      }
#if VECTOR == 4
      // Two lanes trade a pair each, so that a store fills more of a line.
      const bool odd = threadIdx.x % 2 != 0;
      constexpr int kWords = sizeof pack / 8;  // in a pair
      uint32_t pairs[2][kWords];
      memcpy(pairs, &pack, sizeof pack);
#pragma unroll
      for (int i = 0; i < kWords; ++i) {
        const uint32_t traded = __shfl_xor_sync(~0u, odd ? pairs[0][i] : pairs[1][i], 1);
        pairs[0][i] = odd ? traded : pairs[0][i];
        pairs[1][i] = odd ? pairs[1][i] : traded;
      }
      memcpy(&pack, pairs, sizeof pack);
      store(pack, column_of(blockIdx.x, c) + (odd ? 6 : 0));
#else
      store(pack, column_of(blockIdx.x, c));
#endif
    }
  }
}

// `carried` takes the sums from one panel to the next. The last panel alone has an `output`.
__global__ void
#if PAIRED
__cluster_dims__(2, 1, 1)
#endif
    __launch_bounds__(kLaunchedThreads, 1)
        add_gradient(const char* packed, const RowFacts* facts, uint32_t rows, uint32_t lines,
                     uint32_t width, const Panel panel, const char* slopes, const float* factor,
                     Strip* carried, INPUT* output) {
  let_next_kernel_start();
  Pipeline pipeline;
  carried += (uint64_t{blockIdx.y} * gridDim.x + blockIdx.x) * (kStrips * kThreads);
  const auto feed = [&](const ReadingWalk& walk) {
    await_previous_kernel();
    PanelProduct(pipeline, walk).feed(packed, facts, lines, slopes);
    for (int half = 0; panel.first.number > 0 && half < 2; ++half) {
      const auto claim = pipeline.claim(kCarriedBytes);
      copy_in_bulk(stage_at(claim.stage), carried + half * kStripsInStage * kThreads, kCarriedBytes,
                   claim.full);
    }
  };
  const auto consume = [&](const ReadingWalk& walk) {
    await_previous_kernel();
    // With all pairs G is symmetric, and the tiles hold it once.
    const float scale = *factor * (kPairs == Pairs::kAll ? 2 : 1);
    Totals totals = {};
    PanelProduct(pipeline, walk).add_to(totals);
    WarpgroupSums& total = totals[0];
#pragma unroll
    for (int half = 0; panel.first.number > 0 && half < 2; ++half) {
      add_strips(total, half, stage_at(pipeline.acquire()));
    }
    if constexpr (kSpan == 2) {
      trade(total, totals[kSpan - 1]);
    }
    if (output != nullptr) {
      store_gradient(total, scale, rows, width, output);
      return;
    }
#pragma unroll
    for (int strip = 0; strip < kStrips; ++strip) {
      carried[strip * kThreads + threadIdx.x] = {
          {total[strip][0], total[strip][1], total[strip][2], total[strip][3]}};
    }
  };
  pipeline.run([&] { return ReadingWalk(panel); }, feed, consume);
}
