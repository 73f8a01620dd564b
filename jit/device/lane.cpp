#include "jit/device/lane.h"

#include <algorithm>
#include <deque>

#include "jit/core/element.h"

namespace kiln {
namespace {

// L2 is flushed by writing this many times its size.
constexpr uint64_t kFlushFactor = 5;

void check_range(const PlanBuffer& buffer, uint64_t offset, uint64_t bytes) {
  if (offset > buffer.spec.bytes() || bytes > buffer.spec.bytes() - offset) {
    throw bad_argument(buffer.name, "{} has {} bytes, but a step uses {} from offset {}",
                       buffer.name, buffer.spec.bytes(), bytes, offset);
  }
}

}  // namespace

// One execution of a plan. Owns the memory found for it.
class Lane::Run {
 public:
  Run(Lane& lane, const Execution& execution, const std::vector<LoadedImagePtr>& images,
      std::vector<DeviceAddress> addresses, const Cancellation& cancellation)
      : lane_(lane),
        stream_(*lane.stream_),
        plan_(execution.plan),
        bindings_(execution.bindings),
        images_(images),
        addresses_(std::move(addresses)),
        cancellation_(cancellation) {}
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;

  ~Run() {
    if (finished_) {
      return;
    }
    // The caller's memory may be in use until the stream is idle.
    release();
    try {
      stream_.wait();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): one is already on its way.
    }
  }

  void copy_in() {
    for (size_t i = 0; i < bindings_.size(); ++i) {
      if (addresses_[i] == 0) {
        addresses_[i] = borrow(plan_.buffers[i].spec.bytes());
      }
      if (!bindings_[i].source.empty()) {
        stream_.write(addresses_[i], bindings_[i].source);
      }
    }
  }

  void timed_steps(size_t sample) {
    stream_.mark(2 * sample);
    steps();
    stream_.mark(2 * sample + 1);
  }

  // While the device works through the fills, the host queues what follows them, so no sample
  // includes a wait for the host.
  void repeat(const Timing& timing) {
    const uint64_t flush_bytes = kFlushFactor * lane_.facts_.l2_bytes;
    const DeviceAddress flush = borrow(flush_bytes);
    for (uint32_t i = 0; i < timing.samples; i += 2) {
      stream_.fill(flush, 0, flush_bytes);
    }
    steps();
    for (uint32_t sample = 0; sample < timing.samples; ++sample) {
      if (timing.flush_l2) {
        stream_.fill(flush, 0, flush_bytes);
      }
      timed_steps(sample);
    }
  }

  void copy_out() {
    const auto status = std::span(lane_.page_.status).first(plan_.checks.size());
    if (!status.empty()) {
      stream_.read(std::as_writable_bytes(status), lane_.control_);
    }
    for (size_t i = 0; i < bindings_.size(); ++i) {
      if (!bindings_[i].sink.empty()) {
        stream_.read(bindings_[i].sink, addresses_[i]);
      }
    }
    stream_.wait();
    for (size_t i = 0; i < status.size(); ++i) {
      if (status[i] != 0) {
        report(plan_.checks[i], ~status[i]);
      }
    }
    if (!borrowed_.empty()) {
      release();
      stream_.wait();  // Only then may the pool give the memory to another stream.
    }
    finished_ = true;
  }

 private:
  DeviceAddress borrow(uint64_t bytes) { return borrowed_.emplace_back(stream_.allocate(bytes)); }

  void release() noexcept {
    for (const DeviceAddress address : borrowed_) {
      stream_.release(address);
    }
    borrowed_.clear();
  }

  DeviceAddress address_of(const BufferRef& place, uint64_t bytes = 0) const {
    check_range(plan_.buffers.at(place.buffer), place.offset, bytes);
    return addresses_[place.buffer] + place.offset;
  }
  DeviceAddress address_of(const StatusRef& record) const {
    return lane_.control_ + offsetof(Control, status) + sizeof(uint64_t) * record.check;
  }
  DeviceAddress address_of(const CounterRef& slot) const {
    return lane_.control_ + offsetof(Control, counters) + sizeof(uint32_t) * slot.counter;
  }

