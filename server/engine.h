// The parts of the server that every call shares, in the order in which they must start.
#pragma once

#include "jit/store/jit.h"
#include "kernel_sources/registry.h"
#include "server/config.h"
#include "server/devices.h"
#include "server/health.h"
#include "server/workspace/workspaces.h"

namespace kiln {

struct Engine {
  Engine(const ServerConfig& settings, const Log& server_log)
      : config(settings),
        log(server_log),
        store(config.store),
        compilers(spawner, find_toolkit(config.nvrtc), config.compilers),
        jit(store, compilers),
        devices(spawner, config.worker, log,
                [this](bool ready) { health.set_device_ready(ready); }),
        workspaces(log) {}

  const ServerConfig& config;
  const Log& log;
  const Clock::time_point started = Clock::now();
  const Registry registry;
  Health health;
  Spawner spawner;
  Store store;
  CompilerPool compilers;
  Jit jit;
  Devices devices;
  Workspaces workspaces;
};

// What a handler knows of the call that it serves.
struct RequestContext {
  Log log;
  Cancellation cancellation;
  std::shared_ptr<Workspace> workspace;  // if the call came on one's stream
};

}  // namespace kiln
