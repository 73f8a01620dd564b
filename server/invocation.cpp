#include "server/invocation.h"

#include <algorithm>
#include <cmath>

namespace kiln {
namespace {

constexpr uint32_t kMostSamples = 10000;
constexpr uint32_t kGpuSamples = 100;
constexpr uint32_t kEmulatorSamples = 3;
// Other calls wait while a batch is timed.
constexpr uint32_t kBatchSamples = 20;

double quantile(const std::vector<double>& sorted, double fraction) {
  const double position = fraction * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<size_t>(position);
  return std::lerp(sorted[below], sorted[std::min(below + 1, sorted.size() - 1)],
                   position - static_cast<double>(below));
}

// Compiled, disk, memory.
int slowness(CacheSource source) {
  return source == CacheSource::kCompiled ? 2 : static_cast<int>(source == CacheSource::kDisk);
}

}  // namespace

Invocation::Invocation(Engine& engine, const Request& request, const RequestContext& context)
    : engine_(engine),
      request_(request),
      context_(context),
      supervisor_(engine.devices.choose(request.device)),
      plan_(request.program->plan(request.call, supervisor_.facts())),
      report_{
          .device = supervisor_.facts(), .warnings = plan_.warnings, .config = request.call.config},
      bindings_(plan_.buffers.size()) {
  for (const auto& [name, storage] : request.storage) {
    const TensorSpec& spec = request.call.inputs.at(name);
    if (const auto* generator = std::get_if<Generator>(&storage)) {
      generators_[name] = plan_generator(name, spec, *generator);
    } else if (std::holds_alternative<std::monostate>(storage) && spec.count() > 0) {
      throw bad_argument(name, "{} is {} but has no elements; give it data, values or a generator",
                         name, spec.text());
    }
  }
  const uint64_t needed = plan_.bytes_of(BufferRole::kInput) + plan_.bytes_of(BufferRole::kOutput) +
                          plan_.bytes_of(BufferRole::kScratch);
  if (needed > report_.device.memory_bytes) {
    throw too_large("", "the call's tensors take {} bytes, but {} has {}", needed,
                    report_.device.id, report_.device.memory_bytes);
  }
}

void Invocation::prepare() {
  for (const Fetched& fetched :
       engine_.jit.fetch(plan_, report_.device.arch(), context_.cancellation)) {
    images_.push_back(fetched.image);
    report_.compile_ms += fetched.compile_ms;
    report_.cache = std::ranges::max(report_.cache, fetched.source, {}, slowness);
    if (fetched.disk_trouble) {
      context_.log.warn("{}", *fetched.disk_trouble);
    }
  }
  device_ = supervisor_.worker(context_.cancellation);
  for (size_t i = 0; i < bindings_.size(); ++i) {
    if (plan_.buffers[i].role == BufferRole::kInput) {
      bind(plan_.buffers[i], bindings_[i]);
    }
  }
}

void Invocation::bind(const PlanBuffer& input, Binding& binding) {
  const Cancellation& cancellation = context_.cancellation;
  const Storage& storage = request_.storage.at(input.name);
  if (const auto* sent = std::get_if<std::span<const std::byte>>(&storage)) {
    binding.source = *sent;
  } else if (const auto* converted = std::get_if<std::vector<std::byte>>(&storage)) {
    binding.source = *converted;
  } else if (std::holds_alternative<Generator>(storage)) {
    const Plan& plan = generators_.at(input.name);
    const auto images = images_of(engine_.jit.fetch(plan, report_.device.arch(), cancellation));
    binding.resident = device_->allocate(input.spec.bytes(), cancellation);
    const auto lease = supervisor_.lease().share(cancellation);
    device_->run({plan, images, {binding}}, cancellation);
  }
}

void Invocation::run() {
  prepare();
  const auto lease = supervisor_.lease().share(context_.cancellation);
  report_.kernel_us = device_->run({plan_, images_, bindings_}, context_.cancellation).at(0);
}

Measurement Invocation::bench(uint32_t samples, bool flush_l2) {
  const Cancellation& cancellation = context_.cancellation;
  if (samples > kMostSamples) {
    throw bad_argument("samples", "samples is {}; expected {} at most", samples, kMostSamples);
  }
  if (samples == 0) {
    samples = report_.device.emulated ? kEmulatorSamples : kGpuSamples;
  }
  prepare();
  for (Binding& binding : bindings_) {
    if (!binding.source.empty()) {
      binding.resident = device_->allocate(binding.source.size(), cancellation);
      device_->write(*binding.resident, 0, std::exchange(binding.source, {}), cancellation);
    }
  }

  Measurement measurement{.bytes_moved = plan_.bytes_of(BufferRole::kInput) +
                                         plan_.bytes_of(BufferRole::kOutput)};
  for (uint32_t taken = 0; taken < samples; taken += kBatchSamples) {
    const Timing timing{std::min(kBatchSamples, samples - taken), flush_l2};
    const auto lease = supervisor_.lease().take(cancellation);
    const std::vector<double> batch =
        device_->run({plan_, images_, bindings_, timing}, cancellation);
    measurement.samples_us.insert(measurement.samples_us.end(), batch.begin(), batch.end());
  }
  std::vector<double> sorted = measurement.samples_us;
  std::ranges::sort(sorted);
  measurement.min_us = sorted.front();
  measurement.median_us = report_.kernel_us = quantile(sorted, 0.5);
  measurement.spread_us = quantile(sorted, 0.75) - quantile(sorted, 0.25);
  return measurement;
}

}  // namespace kiln
