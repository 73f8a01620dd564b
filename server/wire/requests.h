// Reads requests off the wire. Nothing that a client sent is trusted beyond this point unchecked.
#pragma once

#include "kernel_sources/registry.h"
#include "kiln/v1/kiln.pb.h"
#include "server/request.h"

namespace kiln {

// The result refers to the tensor bytes in `message`.
Request read_request(const v1::RunRequest& message, const Registry& registry);

Specialisation read_source(const v1::Source& message, uint64_t most_bytes);

}  // namespace kiln
