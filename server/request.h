// A call as the server holds it once it is off the wire.
#pragma once

#include "jit/core/program.h"
#include "server/devices.h"
#include "server/storage.h"
#include "server/workspace/workspace.h"

namespace kiln {

struct Destination {
  TensorSpec spec;
  Place place;
};

struct Request {
  const Program* program = nullptr;
  Call call;  // complete
  std::map<std::string, Storage> storage;
  std::map<std::string, Destination> destinations;
  DeviceChoice device;
  std::shared_ptr<Workspace> workspace;  // may be null
};

}  // namespace kiln
