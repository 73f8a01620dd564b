#include "client/cpp/workspace/shared_memory.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "kiln/v1/kiln.pb.h"

namespace kiln::client {
namespace {

constexpr int kStopCheckMs = 20;

FileDescriptor connect_to(const std::string& side_socket) {
  sockaddr_un address = {.sun_family = AF_UNIX};
  const std::string name = "kiln-" + side_socket;
  if (side_socket.empty() || name.size() >= sizeof address.sun_path) {
    return {};
  }
  name.copy(&address.sun_path[1], name.size());
  const auto length = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + name.size());
  FileDescriptor link(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!link || connect(link.get(), reinterpret_cast<const sockaddr*>(&address), length) != 0) {
    return {};
  }
  return link;
}

bool send_with_file(const FileDescriptor& link, std::string packet, int file) {
  iovec part = {packet.data(), packet.size()};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof file)> control{};
  msghdr message = {.msg_iov = &part,
                    .msg_iovlen = 1,
                    .msg_control = control.data(),
                    .msg_controllen = control.size()};
  cmsghdr* rights = CMSG_FIRSTHDR(&message);
  rights->cmsg_len = CMSG_LEN(sizeof file);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(rights), &file, sizeof file);
  return sendmsg(link.get(), &message, MSG_NOSIGNAL) >= 0;
}

}  // namespace

SharedMemory::SharedMemory(size_t size) {
  if (size == 0) {
    return;
  }
  file_ = FileDescriptor(memfd_create("kiln-shared", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  void* start = MAP_FAILED;
  if (file_ && ftruncate(file_.get(), static_cast<off_t>(size)) == 0 &&
      fcntl(file_.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0) {
    start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), 0);
  }
  if (start == MAP_FAILED) {
    throw Error(Code::kResourceExhausted,
                fmt::format("cannot make {} bytes of shared memory: {}", size, errno_text()));
  }
  bytes_ = {static_cast<std::byte*>(start), size};
}

SharedMemory::~SharedMemory() {
  if (!bytes_.empty()) {
    munmap(bytes_.data(), bytes_.size());
  }
}

std::optional<uint64_t> SharedMemory::give(const std::string& side_socket,
                                           const std::string& workspace, const Deadline& deadline) {
  const FileDescriptor file = std::move(file_);
  const FileDescriptor link = file ? connect_to(side_socket) : FileDescriptor();
  v1::SideRequest request;
  request.set_workspace(workspace);
  if (!link || !send_with_file(link, request.SerializeAsString(), file.get())) {
    return std::nullopt;
  }
  pollfd answer = {.fd = link.get(), .events = POLLIN};
  while (poll(&answer, 1, kStopCheckMs) <= 0) {
    deadline.check();
  }
  std::array<char, 4096> packet{};
  const ssize_t size = recv(link.get(), packet.data(), packet.size(), 0);
  v1::SideResponse response;
  if (size <= 0 || !response.ParseFromArray(packet.data(), static_cast<int>(size)) ||
      !response.has_region()) {
    return std::nullopt;
  }
  return response.region();
}

}  // namespace kiln::client
