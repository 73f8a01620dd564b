// kiln-server: starts the engine, serves until told to stop, and drains.

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "server/engine/warm_up.h"
#include "server/rpc/access/trusted_file.h"
#include "server/rpc/admission.h"
#include "server/rpc/handlers/handlers.h"
#include "server/rpc/handlers/side_socket.h"
#include "server/rpc/metrics_endpoint.h"
#include "server/rpc/owner_line.h"
#include "server/rpc/rpc_server.h"

namespace kiln {
namespace {

// A signal handler can reach nothing but a global.
int stop_event = -1;
int reload_event = -1;

// Not a signalfd, which misses a signal that goes to a thread started by a preloaded library.
FileDescriptor catch_stop_signals(bool is_private) {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);  // A file size limit is a full disk like any other.
  std::signal(SIGCHLD, SIG_DFL);  // If a parent left it ignored, children could not be reaped.
  FileDescriptor event(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  stop_event = fcntl(event.get(), F_DUPFD_CLOEXEC, 0);
  const sighandler_t note_stop = [](int) { eventfd_write(stop_event, 1); };
  std::signal(SIGTERM, note_stop);
  // Ctrl-C is for a private server's client, which may want to go on.
  std::signal(SIGINT, is_private ? SIG_IGN : note_stop);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  return event;
}

FileDescriptor catch_hangup() {
  FileDescriptor event(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  reload_event = fcntl(event.get(), F_DUPFD_CLOEXEC, 0);
  std::signal(SIGHUP, [](int) { eventfd_write(reload_event, 1); });
  return event;
}

// True for a signal; false if the private client has gone.
bool wait_for_stop(const FileDescriptor& signals, int client, const FileDescriptor& hangups,
                   Access& access) {
  while (true) {
    std::array<pollfd, 3> watched{
        {{signals.get(), POLLIN, 0}, {client, POLLRDHUP, 0}, {hangups.get(), POLLIN, 0}}};
    TEMP_FAILURE_RETRY(poll(watched.data(), watched.size(), -1));
    if (eventfd_t count = 0; watched[2].revents == 0 || eventfd_read(hangups.get(), &count) != 0) {
      return watched[1].revents == 0;
    }
    access.reload_tokens();
  }
}

void announce(int descriptor, const std::string& line) {
  write_all(descriptor, std::as_bytes(std::span(line)));
}

// Each region of shared memory holds a descriptor, and the usual soft limit is 1024.
void allow_many_descriptors() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

void serve(ServerConfig& config) {
  const bool is_private = config.private_descriptor >= 0;
  const FileDescriptor signals = catch_stop_signals(is_private);
  // With nothing to reload, a server ends with its terminal.
  const FileDescriptor hangups =
      config.edge.access.tokens.empty() ? FileDescriptor() : catch_hangup();
  umask(S_IRWXG | S_IRWXO);  // The socket and the cache both let their users run code.
  const ListenAddress address(config);
  // An owner's source can read nothing that the owner cannot.
  config.allow_unconfined_source = config.allow_unconfined_source || address.is_owners_alone();
  config.worker.for_owner = address.is_owners_alone();
  const std::string metrics_at = metrics_address(config.edge);
  const Log log(config.log_level, config.edge.log_format);
  Edge edge(config.edge, config.max_message_bytes, log);
  protect_cache_folder(config.store.directory, log);
  allow_many_descriptors();
  const std::jthread memory = keep_message_memory(edge.admission);
  Engine engine(config, log);
  for (const std::string& note : operator_notes(engine)) {
    log.warn("{}", note);
  }

  const SideSocket side_socket(engine.workspaces, address.is_unix(), log);
  std::optional<MetricsEndpoint> metrics;
  if (edge.metrics) {
    metrics.emplace(engine, edge, metrics_at);
  }
  RpcServer server(engine, edge, address);
  std::jthread warming;
  std::optional<OwnerLine> owner_line;
  if (is_private) {
    // Most private servers make one call and find it cached, so they compile nothing unasked.
    announce(config.private_descriptor, server.address() + "\n");
    owner_line.emplace(engine, config.private_descriptor);
  } else {
    warming = std::jthread(warm_up, std::ref(engine));
    announce(STDOUT_FILENO, "listening on " + server.address() + "\n");
  }

  const bool signalled = wait_for_stop(signals, config.private_descriptor, hangups, edge.access);
  log.info("draining");
  engine.health.start_draining();
  server.drain(signalled ? config.drain_time : std::chrono::milliseconds(0));
  log.info("stopped");
}

}  // namespace
}  // namespace kiln

int main(int argc, char** argv) {
  kiln::ServerConfig config;
  try {
    if (kiln::read_config(argc, argv, config)) {
      kiln::serve(config);
    }
    return 0;
  } catch (const std::exception&) {
    const kiln::Error failure = kiln::current_error();
    const bool is_private = config.private_descriptor >= 0;
    if (!is_private && config.edge.log_format == "json") {
      kiln::Log("error", "json").error("{}", failure.what());
    } else {
      kiln::announce(is_private ? config.private_descriptor : STDERR_FILENO,
                     std::string(is_private ? "error: " : "kiln-server: ") + failure.what() + "\n");
    }
    return failure.code() == kiln::Code::kInvalidArgument ? 2 : 1;
  }
}
