// Says what a profile shows.
#pragma once

#include "jit/device/profile.h"

namespace kiln {

// With the most wasteful lines first, and texts that are fit for a message.
Profile presentable(Profile profile);

// A sentence on the emulator's first line.
std::string diagnosis(const std::vector<LineProfile>& worst);
// A sentence on what bounds a GPU's longest kernel, or on why it has no counters.
std::string diagnosis(const Profile& profile);

}  // namespace kiln
