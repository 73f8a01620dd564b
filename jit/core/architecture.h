// What all cards of one compute capability have in common, from NVIDIA's programming guide.
#pragma once

#include <cstdint>

namespace kiln {

// Static and dynamic together.
constexpr uint32_t shared_bytes_per_block(int compute_capability) {
  switch (compute_capability) {
    case 70:
    case 72:
      return 96 << 10;
    case 75:
      return 64 << 10;
    case 80:
    case 87:
      return 163 << 10;
    default:
      if (compute_capability >= 90 && compute_capability < 120) {
        return 227 << 10;
      }
      return compute_capability < 70 ? 48 << 10 : 99 << 10;
  }
}

constexpr uint32_t threads_per_sm(int compute_capability) {
  if (compute_capability == 75) {
    return 1024;
  }
  const bool smaller =
      (compute_capability > 80 && compute_capability < 90) || compute_capability >= 110;
  return smaller ? 1536 : 2048;
}

}  // namespace kiln
