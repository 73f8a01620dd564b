#include "server/engine/stages/stages.h"

namespace kiln {
namespace {

bool is_on_device(const Request& request, const PlanBuffer& buffer) {
  const auto given = request.storage.find(buffer.name);
  if (buffer.is_input() && given != request.storage.end()) {
    if (const auto* place = std::get_if<Place>(&given->second);
        place != nullptr && on_device(*place)) {
      return true;
    }
  }
  const auto destination = request.destinations.find(buffer.name);
  return buffer.is_output() && destination != request.destinations.end() &&
         on_device(destination->second.place);
}

void check_destinations(const Request& request, const Plan& plan) {
  for (const auto& [name, destination] : request.destinations) {
    const auto output = std::ranges::find_if(plan.buffers, [&](const PlanBuffer& buffer) {
      return buffer.is_output() && buffer.name == name;
    });
    if (output == plan.buffers.end()) {
      throw bad_argument(name, "{} has a destination, but this call does not make it", name);
    }
    if (output->spec != destination.spec) {
      throw bad_argument(name, "the destination of {} is {}; expected {}", name,
                         destination.spec.text(), output->spec.text());
    }
  }
}

}  // namespace

uint64_t check_tensors(const Plan& plan, const Limits& limits, const DeviceFacts& device) {
  uint64_t bytes = 0;
  for (const PlanBuffer& buffer : plan.buffers) {
    bytes += buffer.spec.bytes();
    if (bytes > device.memory_bytes) {
      throw too_large("", "the call's tensors take {} bytes or more, but {} has {}", bytes,
                      device.id, device.memory_bytes);
    }
  }
  for (const PlanBuffer& buffer : plan.buffers) {
    check_tensor(buffer.name, buffer.spec, limits, device);
  }
  return bytes;
}

std::chrono::duration<double> time_limit_of(const Request& request, const ServerConfig& config,
                                            const DeviceFacts& device) {
  using namespace std::chrono_literals;
  const std::chrono::duration<double> most =
      config.kernel_time != 0ms ? config.kernel_time : (device.emulated ? 60s : 10s);
  const std::chrono::duration<double> asked(request.kernel_time_seconds);
  return asked != 0s ? std::min(asked, most) : most;
}

// What else the call turns out to need, such as a copy of an input, is refused when it is asked
// for.
Planned admit(const Invocation& call, Planned planned) {
  const auto& [engine, context, request] = call;
  const Limits& limits = engine.config.limits;
  const DeviceFacts& device = planned.report.device;
  for (const auto& [name, storage] : request.storage) {
    check_storage(name, request.call.inputs.at(name), storage);
  }
  check_destinations(request, planned.plan);
  uint64_t bytes = check_tensors(planned.plan, limits, device);
  for (const PlanBuffer& buffer : planned.plan.buffers) {
    bytes -= is_on_device(request, buffer) ? buffer.spec.bytes() : 0;
  }
  if (request.expectation) {
    for (const auto& [name, tensor] : request.expectation->outputs) {
      check_tensor("the expected " + name, tensor.spec, limits, device);
      bytes += tensor.spec.bytes();
    }
  }
  DeviceAccess(engine, *request.placement, request.workspace.get(), context.cancellation)
      .account()
      .check("the call's tensors", bytes);
  if (request.expectation) {
    planned.reference.emplace(request, *request.expectation, planned.plan, device);
    check_tensors(planned.reference->op_plan(), limits, device);
  }
  if (request.job && device.exclusive && !engine.config.allow_unconfined_source) {
    throw error(Code::kFailedPrecondition,
                "{} is in exclusive-process mode, so clients' kernels would share a process; its "
                "operator can run MPS, or accept that with --allow-unconfined-source",
                device.id);
  }
  if (request.job || request.is_trial) {
    planned.checked = request.is_trial || !request.job->job().unchecked;
    planned.time_limit = time_limit_of(request, engine.config, device);
    if (request.kernel_time_seconds > planned.time_limit->count()) {
      planned.report.warnings.push_back(fmt::format(
          "a kernel time of {:g} s was asked for; the server's limit is {:g} s (--kernel-time)",
          request.kernel_time_seconds, planned.time_limit->count()));
    }
  }
  if (request.job && !(request.workspace && request.workspace->own_worker())) {
    request.placement->job_workers().expect_one();  // It starts while the source compiles.
  }
  return planned;
}

}  // namespace kiln
