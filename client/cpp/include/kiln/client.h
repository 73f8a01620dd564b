// A connection to a Kiln server. This header brings in all that a call needs.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kiln/call.h"
#include "kiln/error.h"
#include "kiln/messages.h"
#include "kiln/options.h"
#include "kiln/results.h"
#include "kiln/tensor.h"
#include "kiln/workspace.h"

namespace kiln::v1 {
class PrepareRequest;
class PrepareResponse;
}  // namespace kiln::v1

namespace kiln::client {

// Any number of threads may call one Client at once, and copies share its connection. Every method
// blocks, and reports failure by throwing Error.
class Client {
 public:
  // `address` is "HOST:PORT", "tls://HOST:PORT" or "unix:PATH". The first call makes the
  // connection, and a later one remakes it if it was lost. A call that changes nothing on the
  // server and names no Resident or SharedArray is then made again, as `options.retries` allows.
  static Client connect(const std::string& address, const ConnectOptions& options = {});

  // Starts a kiln-server of its own, which ends with the last copy of the Client or with this
  // process, however that ends.
  static Client start_private(const PrivateServerOptions& options = {});

  const std::string& address() const;
  // The process id of a private server.
  std::optional<int> server_pid() const;

  std::vector<OpDescription> list_ops(const CallOptions& limits = {}) const;
  OpDescription describe_op(const std::string& name, const CallOptions& limits = {}) const;

  // These three take tensors of any size: large ones, and jobs, pass through a temporary workspace.
  // A call that names tensors of one of this Client's workspaces runs there.
  RunResult run(const Call& call, const CallOptions& limits = {}) const;
  BenchResult bench(const Call& call, const BenchOptions& options = {},
                    const CallOptions& limits = {}) const;
  // Finds the fastest configuration whose outputs are right, which later calls then use. It works
  // on copies of the call's tensors. Finished trials are remembered, so the same call resumes.
  TuneResult tune(const Call& call, const TuneOptions& options = {},
                  const OnTuneProgress& on_progress = {}, const CallOptions& limits = {}) const;
  // Checks the call and describes its outputs. The elements of its Tensors are not sent.
  PlanResult plan(const Call& call, const CallOptions& limits = {}) const;

  // The workspace keeps the connection, and a private server, for as long as it lasts.
  Workspace open_workspace(const WorkspaceOptions& options = {},
                           const CallOptions& limits = {}) const;

  CompileResult compile(const Source& source, const CompileOptions& options = {},
                        const CallOptions& limits = {}) const;
  // Compiles what the call would run, with its winner. The elements of its Tensors are not sent.
  CompileResult compile(const Call& call, const CompileOptions& options = {},
                        const CallOptions& limits = {}) const;

  // Writes the call's plan, cubins and source to `folder`, for Launcher::load. Its winner applies.
  // With no `archs`, it is for the server's GPU, or sm_90 without one.
  ExportResult export_call(const Call& call, const std::filesystem::path& folder,
                           const std::vector<std::string>& archs = {},
                           const CallOptions& limits = {}) const;

  // `program` is an op's name or that of a job's source. Empty means all. A caller sees its own
  // winners and the shared ones, and an admin everyone's.
  std::vector<Winner> list_winners(const std::string& program = "",
                                   const CallOptions& limits = {}) const;
  WinnerExport export_winners(const std::string& program = "",
                              const CallOptions& limits = {}) const;
  // Takes WinnerExport::document. If one winner is malformed, none is added.
  WinnerImport import_winners(std::string_view document, const CallOptions& limits = {}) const;
  // For an admin: gives everyone a copy of these winners, and returns the copies.
  std::vector<Winner> share_winners(const std::vector<std::string>& ids,
                                    const CallOptions& limits = {}) const;
  TuningRemoval forget_tuning(const ForgetOptions& options, const CallOptions& limits = {}) const;

  ServerInfo server_info(const CallOptions& limits = {}) const;
  CacheStats cache_stats(const CallOptions& limits = {}) const;
  CacheRemoval prune_cache(const PruneOptions& options = {}, const CallOptions& limits = {}) const;
  CacheRemoval clear_cache(const CallOptions& limits = {}) const;

 private:
  friend class Launcher;
  struct State;
  explicit Client(std::shared_ptr<const State> state);

  void prepare(const Call& call, const v1::PrepareRequest& request, v1::PrepareResponse& response,
               const CallOptions& limits) const;

  std::shared_ptr<const State> state_;
};

// The path of kiln-server: KILN_SERVER_PROGRAM if that is set; else the first found beside the
// running program, in ../bin from it, or on PATH. Throws if there is none.
std::string find_server_program();

// This library's version, such as "0.1.0".
std::string_view version();

}  // namespace kiln::client
