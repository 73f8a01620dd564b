// The parts of the server that every call shares, in the order in which they must start.
#pragma once

#include "jit/store/jit.h"
#include "jit/tune/winners.h"
#include "kernel_sources/common/registry.h"
#include "server/config/config.h"
#include "server/devices/ceilings.h"
#include "server/devices/devices.h"
#include "server/devices/health.h"
#include "server/engine/caller.h"
#include "server/engine/plan_cache.h"
#include "server/workspace/workspaces.h"

namespace kiln {

struct Engine {
  Engine(const ServerConfig& settings, const Log& server_log)
      : config(settings),
        log(server_log),
        compilers(spawner, find_toolkit(config.nvrtc), config.compilers),
        store(config.store, {.info = [this](const std::string& text) { log.info("{}", text); },
                             .warn = [this](const std::string& text) { log.warn("{}", text); }}),
        jit(store, compilers),
        devices(spawner, config.devices, worker_options(), config.job_workers, log,
                [this](bool ready) { health.set_device_ready(ready); }),
        quotas(config.limits, config.job_workers.most),
        workspaces(quotas, log) {}

  WorkerOptions worker_options() const {
    WorkerOptions options = config.worker;
    options.cupti = find_cupti(compilers.toolkit());
    return options;
  }

  const ServerConfig& config;
  const Log& log;
  const Clock::time_point started = Clock::now();
  Health health;
  Spawner spawner;
  CompilerPool compilers;
  const Registry registry;
  Store store;
  Winners winners{store.records()};
  Jit jit;
  PlanCache plans;
  Devices devices;
  Ceilings ceilings;
  Quotas quotas;
  Workspaces workspaces;
};

// A request that takes less is not worth watching for a cancel.
constexpr std::chrono::milliseconds kShortRequest{2};

// What a handler knows of the call that it serves.
struct RequestContext {
  Log log;
  Cancellation cancellation;
  std::shared_ptr<Workspace> workspace;  // if the call came on one's stream
  Caller caller;
};

}  // namespace kiln
