// Launches ops and jobs in this process, on your own streams and memory. Link Kiln::launcher.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "kiln/client.h"

struct CUstream_st;

namespace kiln::client {

// A cudaStream_t or a CUstream. Null is the default stream.
using CudaStream = CUstream_st*;

// The device memory of one launch. Tensors are dense and row-major, and go by name.
struct LaunchMemory {
  std::map<std::string, const void*> inputs{};
  std::map<std::string, void*> outputs{};  // A job's buffer that is both is given here.
  // Prepared::scratch_bytes() of it, aligned to 256, and not in other use until the launch has run.
  void* scratch = nullptr;
};

struct PrepareOptions {
  // For tensors that will not start at a multiple of 16 bytes, the power of two that they will.
  std::map<std::string, uint32_t> alignments{};
};

// A call whose kernels are loaded. It needs no server, and any number of threads may launch it.
class Prepared {
 public:
  const std::map<std::string, Placeholder>& inputs() const;
  const std::map<std::string, Placeholder>& outputs() const;
  uint64_t scratch_bytes() const;
  // The configuration, the winner and the warnings. Empty if it was loaded.
  const RunReport& report() const;

  // Enqueues it and does not wait. The stream may be capturing a graph. Bad data gives NaN, and an
  // Error from a later launch on this GPU or from Launcher::check().
  void launch(CudaStream stream, const LaunchMemory& memory) const;

 private:
  friend class Launcher;
  struct State;
  explicit Prepared(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

// One GPU of this machine, in its primary context. Copies share it, and so does each Prepared. Keep
// one of those for as long as a graph that was captured from them is in use.
class Launcher {
 public:
  // `gpu` is numbered as by cudaSetDevice. With KILN_SYNC=1, each launch waits and throws its own
  // error.
  explicit Launcher(int gpu = 0);

  // The call's inputs may be Placeholders. The server needs no GPU. A call that would draw at
  // random is refused unless it has a seed.
  Prepared prepare(const Client& client, const Call& call, const PrepareOptions& options = {},
                   const CallOptions& limits = {}) const;

  // Opens what `kiln export` or Client::export_call wrote. It needs no server and no compiler.
  Prepared load(const std::filesystem::path& folder) const;

  // Waits for the GPU, and throws the first bad data that kernels have met since the last was
  // thrown.
  void check() const;

 private:
  struct State;

  Prepared loaded(const std::string& plan, PrepareOptions options, RunReport report) const;

  std::shared_ptr<State> state_;
};

}  // namespace kiln::client
