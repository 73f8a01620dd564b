// Reads requests off the wire. Nothing that a client sent is trusted beyond this point unchecked.
#pragma once

#include "kiln/v1/kiln.pb.h"
#include "server/engine.h"
#include "server/request.h"

namespace kiln {

// These two results refer to the tensor bytes in their messages. `workspace` may be null, and
// `spec` comes in with the dtype to use if the tensor names none.
Request read_request(const v1::RunRequest& message, Engine& engine, const RequestContext& context);
Storage read_tensor(const std::string& name, const v1::Tensor& tensor, const Workspace* workspace,
                    TensorSpec& spec);

Place read_place(const std::string& name, const v1::Place& message);

Specialisation read_source(const v1::Source& message, uint64_t most_bytes);

}  // namespace kiln
