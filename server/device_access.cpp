#include "server/device_access.h"

namespace kiln {

void check_storage(const std::string& name, const TensorSpec& spec, const Storage& storage) {
  if (const auto* generator = std::get_if<Generator>(&storage)) {
    plan_generator(name, spec, *generator);
  } else if (std::holds_alternative<std::monostate>(storage) && spec.count() > 0) {
    throw bad_argument(name, "{} is {} but has no elements; give it data, values or a generator",
                       name, spec.text());
  }
}

bool overlap(const Slice& a, uint64_t a_bytes, const Slice& b, uint64_t b_bytes) {
  return a.buffer == b.buffer && a.offset < b.offset + b_bytes && b.offset < a.offset + a_bytes;
}

const std::shared_ptr<WorkerDevice>& DeviceAccess::worker() {
  if (!worker_) {
    worker_ = supervisor_.worker(cancellation_);
  }
  return worker_;
}

Slice DeviceAccess::find(const std::string& name, const ResidentPlace& place) {
  return {workspace_->tensor(name, place.handle).buffer, place.offset};
}

Slice DeviceAccess::find(const std::string& name, const SharedPlace& place) {
  return {workspace_->region(name, place.region)->map(worker(), cancellation_), place.offset};
}

Slice DeviceAccess::find(const std::string& name, const IpcPlace& place) {
  const DeviceFacts& device = supervisor_.facts();
  if (!workspace_->on_this_host() || device.emulated || place.device_uuid != device.uuid) {
    throw Error(
        Code::kFailedPrecondition,
        workspace_->on_this_host()
            ? fmt::format("{} is on a GPU other than the workspace's device, {}", name, device.id)
            : fmt::format("{} is given by CUDA IPC, which needs a workspace that has used "
                          "the side socket",
                          name),
        {.reason = Reason::kIpcUnavailable, .subject = name});
  }
  BufferPtr& buffer = opened_[place.handle];
  if (!buffer) {
    buffer = worker()->open_ipc(place.handle, cancellation_);
  }
  return {buffer, place.offset};
}

Slice DeviceAccess::locate(const std::string& name, const Place& place, uint64_t bytes) {
  Slice slice = std::visit([&](const auto& kind) { return find(name, kind); }, place);
  if (const uint64_t size = slice.buffer->bytes();
      slice.offset > size || bytes > size - slice.offset) {
    throw bad_argument(name, "{} takes {} bytes from offset {}, but its memory has {}", name, bytes,
                       slice.offset, size);
  }
  return slice;
}

BufferPtr DeviceAccess::materialise(const std::string& name, const TensorSpec& spec,
                                    const Storage& storage) {
  const DeviceFacts& device = supervisor_.facts();
  if (spec.bytes() > device.memory_bytes) {
    throw too_large(name, "{} takes {} bytes, but {} has {}", name, spec.bytes(), device.id,
                    device.memory_bytes);
  }
  if (std::holds_alternative<std::monostate>(storage)) {
    return allocate(spec.bytes(), BufferStart::kZeros);
  }
  const Slice made{allocate(spec.bytes())};
  if (const auto* generator = std::get_if<Generator>(&storage)) {
    const Plan plan = plan_generator(name, spec, *generator);
    run({plan, images_of(engine_.jit.fetch(plan, device.arch(), cancellation_)), {{made}}});
  } else if (const auto* place = std::get_if<Place>(&storage)) {
    copy(made, locate(name, *place, spec.bytes()), spec.bytes());
  } else {
    write(made, bytes_in(storage).value());
  }
  return made.buffer;
}

BufferPtr DeviceAccess::allocate(uint64_t bytes, BufferStart start) {
  const auto lease = supervisor_.lease().share(cancellation_);
  return worker()->allocate(bytes, start, cancellation_);
}

void DeviceAccess::write(const Slice& to, std::span<const std::byte> from) {
  const auto lease = supervisor_.lease().share(cancellation_);
  worker()->write(*to.buffer, to.offset, from, cancellation_);
}

void DeviceAccess::read(std::span<std::byte> to, const Slice& from) {
  const auto lease = supervisor_.lease().share(cancellation_);
  worker()->read(to, *from.buffer, from.offset, cancellation_);
}

void DeviceAccess::copy(const Slice& to, const Slice& from, uint64_t bytes) {
  const auto lease = supervisor_.lease().share(cancellation_);
  worker()->copy(to, from, bytes, cancellation_);
}

std::vector<double> DeviceAccess::run(const Execution& execution) {
  DeviceLease& device = supervisor_.lease();
  const auto lease = execution.timing ? device.take(cancellation_) : device.share(cancellation_);
  return worker()->run(execution, cancellation_);
}

}  // namespace kiln
