// Reads PTX text into its syntax tree.
#pragma once

#include <string_view>

#include "jit/emulator/ptx/syntax.h"

namespace kiln::emulator {

// Throws INVALID_ARGUMENT for malformed text and UNIMPLEMENTED for an unknown directive.
Syntax parse_ptx(std::string_view text);

}  // namespace kiln::emulator
