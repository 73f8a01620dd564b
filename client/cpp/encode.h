// Serialises requests, leaving tensors' bytes where they are.
#pragma once

#include <string>
#include <vector>

#include "client/cpp/channel.h"
#include "kiln/call.h"
#include "kiln/options.h"

namespace kiln::client {

using WireRequest = std::vector<WirePiece>;

WireRequest encode_describe(const std::string& op);
WireRequest encode_run(const Call& call);
WireRequest encode_bench(const Call& call, const BenchOptions& options);
WireRequest encode_compile(const Source& source, const CompileOptions& options);
WireRequest encode_compile(const Call& call, const CompileOptions& options);
WireRequest encode_prune(const PruneOptions& options);

}  // namespace kiln::client
