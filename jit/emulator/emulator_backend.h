// Runs PTX on the host's processor, for machines with no GPU.
#pragma once

#include <memory>

#include "jit/device/backend.h"

namespace kiln {

std::unique_ptr<Backend> make_emulator_backend();

// The same without AVX2, as on a host that lacks it: slower, with the same results.
std::unique_ptr<Backend> make_portable_emulator_backend();

}  // namespace kiln
