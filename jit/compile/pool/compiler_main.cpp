// kiln-compiler: runs NVRTC for the server, confined, until the server hangs up.

#include <sys/resource.h>
#include <unistd.h>

#include <cstdio>
#include <future>

#include "jit/compile/compile_user_source.h"
#include "jit/compile/nvrtc.h"
#include "jit/compile/pool/compiler_protocol.h"
#include "jit/core/process/child_process.h"
#include "jit/core/process/confinement.h"
#include "jit/source/supplied.h"

namespace kiln {
namespace {

void limit(int resource, rlim_t most) {
  rlimit limits{};
  getrlimit(resource, &limits);
  limits.rlim_cur = limits.rlim_max = std::min(limits.rlim_max, most);
  if (setrlimit(resource, &limits) != 0) {
    throw system_failure("limiting the compiler");
  }
}

std::unique_ptr<Nvrtc> set_up(const CompilerSetup& setup) {
  const Toolkit toolkit{.nvrtc = setup.nvrtc, .builtins = setup.builtins, .headers = setup.headers};
  if (!setup.scratch.empty()) {
    setenv("TMPDIR", setup.scratch.c_str(), 1);  // NVRTC needs a file there to precompile headers.
  }
  auto nvrtc = std::make_unique<Nvrtc>(toolkit, setup.scratch);
  limit(RLIMIT_CORE, 0);
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)  // They reserve terabytes.
  limit(RLIMIT_AS, setup.memory_bytes);
#endif
  // NVRTC looks for quoted includes in the working folder, whose content no cache key covers.
  std::filesystem::current_path(toolkit.headers);
  if (setup.confine) {
    confine_to({.readable = {toolkit.headers, toolkit.nvrtc, toolkit.builtins},
                .writable = {setup.scratch}});
  }
  supplied_names();  // The first call parses them.
  return nvrtc;
}

void serve(Channel& channel) {
  auto first = channel.receive();
  if (!first) {
    return;
  }
  const auto setup = decode<CompilerSetup>(std::move(first->bytes));
  // A failure waits in the future for a compile that it can be the answer to.
  const auto ready = std::async(std::launch::deferred, set_up, setup).share();
  ready.wait();
  while (auto message = channel.receive()) {
    CompileReply reply;
    try {
      const std::unique_ptr<Nvrtc>& nvrtc = ready.get();
      const auto job = decode<CompileJob>(std::move(message->bytes));
      reply = job.from_user ? compile_user_source(*nvrtc, job, setup.headers) : nvrtc->compile(job);
    } catch (const std::exception&) {
      reply = Failure::of(current_error());
    }
    channel.send(encode(reply));
  }
}

}  // namespace
}  // namespace kiln

int main() {
  try {
    kiln::Channel channel = kiln::attach_to_parent();
    kiln::serve(channel);
    return 0;
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "kiln-compiler: %s\n", failure.what());
    return 1;
  }
}
