// Reads a GPU's hardware counters through CUPTI, which is loaded when it is first needed.
#pragma once

#include <filesystem>
#include <functional>

#include "jit/device/profile.h"
#include "jit/launch/driver/context.h"

namespace kiln::cuda {

// Calls `prepare` and `run` several times, and gives the counters of each kernel that `run`
// launches, unnamed. Both must wait for the GPU, which nothing else may be using. Where counters
// cannot be had, the result says why.
Profile read_counters(const std::filesystem::path& cupti, const Context& context,
                      const std::function<void()>& prepare, const std::function<void()>& run);

}  // namespace kiln::cuda
