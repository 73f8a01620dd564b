#include "jit/compile/pool/compiler_pool.h"

#include "jit/compile/pool/compiler_protocol.h"
#include "jit/compile/precompiled_headers.h"
#include "jit/core/process/confinement.h"
#include "jit/core/process/install_prefix.h"

namespace kiln {
namespace {

// A process is replaced now and then, so that what NVRTC keeps cannot add up to the memory cap.
constexpr int kCompilesPerProcess = 500;

// With less, the heap for precompiled headers would be missed.
constexpr uint64_t kLeastMemoryToPrecompile = 6 * PrecompiledHeaders::kHeapBytes;

}  // namespace

CompilerPool::CompilerPool(Spawner& spawner, Toolkit toolkit, const CompilerLimits& limits)
    : spawner_(spawner),
      toolkit_(std::move(toolkit)),
      limits_(limits),
      confined_(landlock_available()),
      queue_(limits.processes),
      pool_(limits.processes + CompilerQueue::kExtraPlaces, [this] { return start(); }) {
  pool_.borrow(Cancellation())->has_waited = true;
}

std::unique_ptr<CompilerPool::Compiler> CompilerPool::start() {
  auto compiler = std::make_unique<Compiler>();
  if (limits_.memory_bytes >= kLeastMemoryToPrecompile) {
    compiler->scratch.emplace();
  }
  compiler->process = spawner_.spawn({.program = child_program("kiln-compiler"), .quiet = true});
  compiler->process->channel().send(encode(
      CompilerSetup{toolkit_.nvrtc, toolkit_.builtins, toolkit_.headers, limits_.memory_bytes,
                    confined_, compiler->scratch ? compiler->scratch->path() : ""}));
  return compiler;
}

// One that died while idle is no fault of the source at hand.
Pool<CompilerPool::Compiler>::Loan CompilerPool::borrow_living(const Cancellation& cancellation) {
  while (true) {
    auto compiler = pool_.borrow(cancellation);
    if (!std::exchange(compiler->has_waited, true) ||
        !compiler->process->channel().wait_closed({})) {
      return compiler;
    }
    compiler.discard();
  }
}

std::string CompilerPool::await_reply(ChildProcess& process, const CompileJob& job,
                                      const Cancellation& cancellation) const {
  const auto deadline = Clock::now() + limits_.time;
  while (!process.channel().wait_readable(Cancellation::kPollInterval)) {
    cancellation.check();
    if (Clock::now() > deadline) {
      throw Error(
          Code::kResourceExhausted,
          fmt::format("compiling {} took more than the server's limit of {:g} s (--compile-time)",
                      job.name, std::chrono::duration<double>(limits_.time).count()),
          {.reason = Reason::kOverLimit, .subject = "compile-time"});
    }
  }
  auto reply = process.channel().receive();
  if (!reply) {
    throw error(Code::kResourceExhausted,
                "the compiler {} while compiling {}; the usual cause is its memory limit, {} MiB "
                "(--compile-memory)",
                process.end(std::chrono::seconds(1)), job.name, limits_.memory_bytes >> 20);
  }
  return std::move(reply->bytes);
}

Image CompilerPool::compile(const CompileJob& job, const Cancellation& cancellation,
                            Urgency urgency) {
  const CompilerQueue::Turn turn = queue_.wait_for_turn(urgency, cancellation);
  auto compiler = borrow_living(cancellation);
  CompileReply reply;
  try {
    compiler->process->channel().send(encode(job));
    reply = decode<CompileReply>(await_reply(*compiler->process, job, cancellation));
  } catch (const std::exception&) {
    compiler.discard();
    throw;
  }
  const Failure* failure = std::get_if<Failure>(&reply);
  if (++compiler->compiles == kCompilesPerProcess ||
      (failure != nullptr && failure->code != Code::kInvalidArgument)) {
    compiler.discard();
  }
  if (failure != nullptr) {
    failure->raise();
  }
  return std::get<Image>(std::move(reply));
}

}  // namespace kiln
