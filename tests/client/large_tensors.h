// Tensors in which a misplaced piece shows, and the checks that go with them.
#pragma once

#include <gmock/gmock.h>

#include <cmath>
#include <cstring>

#include "kiln/tensor.h"

namespace kiln::client {

inline Tensor random_bytes(int64_t count) {
  const auto words = std::make_shared<std::vector<uint64_t>>(count / 8 + 1);
  uint64_t* word = words->data();
  for (uint64_t state = count, left = words->size(); left > 0; --left) {
    *word++ = state = state * 6364136223846793005 + 1442695040888963407;
  }
  return {DType::kUInt8, {count}, std::as_bytes(std::span(*words)).first(count), words};
}

inline bool same(const Tensor& a, const Tensor& b) {
  return a.dtype() == b.dtype() && a.shape() == b.shape() &&
         (a.size() == 0 || std::memcmp(a.bytes().data(), b.bytes().data(), a.bytes().size()) == 0);
}

// Distinct float32 values from -0.9 to 0.9.
inline Tensor ramp(int64_t count) {
  std::vector<float> values(count);
  for (int64_t i = 0; i < count; ++i) {
    values[i] = static_cast<float>(1.8 * static_cast<double>(i) / static_cast<double>(count) - 0.9);
  }
  return Tensor::from_vector({count}, std::move(values));
}

// Checked through the C library's erf.
inline testing::AssertionResult IsErfinvOf(const Tensor& output, const Tensor& input) {
  if (output.shape() != input.shape()) {
    return testing::AssertionFailure() << "the shape is " << shape_text(output.shape());
  }
  const std::span<const float> got = output.elements<float>();
  const std::span<const float> given = input.elements<float>();
  for (size_t i = 0; i < got.size(); ++i) {
    if (!(std::abs(std::erf(double{got[i]}) - given[i]) < 1e-6)) {
      return testing::AssertionFailure() << "element " << i << " is " << got[i];
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace kiln::client
