// Writes a file so that readers see its old content or all of the new.
#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <vector>

namespace kiln::client {

// Writes `parts` one after another. A device or a pipe is written to rather than replaced.
void replace_file(const std::filesystem::path& path,
                  const std::vector<std::span<const std::byte>>& parts);

}  // namespace kiln::client
