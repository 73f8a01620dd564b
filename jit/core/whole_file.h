// Reads a file into memory.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace kiln {

// Nothing if it cannot be read or is not a regular file.
std::optional<std::string> read_whole_file(const std::filesystem::path& path);

}  // namespace kiln
