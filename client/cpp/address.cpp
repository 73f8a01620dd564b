#include "client/cpp/address.h"

#include <sys/un.h>

#include <cctype>
#include <charconv>
#include <cstdint>

#include "client/cpp/bad_input.h"

namespace kiln::client {
namespace {

Target unix_target(std::string_view path) {
  if (path.starts_with("///")) {
    path.remove_prefix(2);
  }
  constexpr size_t kLongest = sizeof(sockaddr_un::sun_path) - 1;
  if (path.empty() || path.size() > kLongest) {
    throw bad_input("a Unix socket's path takes 1 to {} bytes, and '{}' has {}", kLongest, path,
                    path.size());
  }
  std::string uri = "unix:";
  for (const unsigned char letter : path) {
    if (std::isalnum(letter) != 0 || (letter == '/' && uri.back() != '/')) {
      uri += static_cast<char>(letter);
    } else {
      uri += fmt::format("%{:02X}", letter);
    }
  }
  return {uri, true};
}

}  // namespace

Target parse_address(const std::string& address) {
  if (address.starts_with("unix:")) {
    return unix_target(std::string_view(address).substr(5));
  }
  const size_t colon = address.rfind(':');
  const std::string host = address.substr(0, colon);
  const bool plain_host = !host.empty() && host.find_first_of(":/?#@[] ") == std::string::npos;
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  uint16_t port = 0;
  const char* end = address.data() + address.size();
  if (colon == std::string::npos || !(plain_host || bracketed) ||
      std::from_chars(address.data() + colon + 1, end, port).ptr != end || port == 0) {
    throw bad_input(
        "'{}' is not a server's address; expected HOST:PORT, such as 127.0.0.1:7878, "
        "or unix:PATH",
        address);
  }
  const bool loopback = host == "localhost" || host.ends_with(".localhost") || host == "[::1]" ||
                        host == "[::]" || host == "0.0.0.0" || host.starts_with("127.");
  return {"dns:///" + address, loopback};
}

}  // namespace kiln::client
