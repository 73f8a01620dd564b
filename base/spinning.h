// Waiting without sleeping, which spares a thread the time that it takes to wake.
#pragma once

namespace kiln {

// Whether this process may use enough cores for a few threads to spin and hold nothing up.
bool has_cores_to_spin();

}  // namespace kiln
