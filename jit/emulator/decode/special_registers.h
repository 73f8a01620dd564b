// The read-only registers that tell a thread where it is: %tid.x and the like.
#pragma once

#include <optional>
#include <string_view>

#include "jit/emulator/machine/kernel.h"

namespace kiln::emulator {

// All but the row is filled in.
std::optional<SpecialRow> special_register(std::string_view name);

}  // namespace kiln::emulator
