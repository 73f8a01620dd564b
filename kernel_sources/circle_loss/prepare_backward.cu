// Prepares the backward pass. The first blocks make the normalisers, one thread a loss: there is
// one loss, or one for each anchor. With PACKING the other blocks pack the features, which saves a
// launch. Bound by latency, or by memory if it packs.
//
// Constants: BLOCK, PACKING, and the types GRAD, POSITIVE and NEGATIVE.

#include "circle_loss/pairs.cuh"
#include "common/grid_reduce.cuh"
#include "hardware/early_launch.cuh"
#if PACKING
#include "circle_loss/packing.cuh"
#endif

__device__ double softplus(double z) { return (z > 0 ? z : 0) + log1p(exp(-fabs(z))); }

__device__ void split_logit(double logit, Real& level, Real& remainder) {
  level = Real(logit / GAMMA);
  remainder = isinf(level) ? 0 : Real(fma(GAMMA, double(level), -logit) * kLog2E);
}

// `factor` becomes grad_output times gamma over the number of losses that count.
__global__ void __launch_bounds__(BLOCK)
    prepare_backward(const GRAD* grad_output, const POSITIVE* logsumexp_positive,
                     const NEGATIVE* logsumexp_negative, uint32_t losses, double* partials,
                     uint32_t* arrivals, Normaliser* normalisers, Real* factor
#if PACKING
                     ,
                     const INPUT* features, const LABEL* labels, uint32_t rows, uint32_t width,
                     uint32_t lines, char* packed, RowFacts* facts
#endif
    ) {
  let_next_kernel_start();
  const uint32_t blocks = max(1u, (losses + BLOCK - 1) / BLOCK);
#if PACKING
  if (blockIdx.x >= blocks) {
    pack_rows(blockIdx.x - blocks, features, labels, rows, width, lines, packed, facts);
    return;
  }
#endif
  const uint32_t at = blockIdx.x * BLOCK + threadIdx.x;
  Normaliser normaliser{infinity(), 0, infinity(), 0};  // Every share is 0.
  double count = 0;
  if (at < losses) {
    const double positive = convert<double>(logsumexp_positive[at]);
    const double negative = convert<double>(logsumexp_negative[at]);
    if (const double z = positive + negative; z != -infinity()) {
      const double minus_log_sigmoid = softplus(-z);
      split_logit(positive + minus_log_sigmoid, normaliser.positive_level,
                  normaliser.positive_remainder);
      split_logit(negative + minus_log_sigmoid, normaliser.negative_level,
                  normaliser.negative_remainder);
      count = 1;
    }
  }
  normalisers[at] = normaliser;
  if (kPairs == Pairs::kPerAnchor ? grid_sum<BLOCK>(count, partials, arrivals, blocks) : at == 0) {
    *factor = Real(convert<double>(*grad_output) * GAMMA / fmax(count, 1.0));
  }
}
