// Runs NVRTC in a pool of confined child processes, so that no source can crash, hang or read the
// server.
#pragma once

#include <chrono>

#include "jit/compile/compile_job.h"
#include "jit/compile/pool/compiler_queue.h"
#include "jit/compile/pool/header_folder.h"
#include "jit/compile/toolkit.h"
#include "jit/core/image.h"
#include "jit/core/process/child_process.h"
#include "jit/core/process/pool.h"

namespace kiln {

struct CompilerLimits {
  size_t processes = 2;
  std::chrono::milliseconds time = std::chrono::seconds(120);
  uint64_t memory_bytes = uint64_t{4} << 30;
};

class CompilerPool {
 public:
  // One process starts at once, and loads NVRTC while the server does the rest of its starting.
  // Others start as they are needed. All then stay.
  CompilerPool(Spawner& spawner, Toolkit toolkit, const CompilerLimits& limits);

  // As Nvrtc::compile. A compile that passes a limit is RESOURCE_EXHAUSTED.
  Image compile(const CompileJob& job, const Cancellation& cancellation,
                Urgency urgency = Urgency::kCall);

  bool confined() const { return confined_; }
  const Toolkit& toolkit() const { return toolkit_; }

 private:
  struct Compiler {
    std::optional<HeaderFolder> scratch;
    std::unique_ptr<ChildProcess> process;
    int compiles = 0;
    bool has_waited = false;
  };

  std::unique_ptr<Compiler> start();
  Pool<Compiler>::Loan borrow_living(const Cancellation& cancellation);
  std::string await_reply(ChildProcess& process, const CompileJob& job,
                          const Cancellation& cancellation) const;

  Spawner& spawner_;
  Toolkit toolkit_;
  CompilerLimits limits_;
  bool confined_;
  CompilerQueue queue_;
  Pool<Compiler> pool_;
};

}  // namespace kiln
