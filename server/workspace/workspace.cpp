#include "server/workspace/workspace.h"

#include <sys/stat.h>

#include "jit/core/process/shared_memory.h"
#include "jit/device/footprint.h"

namespace kiln {
namespace {

BufferPtr copy_between(Device& to, Device& from, const Buffer& buffer,
                       const Cancellation& cancellation) {
  constexpr uint64_t kChunkBytes = 8 << 20;
  BufferPtr copy = to.allocate(buffer.bytes(), BufferStart::kUndefined, cancellation);
  std::vector<std::byte> bytes(std::min(kChunkBytes, buffer.bytes()));
  for (uint64_t done = 0; done < buffer.bytes(); done += kChunkBytes) {
    const auto chunk = std::span(bytes).first(std::min(kChunkBytes, buffer.bytes() - done));
    from.read(chunk, buffer, done, cancellation);
    to.write(*copy, done, chunk, cancellation);
  }
  return copy;
}

}  // namespace

Error unknown_handle(const std::string& name, uint64_t handle) {
  return {Code::kNotFound,
          fmt::format("{} has the handle {}, which this workspace lacks; it was freed, or is "
                      "another workspace's",
                      name, handle),
          {.reason = Reason::kUnknownHandle, .subject = name}};
}

Error no_workspace() {
  return error(Code::kNotFound, Reason::kNoWorkspace,
               "the workspace is gone: it was closed, its lease ran out, or the server restarted");
}

Region::Region(FileDescriptor memfd, std::shared_ptr<MemoryAccount> account)
    : memfd_(std::move(memfd)), account_(std::move(account)) {
  charge_up_to(checked_memfd_size(memfd_.get()));
}

void Region::charge_up_to(uint64_t bytes) {
  if (bytes > charged_bytes_) {
    charges_.push_back(account_->charge("the shared memory", bytes - charged_bytes_));
    charged_bytes_ = bytes;
  }
}

BufferPtr Region::map(const std::shared_ptr<WorkerDevice>& worker,
                      const Cancellation& cancellation) {
  const std::lock_guard lock(mutex_);
  if (mapped_by_.lock() != worker) {
    // Its owner may enlarge a memfd at any time, and the worker maps what it finds.
    charge_up_to(checked_memfd_size(memfd_.get()));
    BufferPtr mapped = worker->map_shared(memfd_.get(), cancellation);
    charge_up_to(mapped->bytes());
    mapped_ = std::move(mapped);
    mapped_by_ = worker;
  }
  return mapped_;
}

bool Region::is_memory_of(const Region& other) const {
  struct stat ours{};
  struct stat theirs{};
  if (fstat(memfd_.get(), &ours) != 0 || fstat(other.memfd_.get(), &theirs) != 0) {
    throw system_failure("examining shared memory");
  }
  return ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
}

Workspace::Workspace(std::string id, Supervisor& supervisor, Clock::duration lease, Quotas& quotas,
                     std::string caller, std::atomic<uint64_t>& handles, Placement placement)
    : id_(std::move(id)),
      supervisor_(supervisor),
      lease_(lease),
      quotas_(quotas),
      caller_(std::move(caller)),
      handles_(handles),
      account_(quotas.device_memory(caller_, supervisor.facts())),
      shared_account_(quotas.shared_memory(caller_)),
      placement_(std::move(placement)) {}

void Workspace::check_open() const {
  touch();
  const std::lock_guard lock(mutex_);
  check_open_locked();
}

std::optional<Error> Workspace::ending() const {
  const std::lock_guard lock(mutex_);
  return ending_;
}

void Workspace::check_open_locked() const {
  if (ending_) {
    throw Error(*ending_);
  }
}

std::shared_ptr<Workspace> Workspace::in_use(std::shared_ptr<Workspace> workspace) {
  Workspace* used = workspace.get();
  ++used->users_;
  return {used, [held = std::move(workspace)](Workspace*) {
            held->touch();
            --held->users_;
          }};
}

void Workspace::charge_local_memory(uint64_t local_bytes) {
  const uint64_t bytes = local_memory_growth(local_bytes, supervisor_.facts());
  const std::lock_guard lock(mutex_);
  if (bytes > local_memory_bytes_ && !closed_) {
    local_memory_.push_back(
        account_->charge(fmt::format("local memory of {} bytes for each thread that {} can hold",
                                     local_bytes, supervisor_.facts().id),
                         bytes - local_memory_bytes_));
    local_memory_bytes_ = bytes;
  }
}

std::shared_ptr<WorkerDevice> Workspace::own_worker() const {
  const std::lock_guard lock(mutex_);
  check_open_locked();
  return own_worker_;
}

void Workspace::isolate(const Cancellation& cancellation) {
  if (own_worker()) {
    return;
  }
  const auto alone = moving_.take(cancellation);
  if (own_worker()) {
    return;
  }
  Allowance::Held place = quotas_.hold_job_worker(caller_, supervisor_.facts());
  std::shared_ptr<WorkerDevice> own = supervisor_.job_worker(cancellation);
  std::map<uint64_t, ResidentTensor> moved;
  {
    const std::lock_guard lock(mutex_);
    moved = tensors_;
  }
  if (!moved.empty()) {
    const auto shared = supervisor_.worker(cancellation);
    for (auto& [handle, tensor] : moved) {
      // One that an earlier worker took with it stays lost.
      if (shared != own && shared->holds(*tensor.buffer)) {
        const auto lease = supervisor_.lease().share(cancellation);
        tensor.buffer = account_->adopt(copy_between(*own, *shared, *tensor.buffer, cancellation));
      }
    }
  }
  const std::lock_guard lock(mutex_);
  check_open_locked();
  for (auto& [handle, tensor] : tensors_) {
    std::swap(tensor, moved.at(handle));
  }
  worker_place_ = std::move(place);
  own_worker_ = std::move(own);
}

uint64_t Workspace::add(ResidentTensor tensor) {
  const std::lock_guard lock(mutex_);
  check_open_locked();
  return tensors_.emplace(++handles_, std::move(tensor)).first->first;
}

ResidentTensor Workspace::tensor(const std::string& name, uint64_t handle) const {
  const std::lock_guard lock(mutex_);
  check_open_locked();
  const auto found = tensors_.find(handle);
  return found != tensors_.end() ? found->second : throw unknown_handle(name, handle);
}

std::map<uint64_t, TensorSpec> Workspace::list() const {
  const std::lock_guard lock(mutex_);
  std::map<uint64_t, TensorSpec> specs;
  for (const auto& [handle, tensor] : tensors_) {
    specs[handle] = tensor.spec;
  }
  return specs;
}

uint64_t Workspace::add_region(FileDescriptor memfd) {
  auto region = std::make_shared<Region>(std::move(memfd), shared_account_);
  const std::lock_guard lock(mutex_);
  check_open_locked();
  if (const size_t most = quotas_.limits().regions; regions_.size() >= most) {
    throw over_limit(
        "max-regions",
        fmt::format("the workspace would have {} regions of shared memory", regions_.size() + 1),
        std::to_string(most));
  }
  on_this_host_ = true;
  return regions_.emplace(++handles_, std::move(region)).first->first;
}

std::shared_ptr<Region> Workspace::region(const std::string& name, uint64_t handle) const {
  const std::lock_guard lock(mutex_);
  check_open_locked();
  const auto found = regions_.find(handle);
  return found != regions_.end() ? found->second : throw unknown_handle(name, handle);
}

// Freeing waits for the worker, so here and below it happens after the lock is released.
bool Workspace::free(uint64_t handle) {
  std::unique_lock lock(mutex_);
  const auto tensor = tensors_.extract(handle);
  const auto region = regions_.extract(handle);
  lock.unlock();
  return !tensor.empty() || !region.empty();
}

void Workspace::close(const std::string& cause) {
  close_with(cause.empty()
                 ? no_workspace()
                 : Error(Code::kNotFound, "the workspace was lost to an earlier failure: " + cause,
                         {.reason = Reason::kNoWorkspace, .workspace_lost = true}));
}

void Workspace::close_with(const Error& ending) {
  std::unique_lock lock(mutex_);
  if (!closed_.exchange(true)) {
    ending_ = ending;
  }
  placement_.reset();
  worker_place_.reset();
  local_memory_.clear();
  const auto worker = std::exchange(own_worker_, {});
  const auto tensors = std::exchange(tensors_, {});
  const auto regions = std::exchange(regions_, {});
  lock.unlock();
}

}  // namespace kiln
