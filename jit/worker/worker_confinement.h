// What a worker may still reach once it runs clients' kernels.
#pragma once

#include <filesystem>
#include <vector>

#include "jit/worker/worker_protocol.h"

namespace kiln {

// Landlock binds only the calling thread and those that it starts later, so this must come before
// the device is opened. The canonical paths `secrets` stay out of reach wherever they lie.
void confine_worker(const WorkerSetup& setup, const std::vector<std::filesystem::path>& secrets);

}  // namespace kiln
