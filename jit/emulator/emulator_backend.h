// Runs PTX on the host's processor, for machines with no GPU.
#pragma once

#include <memory>
#include <optional>

#include "jit/device/backend.h"

namespace kiln {

// With `check_threads`, races, uses of undefined values, bad masks and divergent barriers are
// faults. That takes time. With a `capability` it has that architecture's code and shared memory,
// and otherwise Ampere's code and the most shared memory of any.
std::unique_ptr<Backend> make_emulator_backend(bool check_threads = false,
                                               std::optional<int> capability = {});

// The same without AVX2, as on a host that lacks it: slower, with the same results.
std::unique_ptr<Backend> make_portable_emulator_backend();

}  // namespace kiln
