// Decides which of a user's compiler options reach NVRTC.
#pragma once

#include <string>
#include <vector>

namespace kiln {

// Keeps the options that only change the generated code, and drops those that are habits from nvcc
// and mean nothing here (-O3). Any other, above all one that names a file, is INVALID_ARGUMENT.
std::vector<std::string> filter_user_options(const std::vector<std::string>& options);

}  // namespace kiln
