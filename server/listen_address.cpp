#include "server/listen_address.h"

#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cstdlib>

#include "jit/core/attribute.h"

namespace kiln {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kUnix = "unix:";
constexpr size_t kLongestSocketPath = sizeof(sockaddr_un::sun_path) - 1;

fs::path make_private_folder() {
  std::error_code failure;
  const fs::path temporary = fs::temp_directory_path(failure);
  const bool usable = !failure && temporary.is_absolute() && temporary.native().size() < 70;
  std::string folder = (usable ? temporary : "/tmp") / "kiln-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) {
    throw system_failure("making a folder for the server's socket, " + folder);
  }
  return folder;
}

// gRPC replaces whatever socket is there, even a living server's.
void check_socket_path(const std::string& path) {
  if (path.empty() || path.size() > kLongestSocketPath) {
    throw bad_argument("listen", "the socket path '{}' must have 1 to {} characters", path,
                       kLongestSocketPath);
  }
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, path.size());
  const FileDescriptor probe(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (connect(probe.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0) {
    throw error(Code::kFailedPrecondition, "another server is listening on {}", path);
  }
}

bool is_loopback(const sockaddr& address) {
  if (address.sa_family == AF_INET) {
    return ntohl(reinterpret_cast<const sockaddr_in&>(address).sin_addr.s_addr) >> 24 == 127;
  }
  return IN6_IS_ADDR_LOOPBACK(&reinterpret_cast<const sockaddr_in6&>(address).sin6_addr);
}

void check_host_and_port(const std::string& address, bool allow_any_host) {
  const size_t colon = address.rfind(':');
  if (colon == std::string::npos || colon == 0 ||
      parse_number<uint64_t>(address.substr(colon + 1)).value_or(65536) > 65535) {
    throw bad_argument("listen", "--listen is '{}'; expected HOST:PORT or unix:PATH", address);
  }
  std::string host = address.substr(0, colon);
  std::erase_if(host, [](char letter) { return letter == '[' || letter == ']'; });
  addrinfo* found = nullptr;
  if (const int failure = getaddrinfo(host.c_str(), nullptr, nullptr, &found); failure != 0) {
    throw bad_argument("listen", "cannot listen on {}: {}", host, gai_strerror(failure));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(found, freeaddrinfo);
  for (const addrinfo* entry = found; entry != nullptr; entry = entry->ai_next) {
    if (!allow_any_host && !is_loopback(*entry->ai_addr)) {
      throw bad_argument("listen",
                         "{} is not loopback, and anyone who can connect can run code here; use an "
                         "ssh -L tunnel, or accept that with --allow-insecure-listen",
                         host);
    }
  }
}

}  // namespace

ListenAddress::ListenAddress(const ServerConfig& config) : address_(config.listen) {
  if (config.private_descriptor >= 0) {
    private_folder_ = make_private_folder();
    address_ = std::string(kUnix) + (private_folder_ / "socket").string();
  } else if (address_.starts_with(kUnix)) {
    check_socket_path(address_.substr(kUnix.size()));
  } else {
    check_host_and_port(address_, config.allow_insecure_listen);
  }
}

ListenAddress::~ListenAddress() {
  std::error_code ignored;
  if (!private_folder_.empty()) {
    fs::remove_all(private_folder_, ignored);
  }
}

std::string ListenAddress::bound(int port) const {
  return address_.starts_with(kUnix)
             ? address_
             : address_.substr(0, address_.rfind(':') + 1) + std::to_string(port);
}

}  // namespace kiln
