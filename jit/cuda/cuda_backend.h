// Opens a GPU through the CUDA Driver API.
#pragma once

#include <memory>

#include "jit/device/backend.h"

namespace kiln {

// Throws FAILED_PRECONDITION with Reason::kNoDevice where there is no driver or no such GPU.
std::unique_ptr<Backend> make_cuda_backend(int ordinal);

}  // namespace kiln
