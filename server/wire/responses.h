// Writes the server's own types into protocol messages.
#pragma once

#include "kiln/v1/kiln.pb.h"
#include "server/invocation.h"

namespace kiln {

void write_message(const Signature& signature, v1::OpDescription& message);
void write_message(const DeviceFacts& facts, v1::Device& message);
void write_message(const TierStats& stats, v1::CacheTierStats& message);
// The dtype and shape alone.
void write_message(const TensorSpec& spec, v1::Tensor& message);
void write_message(const Report& report, const Log& log, v1::RunReport& message);

// The content of the grpc-status-details-bin trailer.
v1::RpcStatus status_message(const Error& failure, const Log& log);

}  // namespace kiln
