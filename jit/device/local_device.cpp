#include "jit/device/local_device.h"

namespace kiln {
namespace {

constexpr size_t kMostLanes = 16;

}  // namespace

class LocalDevice::LocalBuffer final : public Buffer {
 public:
  LocalBuffer(LocalDevice& device, uint64_t bytes) : Buffer(bytes), device_(device) {
    const std::lock_guard lock(device_.memory_mutex_);
    address_ = device_.memory_stream_->allocate(bytes);
    device_.memory_stream_->wait();
  }

  ~LocalBuffer() override {
    const std::lock_guard lock(device_.memory_mutex_);
    device_.memory_stream_->release(address_);
    try {
      device_.memory_stream_->wait();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next call reports it.
    }
  }

  static DeviceAddress address_in(const Buffer& buffer, uint64_t offset, uint64_t bytes) {
    if (offset > buffer.bytes() || bytes > buffer.bytes() - offset) {
      throw bad_argument("", "{} bytes from offset {} do not fit in a buffer of {}", bytes, offset,
                         buffer.bytes());
    }
    return dynamic_cast<const LocalBuffer&>(buffer).address_ + offset;
  }

 private:
  LocalDevice& device_;
  DeviceAddress address_ = 0;
};

LocalDevice::LocalDevice(std::unique_ptr<Backend> backend, uint64_t module_bytes)
    : backend_(std::move(backend)),
      modules_(module_bytes),
      lanes_(kMostLanes, [this] { return std::make_unique<Lane>(*backend_); }),
      memory_stream_(backend_->make_stream()) {}

BufferPtr LocalDevice::allocate(uint64_t bytes, const Cancellation& /*cancellation*/) {
  return std::make_shared<LocalBuffer>(*this, bytes);
}

void LocalDevice::write(const Buffer& to, uint64_t offset, std::span<const std::byte> from,
                        const Cancellation& cancellation) {
  const auto lane = lanes_.borrow(cancellation);
  lane->stream().write(LocalBuffer::address_in(to, offset, from.size()), from);
  lane->stream().wait();
}

void LocalDevice::read(std::span<std::byte> to, const Buffer& from, uint64_t offset,
                       const Cancellation& cancellation) {
  const auto lane = lanes_.borrow(cancellation);
  lane->stream().read(to, LocalBuffer::address_in(from, offset, to.size()));
  lane->stream().wait();
}

LoadedImagePtr LocalDevice::load(const Image& image) {
  LoadedImagePtr loaded = modules_.find(image.key);
  if (!loaded && !image.code.empty()) {
    loaded = std::make_shared<LoadedImage>(
        LoadedImage{backend_->load(image.code), {.kernels = image.kernels}});
    modules_.insert(image.key, loaded, image.code.size());
  }
  return loaded;
}

std::vector<double> LocalDevice::run(const Execution& execution, const Cancellation& cancellation) {
  std::vector<LoadedImagePtr> images;
  images.reserve(execution.images.size());
  for (const ImagePtr& image : execution.images) {
    images.push_back(load(*image));
  }
  return run_loaded(execution, images, cancellation);
}

std::vector<double> LocalDevice::run_loaded(const Execution& execution,
                                            const std::vector<LoadedImagePtr>& images,
                                            const Cancellation& cancellation) {
  const Plan& plan = execution.plan;
  if (execution.bindings.size() != plan.buffers.size() || plan.checks.size() > Plan::kMaxChecks) {
    throw error(Code::kInternal, "a plan with {} buffers and {} checks came with {} bindings",
                plan.buffers.size(), plan.checks.size(), execution.bindings.size());
  }
  std::vector<DeviceAddress> addresses(plan.buffers.size());
  for (size_t i = 0; i < addresses.size(); ++i) {
    if (const BufferPtr& resident = execution.bindings[i].resident) {
      addresses[i] = LocalBuffer::address_in(*resident, 0, plan.buffers[i].spec.bytes());
    }
  }
  return lanes_.borrow(cancellation)->run(execution, images, std::move(addresses), cancellation);
}

DeviceUsage LocalDevice::usage() { return {backend_->memory_use(), modules_.stats()}; }

}  // namespace kiln
