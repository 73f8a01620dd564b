// Checks a job's winner at a size that it was not tuned for.
#pragma once

#include "server/engine/stages/stages.h"

namespace kiln {

// As plan(). If that finds a winner which nobody has checked at this size, it is first run beside
// the default on copies of the call's tensors, in a worker that can be lost.
Planned plan_with_data(const Invocation& call);

}  // namespace kiln
