#include "kiln/client.h"

#include "client/cpp/connection/channel.h"
#include "client/cpp/connection/private_server.h"
#include "client/cpp/encode.h"
#include "client/cpp/files/exported_call.h"
#include "client/cpp/wire.h"
#include "client/cpp/workspace/calls.h"
#include "client/cpp/workspace/internals.h"
#include "client/cpp/workspace/session.h"

namespace kiln::client {
namespace {

// Long enough to outlast a hiccup, and short enough that a killed client's memory soon comes back.
constexpr Seconds kTemporaryLease{15};

// What a call's tensors say about where it can run.
struct Survey {
  uint64_t local_bytes = 0;
  bool needs_workspace = false;
  bool stateless = true;
  SessionPtr home;  // A Resident's workspace, else a SharedArray's.
};

Survey survey(const Call& call, const Channel& channel) {
  // Only a workspace's stream has room for all that a failed job has to say.
  Survey found = {.needs_workspace = call.job() != nullptr};
  const auto look_at = [&](const auto& given) {
    const auto* resident = given.template get_if<Resident>();
    const auto* array = given.template get_if<SharedArray>();
    if (resident || array) {
      found.needs_workspace = true;
      found.stateless = false;
      const SessionPtr& session =
          (resident ? Internals::handle(*resident) : Internals::region(*array)).session();
      if (&session->channel() == &channel && (resident || (!found.home && !session->closed()))) {
        found.home = session;
      }
    }
  };
  const auto look_through = [&](const std::map<std::string, Input>& tensors) {
    for (const auto& [name, input] : tensors) {
      look_at(input);
      if (const auto* tensor = input.get_if<Tensor>()) {
        found.local_bytes += tensor->bytes().size();
      }
    }
  };
  if (const auto& expectation = call.expectation()) {
    look_through(expectation->outputs);
  }
  look_through(call.inputs());
  for (const auto& [name, destination] : call.destinations()) {
    look_at(destination);
  }
  return found;
}

}  // namespace

struct Client::State : std::enable_shared_from_this<State> {
  State(const std::string& address, const ConnectOptions& options) : channel(address, options) {}
  explicit State(const PrivateServerOptions& options)
      : server(options),
        channel(server->address(),
                {.connect_timeout = options.start_timeout, .retries = options.retries}, true) {}

  // Declared first to be destroyed last: a server waits for its connections to close.
  std::optional<PrivateServer> server;
  Channel channel;

  template <typename Response>
  Response ask_once(std::string_view method, const WireRequest& request,
                    const Deadline& deadline) const {
    Response response;
    channel.call(method, request, response, deadline);
    return response;
  }

  template <typename Response>
  Response ask(std::string_view method, const WireRequest& request, const CallOptions& limits,
               Repeat repeat = Repeat::kAlways) const {
    const Deadline deadline(limits);
    return channel.retries(repeat, deadline).attempt([&] {
      return ask_once<Response>(method, request, deadline);
    });
  }

  // A second attempt might reach another replica, or find that the first had done the work.
  template <typename Response>
  Response change(std::string_view method, const google::protobuf::MessageLite& request,
                  const CallOptions& limits) const {
    return ask<Response>(method, whole(request), limits, Repeat::kIfNotSent);
  }

  WinnerExport winners(const std::string& program, bool exported, const CallOptions& limits) const {
    v1::ListWinnersRequest request;
    request.set_program(Wire::text(program));
    request.set_want_export(exported);
    return as<WinnerExport>(ask<v1::ListWinnersResponse>("ListWinners", whole(request), limits));
  }

  SessionPtr open(WorkspaceOptions options, const Deadline& deadline) const {
    // A private server that does not answer has ended.
    if (server && !options.reconnect_timeout) {
      options.reconnect_timeout = Seconds(0);
    }
    return std::make_shared<Session>(std::shared_ptr<const Channel>(shared_from_this(), &channel),
                                     options, deadline);
  }

