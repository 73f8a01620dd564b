// Plans tensors that are made on the device from a seed.
#pragma once

#include <optional>
#include <string>

#include "jit/core/plan.h"

namespace kiln {

// Numbered as kiln.v1.Generator.Kind.
enum class Distribution { kZeros = 1, kOnes, kRand, kRandn, kRandint };

struct Generator {
  Distribution distribution = Distribution::kZeros;
  uint64_t seed = 0;
  std::optional<double> low;
  std::optional<double> high;
};

// A plan whose one buffer is the tensor. `name` is for messages.
Plan plan_generator(const std::string& name, const TensorSpec& spec, const Generator& generator);

}  // namespace kiln
