// Serves one stream of the Workspace RPC.
#pragma once

#include "server/engine.h"
#include "server/workspace/inbox.h"

namespace kiln {

// Returns when the stream ends.
void serve_workspace_stream(Engine& engine, const WorkspaceStream& stream);

}  // namespace kiln
