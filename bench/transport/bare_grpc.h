// The peer: gRPC's synchronous client and server, with default settings, dropping what arrives.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include "base/file_descriptor.h"

namespace kiln::bench {

// A child process on a loopback port and a Unix socket. It forks, so make it before any thread.
class BareServer {
 public:
  explicit BareServer(const std::string& unix_address);
  BareServer(const BareServer&) = delete;
  BareServer& operator=(const BareServer&) = delete;
  ~BareServer();

  const std::string& tcp_address() const { return tcp_address_; }

 private:
  FileDescriptor lifeline_;
  pid_t pid_ = 0;
  std::string tcp_address_;
};

// Each method throws unless the server counted every byte.
class BareClient {
 public:
  // `unary_bytes` is the size of the message that call() sends, which is built once.
  BareClient(const std::string& address, size_t unary_bytes);
  ~BareClient();

  void ping();
  void call();
  // In chunks of 1 MiB, with no answer until the end.
  void upload(std::span<const std::byte> bytes);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace kiln::bench
