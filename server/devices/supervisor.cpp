#include "server/devices/supervisor.h"

namespace kiln {
namespace {

using namespace std::chrono_literals;

constexpr auto kPingInterval = 1s;
constexpr auto kLongestBackoff = 5000ms;

}  // namespace

Supervisor::Supervisor(Spawner& spawner, WorkerOptions options, const JobWorkerLimits& job_limits,
                       Log log, std::function<void(bool)> on_change)
    : spawner_(spawner),
      options_(std::move(options)),
      log_(std::move(log)),
      on_change_(std::move(on_change)),
      worker_(std::make_shared<WorkerDevice>(spawner_, options_, Cancellation())) {
  facts_ = worker_->facts();
  note_ = worker_->note();
  options_.device = facts_.id;  // A GPU that fails is never replaced by the emulator.
  if (facts_.exclusive) {
    options_.for_jobs = true;
    worker_.reset();
    worker_ = std::make_shared<WorkerDevice>(spawner_, options_, Cancellation());
  }
  log_.info("{} is {} ({}), worker {}", facts_.id, facts_.name, facts_.arch(),
            worker_->process().pid());
  job_workers_ = std::make_unique<JobWorkers>(
      spawner_, options_, facts_.exclusive ? JobWorkerLimits{0, 0} : job_limits, log_);
  thread_ = std::thread([this] { supervise(); });
}

Supervisor::~Supervisor() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    if (worker_) {
      worker_->process().channel().shut();
    }
  }
  changed_.notify_all();
  thread_.join();
}

std::shared_ptr<WorkerDevice> Supervisor::worker(const Cancellation& cancellation) {
  std::unique_lock lock(mutex_);
  cancellation.wait(changed_, lock, [&] {
    return state_ == DeviceState::kDown || (worker_ && !worker_->died_within({}));
  });
  if (state_ == DeviceState::kDown) {
    throw error(Code::kUnavailable, Reason::kWorkerDied, "{} is down: {}", facts_.id, problem_);
  }
  return worker_;
}

std::shared_ptr<WorkerDevice> Supervisor::job_worker(const Cancellation& cancellation) {
  return facts_.exclusive ? worker(cancellation) : job_workers_->take(cancellation);
}

Placement Supervisor::count(Work work) {
  std::atomic<uint32_t>& counter = work == Work::kCall ? calls_ : workspaces_;
  ++counter;
  return {this, [&counter](Supervisor*) { --counter; }};
}

SupervisorStatus Supervisor::status() {
  std::unique_lock lock(mutex_);
  SupervisorStatus status{.problem = problem_,
                          .restarts = restarts_,
                          .active_calls = calls_,
                          .workspaces = workspaces_};
  const std::shared_ptr<WorkerDevice> worker = worker_;
  lock.unlock();
  status.jobs = job_workers_->status();
  try {
    if (worker) {
      status.usage = worker->usage();
      status.worker_pid = worker->process().pid();
      status.ready = true;
    }
  } catch (const Error& failure) {
    status.problem = failure.what();
  }
  return status;
}

// Only this thread changes worker_, so it reads it without the lock.
void Supervisor::supervise() {
  while (!stopping_) {
    watch(*worker_);
    if (stopping_) {
      return;
    }
    state_ = DeviceState::kRestarting;
    on_change_(false);
    std::unique_lock lock(mutex_);
    std::shared_ptr<WorkerDevice> dead = std::move(worker_);
    problem_ = "its worker is being replaced";
    ++restarts_;
    lock.unlock();
    log_.warn("worker {} of {} {}", dead->process().pid(), facts_.id, dead->process().end(200ms));
    dead.reset();
    replace();
  }
}

void Supervisor::watch(WorkerDevice& worker) {
  try {
    while (!worker.died_within(kPingInterval)) {
      worker.ping();
    }
  } catch (const std::exception& failure) {
    log_.debug("{}: {}", facts_.id, failure.what());
  }
}

void Supervisor::replace() {
  const Cancellation stop([this] { return stopping_.load(); });
  for (auto backoff = 50ms; !stopping_; backoff = std::min(2 * backoff, kLongestBackoff)) {
    try {
      auto worker = std::make_shared<WorkerDevice>(spawner_, options_, stop);
      log_.info("{} has a new worker, {}", facts_.id, worker->process().pid());
      on_change_(true);
      const std::lock_guard lock(mutex_);
      worker_ = std::move(worker);
      problem_.clear();
      state_ = DeviceState::kReady;
      changed_.notify_all();
      return;
    } catch (const std::exception& failure) {
      log_.warn("cannot start a worker for {}: {}", facts_.id, failure.what());
      std::unique_lock lock(mutex_);
      problem_ = failure.what();
      state_ = DeviceState::kDown;
      changed_.notify_all();
      changed_.wait_for(lock, backoff, [&] { return stopping_.load(); });
    }
  }
}

}  // namespace kiln
