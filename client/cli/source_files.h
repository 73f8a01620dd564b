// Gathers a CUDA source and the local headers it includes, since the server reads no files of ours.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "kiln/options.h"

namespace kiln::cli {

// Looks for "header" beside the file that names it and then in `include_dirs`, and for <header> in
// those alone. One that is not found is left to the compiler, which has CUDA's.
client::Source gather_source(const std::filesystem::path& file,
                             const std::vector<std::string>& include_dirs);

}  // namespace kiln::cli
