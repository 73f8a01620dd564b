// A TCP relay on loopback in front of a test's server, which counts, slows and cuts what passes.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <stop_token>
#include <string>
#include <thread>

#include "base/file_descriptor.h"

namespace kiln::client {

class Relay {
 public:
  // `server` is "127.0.0.1:PORT". Each read from it is held back for `delay`.
  explicit Relay(const std::string& server, std::chrono::milliseconds delay = {});

  const std::string& address() const { return address_; }
  // In both directions.
  uint64_t bytes() const { return bytes_; }
  int connections() const { return connections_; }

  // Drops the connection that carries the byte this far ahead.
  void cut_after(uint64_t bytes) { cut_at_ = bytes_ + bytes; }
  // While down, it drops every connection, old or new.
  void set_down(bool down) { down_ = down; }
  // While frozen, it keeps its connections and passes nothing on.
  void set_frozen(bool frozen) { frozen_ = frozen; }

 private:
  void accept_all(const std::stop_token& stop);
  void carry(const std::stop_token& stop, int from, int to, std::chrono::milliseconds delay);

  uint16_t server_port_;
  std::chrono::milliseconds delay_;
  FileDescriptor listener_;
  std::string address_;
  std::atomic<uint64_t> bytes_ = 0;
  std::atomic<uint64_t> cut_at_ = UINT64_MAX;
  std::atomic<int> connections_ = 0;
  std::atomic<bool> down_ = false;
  std::atomic<bool> frozen_ = false;
  std::jthread acceptor_;
};

}  // namespace kiln::client
