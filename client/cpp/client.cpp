#include "kiln/client.h"

#include "client/cpp/channel.h"
#include "client/cpp/decode.h"
#include "client/cpp/encode.h"
#include "client/cpp/private_server.h"
#include "kiln/v1/kiln.pb.h"

namespace kiln::client {

struct Client::State {
  State(const std::string& address, const ConnectOptions& options) : channel(address, options) {}
  explicit State(const PrivateServerOptions& options)
      : server(options), channel(server->address(), {.connect_timeout = options.start_timeout}) {}

  // Declared first to be destroyed last: a server waits for its connections to close.
  std::optional<PrivateServer> server;
  Channel channel;

  template <typename Response>
  Response ask(std::string_view method, const WireRequest& request,
               const CallOptions& limits) const {
    Response response;
    channel.call(method, request, response, limits);
    return response;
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
  const auto response = state_->ask<v1::ListOpsResponse>("ListOps", {}, limits);
  std::vector<OpDescription> ops;
  for (const v1::OpDescription& op : response.ops()) {
    ops.push_back(decode(op));
  }
  return ops;
}

OpDescription Client::describe_op(const std::string& name, const CallOptions& limits) const {
  return decode(
      state_->ask<v1::DescribeOpResponse>("DescribeOp", encode_describe(name), limits).op());
}

RunResult Client::run(const Call& call, const CallOptions& limits) const {
  return decode(state_->ask<v1::RunResponse>("Run", encode_run(call), limits));
}

BenchResult Client::bench(const Call& call, const BenchOptions& options,
                          const CallOptions& limits) const {
  return decode(state_->ask<v1::BenchResponse>("Bench", encode_bench(call, options), limits));
}

CompileResult Client::compile(const Source& source, const CompileOptions& options,
                              const CallOptions& limits) const {
  return decode(
      state_->ask<v1::CompileResponse>("Compile", encode_compile(source, options), limits));
}

CompileResult Client::compile(const Call& call, const CompileOptions& options,
                              const CallOptions& limits) const {
  return decode(state_->ask<v1::CompileResponse>("Compile", encode_compile(call, options), limits));
}

ServerInfo Client::server_info(const CallOptions& limits) const {
  return decode(state_->ask<v1::GetServerInfoResponse>("GetServerInfo", {}, limits));
}

CacheStats Client::cache_stats(const CallOptions& limits) const {
  return decode(state_->ask<v1::GetCacheStatsResponse>("GetCacheStats", {}, limits));
}

CacheRemoval Client::prune_cache(const PruneOptions& options, const CallOptions& limits) const {
  const auto response =
      state_->ask<v1::PruneCacheResponse>("PruneCache", encode_prune(options), limits);
  return {response.removed_entries(), response.removed_bytes()};
}

CacheRemoval Client::clear_cache(const CallOptions& limits) const {
  const auto response = state_->ask<v1::ClearCacheResponse>("ClearCache", {}, limits);
  return {response.removed_entries(), response.removed_bytes()};
}

std::string_view version() { return KILN_VERSION; }

}  // namespace kiln::client
