// Reads the list of kernels, and what each uses, out of NVRTC's output.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "jit/core/image.h"

namespace kiln {

// Every entry in `ptx`, with the resources that the assembler's verbose lines in `log` give it.
std::vector<ImageKernel> kernels_in(std::string_view ptx, std::string_view log);

// `log` without those verbose lines.
std::string diagnostics_in(std::string_view log);

}  // namespace kiln
