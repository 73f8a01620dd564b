// Lays out a kernel's basic blocks so that its lanes reconverge.
#pragma once

#include <vector>

#include "jit/emulator/machine/kernel.h"

namespace kiln::emulator {

// A warp runs its lowest pc first, so the place where two paths join must come after both, and what
// follows a loop after all of the loop. The compiler's own order is often not like that. `ops` must
// end with an exit or a jump.
std::vector<Op> order_blocks(const std::vector<Op>& ops);

}  // namespace kiln::emulator
