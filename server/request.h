// A call as the server holds it once it is off the wire.
#pragma once

#include <span>
#include <variant>

#include "jit/core/program.h"
#include "kernel_sources/generate/generate.h"
#include "server/devices.h"

namespace kiln {

// Where an input's elements are: nowhere (enough to compile), in the request's message, in bytes
// converted from it, or still to be made.
using Storage =
    std::variant<std::monostate, std::span<const std::byte>, std::vector<std::byte>, Generator>;

struct Request {
  const Program* program = nullptr;
  Call call;  // complete
  std::map<std::string, Storage> storage;
  DeviceChoice device;
};

}  // namespace kiln
