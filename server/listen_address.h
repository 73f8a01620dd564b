// Decides where the server listens, and whether it may.
#pragma once

#include <filesystem>
#include <string>

#include "server/config.h"

namespace kiln {

class ListenAddress {
 public:
  // A private server gets a socket in a new folder of its own. Refuses an address beyond loopback
  // unless that is allowed, and a socket path that is in use.
  explicit ListenAddress(const ServerConfig& config);
  ListenAddress(const ListenAddress&) = delete;
  ListenAddress& operator=(const ListenAddress&) = delete;
  ~ListenAddress();

  const std::string& requested() const { return address_; }
  // What clients connect to, given the port that was bound.
  std::string bound(int port) const;

 private:
  std::string address_;
  std::filesystem::path private_folder_;
};

}  // namespace kiln
