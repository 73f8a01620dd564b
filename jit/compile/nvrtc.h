// Runs NVRTC in this process. The server never does: it goes through CompilerPool.
#pragma once

#include <memory>

#include "jit/compile/compile_job.h"
#include "jit/compile/precompiled_headers.h"
#include "jit/compile/toolkit.h"
#include "jit/core/image.h"

namespace kiln {

class Nvrtc {
 public:
  // With a `scratch` folder it precompiles headers there, and is for one thread.
  explicit Nvrtc(const Toolkit& toolkit, const std::filesystem::path& scratch = {});
  ~Nvrtc();

  // Source that does not compile is INVALID_ARGUMENT with Reason::kCompileFailed, and the message
  // is the log. The image's key is left for the caller to set.
  Image compile(const CompileJob& job) const;

  // Runs NVRTC once, on the job as it is.
  Compilation run(const CompileJob& job) const;

 private:
  struct Library;
  std::unique_ptr<Library> library_;
  std::unique_ptr<PrecompiledHeaders> precompiled_;  // may be null
};

}  // namespace kiln
