// Run, Bench and Plan.

#include "base/text.h"
#include "server/engine/pieces.h"
#include "server/report/profile.h"
#include "server/rpc/handlers/handlers.h"
#include "server/rpc/wire/requests.h"
#include "server/rpc/wire/responses.h"
#include "server/rpc/wire/values.h"
#include "server/tuning/carry_over.h"

namespace kiln {
namespace {

constexpr uint64_t kMostValues = uint64_t{1} << 20;
constexpr uint64_t kReportBytes = 4096;
constexpr uint64_t kJobReportBytes = 2 << 20;  // with what was printed and the compiler's log

// An empty tensor such as [n, 0] still takes n lists.
void check_values_fit(const PlanBuffer& output) {
  Shape lists = output.spec.shape;
  lists.erase(std::ranges::find(lists, 0), lists.end());
  if (element_count(lists) > kMostValues) {
    throw too_large(output.name, "{} is {}, but VALUES holds at most {} elements; ask for DATA",
                    output.name, output.spec.text(), kMostValues);
  }
}

struct Carried {
  size_t buffer = 0;
  v1::OutputForm form = v1::DATA;
};

// How the response is to carry each output that has no destination.
std::vector<Carried> choose_forms(const Plan& plan, const Request& request,
                                  const v1::RunRequest& message, uint64_t max_message_bytes) {
  const v1::OutputForm asked = message.output_form();
  if (!v1::OutputForm_IsValid(asked)) {
    throw bad_argument("output_form", "output_form is {}, which this server does not know",
                       static_cast<int>(asked));
  }
  if (asked == v1::RESIDENT && !request.workspace) {
    throw bad_argument("output_form", "RESIDENT outputs need a workspace, and the call names none");
  }
  std::vector<Carried> carried;
  const uint64_t report_bytes =
      request.job ? std::min(kJobReportBytes, max_message_bytes / 2) : kReportBytes;
  uint64_t room = max_message_bytes - std::min(max_message_bytes, report_bytes);
  for (size_t i = 0; i < plan.buffers.size(); ++i) {
    const PlanBuffer& output = plan.buffers[i];
    if (!output.is_output() || request.destinations.contains(output.name)) {
      continue;
    }
    const bool limited = message.max_data_bytes() != 0;
    const uint64_t most = limited ? std::min(room, message.max_data_bytes()) : room;
    const uint64_t bytes = output.spec.bytes();
    if (asked == v1::RESIDENT || (bytes > most && limited && request.workspace)) {
      carried.push_back({i, v1::RESIDENT});
      continue;
    }
    if (bytes > most) {
      throw too_large(output.name,
                      "{} takes {} bytes, but the response has room for {}; keep it resident in a "
                      "workspace and read it in chunks",
                      output.name, bytes, most);
    }
    if (asked == v1::VALUES) {
      check_values_fit(output);
    }
    room -= bytes;
    carried.push_back({i, asked});
  }
  return carried;
}

void describe_outputs(const Plan& plan, google::protobuf::Map<std::string, v1::Tensor>& outputs) {
  for (const PlanBuffer& buffer : plan.buffers) {
    if (buffer.is_output()) {
      write_message(buffer.spec, outputs[buffer.name]);
    }
  }
}

SamplingRule sampling_for(uint32_t samples, const Limits& limits, const DeviceFacts& device) {
  if (samples > limits.samples) {
    throw over_limit("max-samples", fmt::format("samples is {}", samples),
                     std::to_string(limits.samples));
  }
  SamplingRule rule{.least = 50, .most = 1000, .noise = 0.0025, .patience_us = 1e6};
  if (samples > 0 || device.emulated) {
    rule = SamplingRule::exactly(samples > 0 ? samples : 3);
  }
  rule.most = std::min(rule.most, limits.samples);
  if (limits.bench_time.count() > 0) {
    rule.patience_us = std::min(rule.patience_us, 1e6 * seconds_in(limits.bench_time));
  }
  return rule;
}

void write_throughput(Engine& engine, const RequestContext& context, Supervisor& supervisor,
                      const std::optional<Arithmetic>& arithmetic, v1::BenchResponse& response) {
  // Without a workspace, so in the shared worker.
  DeviceAccess access(engine, supervisor, nullptr, context.cancellation);
  access.lift_limit();
  const auto time = [&](const Plan& plan, std::vector<Binding> bindings, Timing timing) {
    const auto fetched = engine.jit.fetch(plan, access.device().arch(), context.cancellation);
    return access.run({plan, images_of(fetched), std::move(bindings), timing}).times_us;
  };
  const Ceiling ceiling = engine.ceilings.find(
      access.device(), arithmetic ? std::optional(arithmetic->dtype) : std::nullopt, time,
      context.cancellation);
  const double work = arithmetic ? arithmetic->flops : static_cast<double>(response.bytes_moved());
  v1::Throughput& message = *response.mutable_throughput();
  message.set_bound(arithmetic ? v1::Throughput::ARITHMETIC : v1::Throughput::BANDWIDTH);
  message.set_rate(response.median_us() > 0 ? work / response.median_us() * 1e6 : 0);
  if (ceiling.rate > 0) {
    message.set_ceiling(ceiling.rate);
    message.set_share(message.rate() / ceiling.rate);
    message.set_ceiling_method(ceiling.method);
  } else {
    response.mutable_report()->add_warnings(valid_utf8(
        "the device's ceiling could not be measured, so no share is given: " + ceiling.problem));
  }
}

// Writing a line takes a good part of a short call's time, so most are at the debug level.
void log_call(const RequestContext& context, const Request& request, const Report& report) {
  static constexpr std::string_view kLine =
      "{} on {}: cache {}, compile {:.1f} ms, kernel {:.1f} us";
  const std::string& name = request.program->signature().name;
  if (report.cache == CacheSource::kMemory) {
    context.log.debug(kLine, name, report.device.id, "MEMORY", report.compile_ms, report.kernel_us);
  } else {
    context.log.info(kLine, name, report.device.id,
                     v1::CacheSource_Name(static_cast<v1::CacheSource>(report.cache)),
                     report.compile_ms, report.kernel_us);
  }
}

}  // namespace

void handle(Engine& engine, const RequestContext& context, const v1::RunRequest& message,
            v1::RunResponse& response) {
  const Request request = resolve(message, engine, context);
  const Invocation call{engine, context, request};
  Planned planned = admit(call, plan_with_data(call));
  const std::vector<PlanBuffer> buffers = planned.plan.buffers;
  const std::vector<Carried> carried =
      choose_forms(planned.plan, request, message, engine.config.max_message_bytes);
  auto& outputs = *response.mutable_outputs();
  describe_outputs(planned.plan, outputs);
  Delivery delivery;
  for (const auto& [i, form] : carried) {
    if (form == v1::RESIDENT) {
      delivery.resident.insert(i);
    } else {
      std::string& data = *outputs[buffers[i].name].mutable_data();
      data.resize(buffers[i].spec.bytes());
      delivery.sinks[i] = std::as_writable_bytes(std::span(data));
    }
  }
  const std::optional<Report> of_pieces = run_in_pieces(call, planned);
  const Executed executed =
      of_pieces ? Executed{*of_pieces}
                : execute(call, link(call, compile(call, std::move(planned))), delivery);
  for (const auto& [i, form] : carried) {
    v1::Tensor& tensor = outputs[buffers[i].name];
    if (form == v1::RESIDENT) {
      tensor.set_handle(request.workspace->add({buffers[i].spec, executed.resident.at(i)}));
    } else if (form == v1::VALUES) {
      const std::string data = std::move(*tensor.mutable_data());
      write_values(buffers[i].spec, std::as_bytes(std::span(data)), *tensor.mutable_values());
    }
  }
  write_report(executed.report, context.log, *response.mutable_report());
  log_call(context, request, executed.report);
}

void handle(Engine& engine, const RequestContext& context, const v1::BenchRequest& message,
            v1::BenchResponse& response) {
  const Request request = resolve(message.call(), engine, context);
  const Invocation call{engine, context, request};
  Planned planned = admit(call, plan_with_data(call));
  const std::optional<Arithmetic> arithmetic = planned.plan.arithmetic;
  response.set_bytes_moved(planned.plan.bytes_of(BufferRole::kInput) +
                           planned.plan.bytes_of(BufferRole::kOutput) +
                           2 * planned.plan.bytes_of(BufferRole::kInPlace));
  const Limits& limits = engine.config.limits;
  const SamplingRule rule = sampling_for(message.samples(), limits, planned.report.device);
  Timer timer(call, link(call, compile(call, std::move(planned))));
  const Measurement measurement = timer.time(rule, !message.warm_l2());
  write_message(measurement, response);
  write_report(timer.report(), context.log, *response.mutable_report());
  if (measurement.samples_us.size() < message.samples()) {
    response.mutable_report()->add_warnings(fmt::format(
        "only {} of {} runs were timed; the server's limit is {:g} s of them (--max-bench-time)",
        measurement.samples_us.size(), message.samples(), seconds_in(limits.bench_time)));
  }
  if (message.profile()) {
    const Profile profile = presentable(timer.profile(!message.warm_l2()));
    write_message(profile.lines, *response.mutable_profile());
    write_message(profile.kernels, *response.mutable_counters());
    response.set_diagnosis(timer.report().device.emulated ? diagnosis(profile.lines)
                                                          : diagnosis(profile));
  }
  if (!request.job && !timer.report().device.emulated) {
    write_throughput(engine, context, *request.placement, arithmetic, response);
  }
  log_call(context, request, timer.report());
}

void handle(Engine& engine, const RequestContext& context, const v1::PlanRequest& message,
            v1::PlanResponse& response) {
  const Request request = resolve(message.call(), engine, context);
  describe_outputs(plan({engine, context, request}).plan, *response.mutable_outputs());
}

}  // namespace kiln
