// Spreads a launch's blocks over the host's cores.
#pragma once

#include "jit/device/backend.h"
#include "jit/emulator/machine/heap.h"
#include "jit/emulator/machine/kernel.h"

namespace kiln::emulator {

// Returns when every block has ended. Uses up to `threads` host threads, the caller's among them.
// Sets `printed`, in the order of the blocks, even if it throws. Adds to `profile` unless it is
// null.
void run_grid(const Heap& heap, const Kernel& kernel, const KernelCall& call, unsigned threads,
              const Cancellation& cancellation, std::string& printed, Profile* profile);

}  // namespace kiln::emulator
