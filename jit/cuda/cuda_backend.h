// Opens a GPU through the CUDA Driver API.
#pragma once

#include <filesystem>
#include <memory>

#include "jit/device/backend.h"

namespace kiln {

// Throws FAILED_PRECONDITION with Reason::kNoDevice where there is no driver or no such GPU.
// take_printed() needs `capture_output`, which takes over the process's standard output and error.
std::unique_ptr<Backend> make_cuda_backend(int ordinal, bool capture_output = false,
                                           const std::filesystem::path& cupti = {});

}  // namespace kiln
