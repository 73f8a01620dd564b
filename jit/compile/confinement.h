// Confines a compiler process. NVRTC opens any path that an #include names and quotes it in its
// log.
#pragma once

#include <filesystem>
#include <vector>

namespace kiln {

// Whether this kernel has Landlock, and lets this process use it.
bool landlock_available();

// From here on the calling thread, and threads it starts, may read `readable` (files, or folders
// and all below them) and touch no other file. Throws if that cannot be enforced.
void confine_to(const std::vector<std::filesystem::path>& readable);

}  // namespace kiln
