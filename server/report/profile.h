// Says what a profile shows.
#pragma once

#include "jit/device/profile.h"

namespace kiln {

// The most wasteful lines first, and no more than a response has room for.
Profile worst_lines(Profile profile);

// One sentence, on the first of those.
std::string diagnosis(const Profile& worst);

}  // namespace kiln
