// What each RPC does, free of gRPC. A handler reports failure by throwing Error.
#pragma once

#include "kiln/v1/kiln.pb.h"
#include "server/engine/engine.h"
#include "server/rpc/edge.h"
#include "server/rpc/handlers/inbox.h"

namespace kiln {

#define KILN_UNARY_RPCS(X) \
  X(ListOps)               \
  X(DescribeOp)            \
  X(Run)                   \
  X(Bench)                 \
  X(Plan)                  \
  X(Export)                \
  X(Prepare)               \
  X(ListWinners)           \
  X(ImportWinners)         \
  X(ShareWinners)          \
  X(ForgetTuning)          \
  X(Compile)               \
  X(GetServerInfo)         \
  X(GetCacheStats)         \
  X(PruneCache)            \
  X(ClearCache)

#define KILN_DECLARE(Rpc)                                                                     \
  void handle(Engine& engine, const RequestContext& context, const v1::Rpc##Request& message, \
              v1::Rpc##Response& response);
KILN_UNARY_RPCS(KILN_DECLARE)
#undef KILN_DECLARE

// As handle(). With no urgency it never waits, and throws unless every image is in memory.
void prepare(Engine& engine, const RequestContext& context, const v1::PrepareRequest& message,
             v1::PrepareResponse& response, std::optional<Urgency> urgency);

using SendEvent = std::function<void(const v1::TuneEvent&)>;
void handle(Engine& engine, const RequestContext& context, const v1::TuneRequest& message,
            const SendEvent& send);

// What an operator should know about how this server came up.
std::vector<std::string> operator_notes(const Engine& engine);

// Returns when the stream ends. The credentials are checked again for each request, so that a token
// which is withdrawn stops working at once.
void serve_workspace_stream(Engine& engine, Edge& edge, const Credentials& credentials,
                            const WorkspaceStream& stream);

void create_tensor(Engine& engine, const RequestContext& context, const v1::Tensor& message,
                   v1::Tensor& response);
void write_chunk(Engine& engine, const RequestContext& context, const v1::WriteChunk& message);
void read_chunk(Engine& engine, const RequestContext& context, const v1::ReadChunk& message,
                std::string& chunk);
void copy_bytes(Engine& engine, const RequestContext& context, const v1::CopyBytes& message);
void free_handles(Workspace& workspace, const v1::FreeHandles& message);
void list_tensors(const Workspace& workspace, v1::TensorList& response);

}  // namespace kiln
