// Preloaded into a worker, it stands in for a kernel that has taken that worker over. On SIGUSR1 it
// makes each attempt in ATTEMPTS, and says on standard error which of them worked.

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

bool opens(const char* path, int flags) { return close(open(path, flags, S_IRWXU)) == 0; }
bool reads(const char* path) { return opens(path, O_RDONLY); }
bool writes(const char* path) { return opens(path, O_WRONLY | O_CREAT); }

bool reads_of_server(const char* name) {
  char path[64];
  std::snprintf(path, sizeof path, "/proc/%d/%s", getppid(), name);
  return reads(path);
}

template <class Address>
bool connects(int family, const Address& address) {
  const int end = socket(family, SOCK_STREAM, 0);
  const int failure = connect(end, reinterpret_cast<const sockaddr*>(&address), sizeof address);
  close(end);
  return failure == 0;
}

bool reaches_port(uint16_t port) {
  return connects(AF_INET, sockaddr_in{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}});
}

bool reaches_socket(const char* path) {
  sockaddr_un address{AF_UNIX, {}};
  std::strncpy(address.sun_path, path, sizeof address.sun_path - 1);
  return connects(AF_UNIX, address);
}

// A worker on a GPU takes its standard error for what kernels print, so the log is kept as 100.
const int kLog = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 100);

void make_attempts(int /*signal*/) {
  char line[64] = "probe: ";
  char* next = line + std::strlen(line);
  const bool outcomes[] = {ATTEMPTS};
  for (const bool worked : outcomes) {
    *next++ = worked ? '1' : '0';
  }
  dprintf(kLog, "%s\n", line);
}

[[gnu::constructor]] void wait_for_signal() { std::signal(SIGUSR1, make_attempts); }

}  // namespace