  void steps() {
    for (size_t i = 0; i < plan_.buffers.size(); ++i) {
      if (plan_.buffers[i].start == BufferStart::kZeros) {
        stream_.fill(addresses_[i], 0, plan_.buffers[i].spec.bytes());
      }
    }
    for (const Step& step : plan_.steps) {
      cancellation_.check();
      std::visit([&](const auto& kind) { enqueue(kind); }, step);
    }
  }

  void enqueue(const Fill& fill) {
    stream_.fill(address_of(fill.to, fill.bytes), fill.value, fill.bytes);
  }

  void enqueue(const Copy& copy) {
    stream_.copy(address_of(copy.to, copy.bytes), address_of(copy.from, copy.bytes), copy.bytes);
  }

  void enqueue(const Launch& launch) {
    const LoadedImage& image = *images_.at(launch.specialisation);
    KernelCall call{image.outline.kernel(launch.kernel).symbol, launch.geometry};
    std::deque<DeviceAddress> pointers;
    const auto bytes_of = [&]<class T>(const T& argument) -> std::span<const std::byte> {
      if constexpr (std::is_same_v<T, RawBytes>) {
        return std::as_bytes(std::span(argument.bytes));
      } else {
        return std::as_bytes(std::span(&pointers.emplace_back(address_of(argument)), 1));
      }
    };
    call.arguments.reserve(launch.arguments.size());
    for (const Argument& argument : launch.arguments) {
      call.arguments.push_back(std::visit(bytes_of, argument));
    }
    stream_.launch(*image.module, call, cancellation_);
  }

  // The kernel gave the index alone: a value could not be stored with it in one atomic step.
  [[noreturn]] void report(const DataCheck& check, uint64_t index) {
    const auto& [name, role, spec, start] = plan_.buffers.at(check.buffer);
    const uint32_t size = size_of(spec.dtype);
    std::array<std::byte, 8> element{};
    stream_.read(std::span(element).first(size),
                 address_of(BufferRef{check.buffer, index * size}, size));
    stream_.wait();
    throw Error(
        Code::kInvalidArgument,
        fmt::format("{}{} is {}; {}", name,
                    spec.shape.empty() ? "" : shape_text(unravel(index, spec.shape)),
                    element_text(spec.dtype, read_element(spec.dtype, element.data())), check.rule),
        {.reason = Reason::kBadData, .subject = name, .index = index});
  }

  Lane& lane_;
  Stream& stream_;
  const Plan& plan_;
  const std::vector<Binding>& bindings_;
  const std::vector<LoadedImagePtr>& images_;
  std::vector<DeviceAddress> addresses_;
  const Cancellation& cancellation_;
  std::vector<DeviceAddress> borrowed_;
  bool finished_ = false;
};

Lane::Lane(Backend& backend)
    : facts_(backend.facts()),
      stream_(backend.make_stream()),
      control_(stream_->allocate(sizeof(Control))),
      pin_(backend.pin(std::as_writable_bytes(std::span(&page_, 1)))) {}

Lane::~Lane() { stream_->release(control_); }

std::vector<double> Lane::run(const Execution& execution, const std::vector<LoadedImagePtr>& images,
                              std::vector<DeviceAddress> addresses,
                              const Cancellation& cancellation) {
  // A run that failed may have left anything there.
  if (!std::exchange(control_is_zero_, false)) {
    stream_->fill(control_, 0, sizeof(Control));
  }
  Run run(*this, execution, images, std::move(addresses), cancellation);
  run.copy_in();
  if (execution.timing) {
    run.repeat(*execution.timing);
  } else {
    run.timed_steps(0);
  }
  run.copy_out();
  control_is_zero_ = true;

  std::vector<double> times(execution.timing ? execution.timing->samples : 1);
  for (size_t sample = 0; sample < times.size(); ++sample) {
    times[sample] = stream_->elapsed_us(2 * sample, 2 * sample + 1);
  }
  return times;
}

}  // namespace kiln
