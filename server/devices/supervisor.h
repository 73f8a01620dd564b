// Keeps one worker alive for a device: watches it, and replaces it when it dies or falls silent.
#pragma once

#include <functional>
#include <thread>

#include "jit/worker/worker_device.h"
#include "server/devices/device_choice.h"
#include "server/devices/device_lease.h"
#include "server/devices/job_workers.h"

namespace kiln {

struct SupervisorStatus {
  bool ready = false;
  std::string problem;
  int worker_pid = 0;
  uint64_t restarts = 0;
  uint32_t active_calls = 0;
  uint32_t workspaces = 0;
  DeviceUsage usage;
  JobWorkersStatus jobs;
};

class Supervisor;

// The device of a call or a workspace, which counts towards its load for as long as this lives.
using Placement = std::shared_ptr<Supervisor>;

class Supervisor {
 public:
  // Returns once the first worker is up. `on_change` is told, on the supervisor's thread, each time
  // the device stops or starts being ready.
  Supervisor(Spawner& spawner, WorkerOptions options, const JobWorkerLimits& job_limits, Log log,
             std::function<void(bool)> on_change);
  ~Supervisor();

  // The living worker. Waits for one that is starting; UNAVAILABLE if the last start failed.
  std::shared_ptr<WorkerDevice> worker(const Cancellation& cancellation);

  const DeviceFacts& facts() const { return facts_; }
  const std::string& note() const { return note_; }
  DeviceLease& lease() { return lease_; }
  // A new one. But an exclusive card has room only for the shared worker, which then takes jobs
  // too.
  std::shared_ptr<WorkerDevice> job_worker(const Cancellation& cancellation);
  JobWorkers& job_workers() { return *job_workers_; }
  SupervisorStatus status();

  DeviceLoad load() const { return {&facts_, state_, calls_, workspaces_}; }
  Placement count(Work work);

 private:
  void supervise();
  void watch(WorkerDevice& worker);
  void replace();

  Spawner& spawner_;
  WorkerOptions options_;
  Log log_;
  std::function<void(bool)> on_change_;
  DeviceFacts facts_;
  std::string note_;
  DeviceLease lease_;
  std::unique_ptr<JobWorkers> job_workers_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::shared_ptr<WorkerDevice> worker_;
  std::string problem_;
  std::atomic<DeviceState> state_ = DeviceState::kReady;
  std::atomic<uint32_t> calls_ = 0;
  std::atomic<uint32_t> workspaces_ = 0;
  uint64_t restarts_ = 0;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace kiln
