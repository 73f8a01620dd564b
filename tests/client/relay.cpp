#include "tests/client/relay.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <stdexcept>
#include <vector>

namespace kiln::client {
namespace {

constexpr std::chrono::milliseconds kTick{5};

sockaddr_in loopback(uint16_t port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

// Accepted sockets inherit the option from their listener.
FileDescriptor tcp_socket() {
  FileDescriptor made(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int on = 1;
  setsockopt(made.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  return made;
}

bool readable(int fd) {
  pollfd watched = {.fd = fd, .events = POLLIN};
  return poll(&watched, 1, kTick.count()) > 0;
}

}  // namespace

Relay::Relay(const std::string& server, std::chrono::milliseconds delay)
    : server_port_(static_cast<uint16_t>(std::stoi(server.substr(server.rfind(':') + 1)))),
      delay_(delay),
      listener_(tcp_socket()) {
  sockaddr_in address = loopback(0);
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t length = sizeof address;
  if (bind(listener_.get(), generic, length) != 0 || listen(listener_.get(), 16) != 0 ||
      getsockname(listener_.get(), generic, &length) != 0) {
    throw std::runtime_error("the relay cannot listen: " + errno_text());
  }
  address_ = "127.0.0.1:" + std::to_string(ntohs(address.sin_port));
  acceptor_ = std::jthread([this](const std::stop_token& stop) { accept_all(stop); });
}

void Relay::accept_all(const std::stop_token& stop) {
  std::vector<FileDescriptor> sockets;
  std::vector<std::jthread> carriers;
  while (!stop.stop_requested()) {
    if (!readable(listener_.get())) {
      continue;
    }
    FileDescriptor client(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    FileDescriptor server = tcp_socket();
    const sockaddr_in address = loopback(server_port_);
    if (down_ ||
        connect(server.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
      continue;
    }
    ++connections_;
    const int near = sockets.emplace_back(std::move(client)).get();
    const int far = sockets.emplace_back(std::move(server)).get();
    carriers.emplace_back([=, this] { carry(stop, near, far, {}); });
    carriers.emplace_back([=, this] { carry(stop, far, near, delay_); });
  }
  for (const FileDescriptor& open : sockets) {
    shutdown(open.get(), SHUT_RDWR);
  }
}

void Relay::carry(const std::stop_token& stop, int from, int to, std::chrono::milliseconds delay) {
  std::vector<char> buffer(1 << 18);
  while (!stop.stop_requested() && !down_) {
    if (!readable(from)) {
      continue;
    }
    if (frozen_) {
      std::this_thread::sleep_for(kTick);
      continue;
    }
    std::this_thread::sleep_for(delay);
    const ssize_t count = recv(from, buffer.data(), buffer.size(), 0);
    if (count <= 0) {
      break;
    }
    bytes_ += count;
    if (bytes_ > cut_at_) {
      cut_at_ = UINT64_MAX;
      break;
    }
    if (send(to, buffer.data(), count, MSG_NOSIGNAL) != count) {
      break;
    }
  }
  shutdown(from, SHUT_RDWR);
  shutdown(to, SHUT_RDWR);
}

}  // namespace kiln::client