  // Makes the call as one message if it fits, and otherwise in a workspace.
  template <typename Unary, typename InWorkspace>
  auto route(const Call& call, const CallOptions& limits, Unary unary, InWorkspace in_workspace,
             Repeat repeat = Repeat::kAlways) const {
    const Deadline deadline(limits);
    const Survey found = survey(call, channel);
    return channel.retries(found.stateless ? repeat : Repeat::kIfRefused, deadline).attempt([&] {
      if (!found.needs_workspace && found.local_bytes <= channel.options().inline_bytes) {
        try {
          return unary(deadline);
        } catch (const Error& error) {
          // The server says either before it runs anything.
          if (error.reason() != Reason::kTooLarge &&
              (error.reason() != Reason::kOverLimit || error.detail().subject != "max-message")) {
            throw;
          }
        }
      }
      const WorkspaceOptions temporary = {
          .device = call.device(), .require_gpu = call.requires_gpu(), .lease = kTemporaryLease};
      return in_workspace(found.home ? found.home : open(temporary, deadline), deadline);
    });
  }
};

Client::Client(std::shared_ptr<const State> state) : state_(std::move(state)) {}

Client Client::connect(const std::string& address, const ConnectOptions& options) {
  return Client(std::make_shared<State>(address, options));
}

Client Client::start_private(const PrivateServerOptions& options) {
  return Client(std::make_shared<State>(options));
}

const std::string& Client::address() const { return state_->channel.address(); }

std::optional<int> Client::server_pid() const {
  return state_->server ? std::optional(state_->server->pid()) : std::nullopt;
}

std::vector<OpDescription> Client::list_ops(const CallOptions& limits) const {
  return as<std::vector<OpDescription>>(
      state_->ask<v1::ListOpsResponse>("ListOps", {}, limits).ops());
}

OpDescription Client::describe_op(const std::string& name, const CallOptions& limits) const {
  v1::DescribeOpRequest request;
  request.set_name(Wire::text(name));
  return as<OpDescription>(
      state_->ask<v1::DescribeOpResponse>("DescribeOp", whole(request), limits).op());
}

RunResult Client::run(const Call& call, const CallOptions& limits) const {
  const auto unary = [&](const Deadline& deadline) {
    const uint64_t largest = std::max<uint64_t>(state_->channel.options().inline_bytes, 1);
    return result_of(state_->ask_once<v1::RunResponse>(
        "Run", encode_run(call, {.max_data_bytes = largest}), deadline));
  };
  return state_->route(call, limits, unary, [&](const SessionPtr& in, const Deadline& deadline) {
    return client::run(in, call, deadline);
  });
}

BenchResult Client::bench(const Call& call, const BenchOptions& options,
                          const CallOptions& limits) const {
  const auto unary = [&](const Deadline& deadline) {
    return as<BenchResult>(
        state_->ask_once<v1::BenchResponse>("Bench", encode_bench(call, options), deadline));
  };
  return state_->route(call, limits, unary, [&](const SessionPtr& in, const Deadline& deadline) {
    return client::bench(in, call, options, deadline);
  });
}

TuneResult Client::tune(const Call& call, const TuneOptions& options,
                        const OnTuneProgress& on_progress, const CallOptions& limits) const {
  const auto direct = [&](const Deadline& deadline) {
    return follow_sweep(state_->channel, {}, encode_tune(call, options), on_progress, deadline);
  };
  const auto in_workspace = [&](const SessionPtr& in, const Deadline& deadline) {
    return client::tune(in, call, options, on_progress, deadline);
  };
  // A sweep's worker is no workspace's, so nothing tells whether a job's own kernel killed it.
  return state_->route(call, limits, direct, in_workspace,
                       call.job() ? Repeat::kUnlessAWorkerDied : Repeat::kAlways);
}

PlanResult Client::plan(const Call& call, const CallOptions& limits) const {
  return as<PlanResult>(state_->ask<v1::PlanResponse>("Plan", encode_outline(call), limits));
}

void Client::prepare(const Call& call, const v1::PrepareRequest& request,
                     v1::PrepareResponse& response, const CallOptions& limits) const {
  response = state_->ask<v1::PrepareResponse>("Prepare", encode_outline(call, request), limits);
}

Workspace Client::open_workspace(const WorkspaceOptions& options, const CallOptions& limits) const {
  const Deadline deadline(limits);
  return Workspace(state_->channel.retries(Repeat::kAlways, deadline).attempt([&] {
    return state_->open(options, deadline);
  }));
}

CompileResult Client::compile(const Source& source, const CompileOptions& options,
                              const CallOptions& limits) const {
  auto request = as<v1::CompileRequest>(options);
  *request.mutable_source() = as<v1::Source>(source);
  return as<CompileResult>(state_->ask<v1::CompileResponse>("Compile", whole(request), limits));
}

CompileResult Client::compile(const Call& call, const CompileOptions& options,
                              const CallOptions& limits) const {
  const WireRequest request =
      encode_outline(call, as<v1::CompileRequest>(options), v1::CompileRequest::kCallFieldNumber);
  return as<CompileResult>(state_->ask<v1::CompileResponse>("Compile", request, limits));
}

ExportResult Client::export_call(const Call& call, const std::filesystem::path& folder,
                                 const std::vector<std::string>& archs,
                                 const CallOptions& limits) const {
  v1::ExportRequest request;
  wire::copy<Wire>(archs, *request.mutable_archs());
  auto result = as<ExportResult>(
      state_->ask<v1::ExportResponse>("Export", encode_outline(call, request), limits));
  write_export(folder, result.files);
  return result;
}

std::vector<Winner> Client::list_winners(const std::string& program,
                                         const CallOptions& limits) const {
  return state_->winners(program, false, limits).winners;
}

WinnerExport Client::export_winners(const std::string& program, const CallOptions& limits) const {
  return state_->winners(program, true, limits);
}

WinnerImport Client::import_winners(std::string_view document, const CallOptions& limits) const {
  v1::ImportWinnersRequest request;
  request.set_exported(std::string(document));
  return as<WinnerImport>(
      state_->change<v1::ImportWinnersResponse>("ImportWinners", request, limits));
}

std::vector<Winner> Client::share_winners(const std::vector<std::string>& ids,
                                          const CallOptions& limits) const {
  v1::ShareWinnersRequest request;
  wire::copy<Wire>(ids, *request.mutable_ids());
  return as<std::vector<Winner>>(
      state_->change<v1::ShareWinnersResponse>("ShareWinners", request, limits).winners());
}

TuningRemoval Client::forget_tuning(const ForgetOptions& options, const CallOptions& limits) const {
  return as<TuningRemoval>(state_->change<v1::ForgetTuningResponse>(
      "ForgetTuning", as<v1::ForgetTuningRequest>(options), limits));
}

ServerInfo Client::server_info(const CallOptions& limits) const {
  return as<ServerInfo>(state_->ask<v1::GetServerInfoResponse>("GetServerInfo", {}, limits));
}

CacheStats Client::cache_stats(const CallOptions& limits) const {
  return as<CacheStats>(state_->ask<v1::GetCacheStatsResponse>("GetCacheStats", {}, limits));
}

CacheRemoval Client::prune_cache(const PruneOptions& options, const CallOptions& limits) const {
  return as<CacheRemoval>(state_->change<v1::PruneCacheResponse>(
      "PruneCache", as<v1::PruneCacheRequest>(options), limits));
}

CacheRemoval Client::clear_cache(const CallOptions& limits) const {
  return as<CacheRemoval>(
      state_->change<v1::ClearCacheResponse>("ClearCache", v1::ClearCacheRequest(), limits));
}

std::string_view version() { return KILN_VERSION; }

}  // namespace kiln::client
