// Packs the features and labels for the forward pass. Bound by memory.

#include "circle_loss/packing.cuh"

__global__ void __launch_bounds__(BLOCK)
    pack_features(const INPUT* features, const LABEL* labels, uint32_t rows, uint32_t width,
                  uint32_t lines, char* packed, RowFacts* facts) {
  let_next_kernel_start();
  pack_rows(blockIdx.x, features, labels, rows, width, lines, packed, facts);
}
