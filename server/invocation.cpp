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

Supervisor& supervisor_for(const Engine& engine, const Request& request) {
  if (!request.workspace) {
    return engine.devices.choose(request.device);
  }
  const std::string& own = request.workspace->supervisor().facts().id;
  const DeviceChoice& choice = request.device;
  Supervisor& chosen = engine.devices.choose(
      {choice.id.empty() || choice.id == "auto" ? own : choice.id, choice.require_gpu});
  if (chosen.facts().id != own) {
    throw bad_argument("device", "the call asks for {}, but its workspace is on {}", choice.id,
                       own);
  }
  return chosen;
}

Invocation::Invocation(Engine& engine, const Request& request, const RequestContext& context)
    : engine_(engine),
      request_(request),
      context_(context),
      supervisor_(supervisor_for(engine, request)),
      plan_(request.program->plan(request.call, supervisor_.facts())),
      report_{
          .device = supervisor_.facts(), .warnings = plan_.warnings, .config = request.call.config},
      access_(engine, supervisor_, request.workspace.get(), context.cancellation),
      bindings_(plan_.buffers.size()) {
  for (const auto& [name, storage] : request.storage) {
    check_storage(name, request.call.inputs.at(name), storage);
  }
  check_destinations();
  const uint64_t needed = plan_.bytes_of(BufferRole::kInput) + plan_.bytes_of(BufferRole::kOutput) +
                          plan_.bytes_of(BufferRole::kScratch);
  if (needed > report_.device.memory_bytes) {
    throw too_large("", "the call's tensors take {} bytes, but {} has {}", needed,
                    report_.device.id, report_.device.memory_bytes);
  }
}

void Invocation::check_destinations() const {
  for (const auto& [name, destination] : request_.destinations) {
    const auto output = std::ranges::find_if(plan_.buffers, [&](const PlanBuffer& buffer) {
      return buffer.role == BufferRole::kOutput && buffer.name == name;
    });
    if (output == plan_.buffers.end()) {
      throw bad_argument(name, "{} has a destination, but this call does not make it", name);
    }
    if (output->spec != destination.spec) {
      throw bad_argument(name, "the destination of {} is {}; expected {}", name,
                         destination.spec.text(), output->spec.text());
    }
  }
}

void Invocation::prepare(bool resident_inputs) {
  for (const Fetched& fetched :
       engine_.jit.fetch(plan_, report_.device.arch(), context_.cancellation)) {
    images_.push_back(fetched.image);
    report_.compile_ms = std::max(report_.compile_ms, fetched.compile_ms);  // They run at once.
    report_.cache = std::ranges::max(report_.cache, fetched.source, {}, slowness);
    if (fetched.disk_trouble) {
      context_.log.warn("{}", *fetched.disk_trouble);
    }
  }
  for (size_t i = 0; i < bindings_.size(); ++i) {
    if (plan_.buffers[i].role == BufferRole::kInput) {
      bind_input(i, resident_inputs);
    }
  }
}

void Invocation::bind_input(size_t buffer, bool must_be_resident) {
  const auto& [name, role, spec, start] = plan_.buffers[buffer];
  const Storage& storage = request_.storage.at(name);
  const auto* place = std::get_if<Place>(&storage);
  if (const auto bytes = bytes_in(storage); bytes && !must_be_resident) {
    bindings_[buffer].source = *bytes;
  } else if (place != nullptr && on_device(*place)) {
    bindings_[buffer].resident = access_.locate(name, *place, spec.bytes());
  } else {
    bindings_[buffer].resident = {access_.materialise(name, spec, storage)};
  }
}

bool Invocation::overlaps_another(const Slice& slice, uint64_t bytes) const {
  for (size_t i = 0; i < bindings_.size(); ++i) {
    if (overlap(slice, bytes, bindings_[i].resident, plan_.buffers[i].spec.bytes())) {
      return true;
    }
  }
  return false;
}

void Invocation::run() {
  prepare(false);
  // Kernels write straight to a destination, unless it is on the host or is also being read.
  std::vector<std::pair<size_t, Slice>> copies_after;
  for (size_t i = 0; i < bindings_.size(); ++i) {
    const auto& [name, role, spec, start] = plan_.buffers[i];
    const auto destination = request_.destinations.find(name);
    if (role == BufferRole::kOutput && destination != request_.destinations.end()) {
      const Slice slice = access_.locate(name, destination->second.place, spec.bytes());
      if (on_device(destination->second.place) && !overlaps_another(slice, spec.bytes())) {
        bindings_[i].resident = slice;
      } else {
        keep_resident(copies_after.emplace_back(i, slice).first);
      }
    }
  }
  for (const size_t buffer : kept_) {
    bindings_[buffer].resident = {access_.allocate(plan_.buffers[buffer].spec.bytes())};
  }
  report_.kernel_us = access_.run({plan_, images_, bindings_}).at(0);
  for (const auto& [buffer, slice] : copies_after) {
    access_.copy(slice, bindings_[buffer].resident, plan_.buffers[buffer].spec.bytes());
  }
}

Measurement Invocation::bench(uint32_t samples, bool flush_l2) {
  if (samples > kMostSamples) {
    throw bad_argument("samples", "samples is {}; expected {} at most", samples, kMostSamples);
  }
  if (samples == 0) {
    samples = report_.device.emulated ? kEmulatorSamples : kGpuSamples;
  }
  prepare(true);

  Measurement measurement{.bytes_moved = plan_.bytes_of(BufferRole::kInput) +
                                         plan_.bytes_of(BufferRole::kOutput)};
  for (uint32_t taken = 0; taken < samples; taken += kBatchSamples) {
    const Timing timing{std::min(kBatchSamples, samples - taken), flush_l2};
    const std::vector<double> batch = access_.run({plan_, images_, bindings_, timing});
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
