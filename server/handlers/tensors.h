// The requests of a workspace's stream that make, move and free tensors. Each context has a
// workspace.
#pragma once

#include "kiln/v1/kiln.pb.h"
#include "server/engine.h"

namespace kiln {

void create_tensor(Engine& engine, const RequestContext& context, const v1::Tensor& message,
                   v1::Tensor& response);
void write_chunk(Engine& engine, const RequestContext& context, const v1::WriteChunk& message);
void read_chunk(Engine& engine, const RequestContext& context, const v1::ReadChunk& message,
                std::string& chunk);
void copy_bytes(Engine& engine, const RequestContext& context, const v1::CopyBytes& message);
void free_handles(Workspace& workspace, const v1::FreeHandles& message);
void list_tensors(const Workspace& workspace, v1::TensorList& response);

}  // namespace kiln
