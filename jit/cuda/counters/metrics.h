// The counters that make a KernelProfile, by NVIDIA's names for them.
#pragma once

#include <span>
#include <string_view>

#include "jit/device/profile.h"

namespace kiln::cuda {

// `chip` is as "GH100".
std::vector<std::string> metrics_for(std::string_view chip);

// There is a value for each of metrics_for().
KernelProfile profile_of(std::span<const double> values);

}  // namespace kiln::cuda
