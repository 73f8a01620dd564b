#include "server/devices/job_workers.h"

#include <algorithm>

namespace kiln {
namespace {

constexpr size_t kGpuSpares = 2;
constexpr std::chrono::seconds kPauseAfterFailure{5};
// Starting a process and a context slows the job that has just taken a spare.
constexpr std::chrono::milliseconds kPauseBeforeReplacing{30};

}  // namespace

JobWorkers::JobWorkers(Spawner& spawner, WorkerOptions options, const JobWorkerLimits& limits,
                       Log log)
    : spawner_(spawner),
      options_(std::move(options)),
      wanted_spares_(
          limits.spares.value_or(is_emulator(options_.device) || limits.lazy ? 0 : kGpuSpares)),
      lazy_(limits.lazy && !limits.spares && !is_emulator(options_.device)),
      most_(limits.most),
      log_(std::move(log)) {
  options_.for_jobs = true;
  starter_ = std::jthread([this](const std::stop_token& stop) { keep_spares(stop); });
  ender_ = std::jthread([this](const std::stop_token& stop) { end_retired(stop); });
}

std::unique_ptr<WorkerDevice> JobWorkers::take_spare(std::unique_lock<std::mutex>& lock,
                                                     const Cancellation& cancellation) {
  std::erase_if(spares_, [](const auto& spare) { return spare.worker->died_within({}); });
  if (spares_.empty() && starting_ && !awaited_) {
    awaited_ = true;
    const std::shared_ptr<void> waiting(nullptr, [&](void*) { awaited_ = false; });
    cancellation.wait(changed_, lock, [&] { return !starting_ || !spares_.empty(); });
  }
  std::unique_ptr<WorkerDevice> spare;
  if (!spares_.empty()) {
    spare = std::move(spares_.front().worker);
    spares_.pop_front();
  }
  return spare;
}

std::shared_ptr<WorkerDevice> JobWorkers::take(const Cancellation& cancellation) {
  std::unique_lock lock(mutex_);
  cancellation.wait(changed_, lock, [&] { return in_use_ < most_ || ending_ == 0; });
  if (in_use_ >= most_) {
    throw Error(
        Code::kResourceExhausted,
        fmt::format("{} clients are running their own kernels on {}, which is the server's limit "
                    "(--max-job-workers); try again later",
                    most_, options_.device),
        {.reason = Reason::kOverloaded, .subject = "max-job-workers"});
  }
  ++in_use_;
  std::unique_ptr<WorkerDevice> worker;
  try {
    worker = take_spare(lock, cancellation);
    expected_ = false;
    changed_.notify_all();
    if (!worker) {
      lock.unlock();
      const std::shared_ptr<void> unlocked(nullptr, [&](void*) { lock.lock(); });
      worker = std::make_unique<WorkerDevice>(spawner_, options_, cancellation);
    }
  } catch (const std::exception&) {
    --in_use_;
    throw;
  }
  // Ending a process that holds a context takes too long to make a call wait for it.
  std::shared_ptr<WorkerDevice> lent(worker.release(), [this](WorkerDevice* used) {
    const std::lock_guard guard(mutex_);
    retired_.emplace_back(used);
    ++ending_;
    changed_.notify_all();
  });
  std::erase_if(lent_, [](const auto& earlier) { return earlier.expired(); });
  lent_.push_back(lent);
  return lent;
}

void JobWorkers::expect_one() {
  const std::lock_guard lock(mutex_);
  expected_ = most_ > 0 && !is_emulator(options_.device);  // The emulator starts at once.
  changed_.notify_all();
}

void JobWorkers::expect_many() {
  const std::lock_guard lock(mutex_);
  wanted_spares_ = lazy_ ? 1 : wanted_spares_;
  changed_.notify_all();
}

void JobWorkers::rehearse_with(Rehearsal rehearsal) {
  const std::lock_guard lock(mutex_);
  rehearsal_ = std::move(rehearsal);
  changed_.notify_all();
}

void JobWorkers::prepare(Spare& spare, const Rehearsal& rehearsal, const std::stop_token& stop) {
  const Cancellation stopping([&] { return stop.stop_requested(); });
  try {
    if (!spare.worker) {
      spare.worker = std::make_unique<WorkerDevice>(spawner_, options_, stopping);
    }
    if (rehearsal) {
      rehearsal(*spare.worker, stopping);
      spare.rehearsed = true;
    }
  } catch (const std::exception& failure) {
    spare.worker.reset();
    if (!stop.stop_requested()) {
      log_.warn("cannot start a spare worker for {}: {}", options_.device, failure.what());
    }
  }
}

void JobWorkers::keep_spares(const std::stop_token& stop) {
  const auto unrehearsed = [&] {
    return rehearsal_ ? std::ranges::find(spares_, false, &Spare::rehearsed) : spares_.end();
  };
  const auto has_work = [&] {
    return spares_.size() < wanted_spares_ || (expected_ && spares_.empty()) ||
           unrehearsed() != spares_.end();
  };
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, has_work) && !stop.stop_requested()) {
    Spare spare;
    if (const auto found = unrehearsed(); found != spares_.end()) {
      spare = std::move(*found);
      spares_.erase(found);
    } else {
      changed_.wait_for(lock, stop, kPauseBeforeReplacing, [&] { return spares_.empty(); });
    }
    starting_ = true;
    const Rehearsal rehearsal = rehearsal_;
    lock.unlock();
    prepare(spare, rehearsal, stop);
    lock.lock();
    starting_ = false;
    changed_.notify_all();
    if (spare.worker) {
      spares_.push_back(std::move(spare));
    } else {
      changed_.wait_for(lock, stop, kPauseAfterFailure, [] { return false; });
    }
  }
}

void JobWorkers::end_retired(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [&] { return !retired_.empty(); })) {
    std::unique_ptr<WorkerDevice> worker = std::move(retired_.front());
    retired_.pop_front();
    lock.unlock();
    worker.reset();
    lock.lock();
    --in_use_;
    --ending_;
    changed_.notify_all();
  }
}

JobWorkersStatus JobWorkers::status() {
  std::unique_lock lock(mutex_);
  JobWorkersStatus status{static_cast<uint32_t>(in_use_), static_cast<uint32_t>(spares_.size())};
  const std::vector<std::weak_ptr<WorkerDevice>> lent = lent_;
  lock.unlock();
  for (const auto& one : lent) {
    try {
      if (const auto worker = one.lock()) {
        const MemoryUse memory = worker->usage().memory;
        status.memory.used_bytes += memory.used_bytes;
        status.memory.reserved_bytes += memory.reserved_bytes;
      }
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it has died, and holds nothing.
    }
  }
  return status;
}

}  // namespace kiln
