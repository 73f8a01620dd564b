// The parts of the server that every call shares, in the order in which they must start.
#pragma once

#include "jit/store/jit.h"
#include "kernel_sources/registry.h"
#include "server/config.h"
#include "server/devices.h"

namespace kiln {

struct Engine {
  Engine(const ServerConfig& settings, const Log& server_log, std::function<void(bool)> on_health)
      : config(settings),
        log(server_log),
        store(config.store),
        compilers(spawner, find_toolkit(config.nvrtc), config.compilers),
        jit(store, compilers),
        devices(spawner, config.worker, log, std::move(on_health)) {}

  const ServerConfig& config;
  const Log& log;
  const Clock::time_point started = Clock::now();
  const Registry registry;
  Spawner spawner;
  Store store;
  CompilerPool compilers;
  Jit jit;
  Devices devices;
};

// What a handler knows of the call that it serves.
struct RequestContext {
  Log log;
  Cancellation cancellation;
};

}  // namespace kiln
