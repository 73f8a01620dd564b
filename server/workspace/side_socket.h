// Takes memfds from clients on this host, which gRPC cannot carry. See SideRequest in kiln.proto.
//
// The address is abstract, so it leaves no file behind. Anyone on the host can connect, but a
// request needs a workspace's secret id.
#pragma once

#include "server/workspace/workspaces.h"

namespace kiln {

class SideSocket {
 public:
  SideSocket(Workspaces& workspaces, Log log);
  ~SideSocket();

 private:
  void serve();
  void answer(const FileDescriptor& connection);

  Workspaces& workspaces_;
  Log log_;
  FileDescriptor listener_;
  FileDescriptor stop_;
  std::thread thread_;
};

}  // namespace kiln
