// The .cu and .cuh files of this folder, as compiled into the server.
#pragma once

#include <map>
#include <string_view>

#include "jit/core/specialisation.h"

namespace kiln {

// By path within this folder. Written by embed.cmake.
std::map<std::string_view, std::string_view> embedded_files();

// A file with the headers that it includes, directly or not. Editing any other leaves its key
// alone.
SourcePtr embedded_source(std::string_view path);

}  // namespace kiln
