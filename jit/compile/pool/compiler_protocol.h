// The messages between the server and a compiler process: one CompilerSetup, then a CompileJob and
// a CompileReply in turn.
#pragma once

#include "jit/compile/compile_job.h"
#include "jit/core/process/encoding.h"

namespace kiln {

struct CompilerSetup {
  std::string nvrtc;
  std::string builtins;
  std::string headers;
  uint64_t memory_bytes = 0;
  bool confine = true;
  std::string scratch;  // a folder of its own, or none
};

using CompileReply = std::variant<Failure, Image>;

KILN_ENCODE(CompilerSetup, v.nvrtc, v.builtins, v.headers, v.memory_bytes, v.confine, v.scratch)
KILN_ENCODE(CompileJob, v.name, v.source, v.headers, v.arch, v.options, v.kernels, v.from_user)

}  // namespace kiln
