#include "server/rpc_server.h"

#include <grpc/grpc.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include "kiln/v1/kiln.grpc.pb.h"
#include "server/handlers/handlers.h"
#include "server/wire/responses.h"

namespace kiln {
namespace {

using WallClock = std::chrono::system_clock;

Cancellation cancellation_of(grpc::ServerContext& call) {
  const auto left = call.deadline() - WallClock::now();
  return Cancellation([&call] { return call.IsCancelled(); }, left < std::chrono::years(1)
                                                                  ? Clock::now() + left
                                                                  : Clock::time_point::max());
}

// The one place where an Error becomes a gRPC status.
grpc::Status status_of(const Error& failure, const Log& log) {
  const v1::RpcStatus status = status_message(failure, log);
  return {static_cast<grpc::StatusCode>(status.code()), status.message(),
          status.SerializeAsString()};
}

class Service final : public v1::Kiln::Service {
 public:
  explicit Service(Engine& engine) : engine_(engine) {}

#define KILN_SERVE(Rpc)                                                        \
  grpc::Status Rpc(grpc::ServerContext* call, const v1::Rpc##Request* message, \
                   v1::Rpc##Response* response) override {                     \
    return serve(#Rpc, *call, *message, *response);                            \
  }
  KILN_UNARY_RPCS(KILN_SERVE)

 private:
  template <class Message, class Response>
  grpc::Status serve(const char* rpc, grpc::ServerContext& call, const Message& message,
                     Response& response) {
    const RequestContext context{engine_.log.for_request(), cancellation_of(call)};
    try {
      context.log.debug("{} begins", rpc);
      handle(engine_, context, message, response);
      return grpc::Status::OK;
    } catch (const std::exception&) {
      const Error failure = current_error();
      context.log.warn("{} failed: {}", rpc, failure.what());
      return status_of(failure, context.log);
    }
  }

  Engine& engine_;
};

}  // namespace

struct RpcServer::State {
  explicit State(Engine& engine) : service(engine) {}

  Service service;
  std::unique_ptr<grpc::Server> server;
};

RpcServer::RpcServer(Engine& engine, const ListenAddress& address)
    : state_(std::make_unique<State>(engine)) {
  // Never undone: after a large response, gRPC's own shutdown waits ten seconds for a poller.
  grpc_init();
  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  int port = 0;
  builder.AddListeningPort(address.requested(), grpc::InsecureServerCredentials(), &port);
  // With port reuse, a second server would silently take half of this one's connections.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.SetMaxReceiveMessageSize(static_cast<int>(engine.config.max_message_bytes));
  // By default gRPC ends a thread whenever two are idle, and starts one for the next burst.
  builder.SetSyncServerOption(grpc::ServerBuilder::MAX_POLLERS, 16);
  builder.RegisterService(&state_->service);
  state_->server = builder.BuildAndStart();
  if (!state_->server) {
    throw error(Code::kFailedPrecondition,
                "cannot listen on {}: it is in use, or its folder is missing or not writable",
                address.requested());
  }
  address_ = address.bound(port);
  set_healthy(true);
}

RpcServer::~RpcServer() = default;

void RpcServer::set_healthy(bool healthy) {
  grpc::HealthCheckServiceInterface& health = *state_->server->GetHealthCheckService();
  health.SetServingStatus("", healthy);
  health.SetServingStatus(v1::Kiln::service_full_name(), healthy);
}

void RpcServer::drain(std::chrono::milliseconds grace) {
  state_->server->GetHealthCheckService()->Shutdown();
  state_->server->Shutdown(WallClock::now() + grace);
}

}  // namespace kiln
