// Run, Bench and Plan.

#include "server/handlers/handlers.h"
#include "server/wire/requests.h"
#include "server/wire/responses.h"
#include "server/wire/values.h"

namespace kiln {
namespace {

constexpr uint64_t kMostValues = uint64_t{1} << 20;
constexpr uint64_t kReportBytes = 4096;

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
  uint64_t room = max_message_bytes - std::min(max_message_bytes, kReportBytes);
  for (size_t i = 0; i < plan.buffers.size(); ++i) {
    const PlanBuffer& output = plan.buffers[i];
    if (output.role != BufferRole::kOutput || request.destinations.contains(output.name)) {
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
    if (buffer.role == BufferRole::kOutput) {
      write_message(buffer.spec, outputs[buffer.name]);
    }
  }
}

void log_call(const RequestContext& context, const Request& request, const Report& report) {
  context.log.info("{} on {}: cache {}, compile {:.1f} ms, kernel {:.1f} us",
                   request.program->signature().name, report.device.id,
                   v1::CacheSource_Name(static_cast<v1::CacheSource>(report.cache)),
                   report.compile_ms, report.kernel_us);
}

}  // namespace

void handle(Engine& engine, const RequestContext& context, const v1::RunRequest& message,
            v1::RunResponse& response) {
  const Request request = read_request(message, engine, context);
  Invocation invocation(engine, request, context);
  const std::vector<PlanBuffer>& buffers = invocation.plan().buffers;
  const std::vector<Carried> carried =
      choose_forms(invocation.plan(), request, message, engine.config.max_message_bytes);
  auto& outputs = *response.mutable_outputs();
  describe_outputs(invocation.plan(), outputs);
  for (const auto& [i, form] : carried) {
    if (form == v1::RESIDENT) {
      invocation.keep_resident(i);
    } else {
      std::string& data = *outputs[buffers[i].name].mutable_data();
      data.resize(buffers[i].spec.bytes());
      invocation.set_sink(i, std::as_writable_bytes(std::span(data)));
    }
  }
  invocation.run();
  for (const auto& [i, form] : carried) {
    v1::Tensor& tensor = outputs[buffers[i].name];
    if (form == v1::RESIDENT) {
      tensor.set_handle(request.workspace->add({buffers[i].spec, invocation.kept(i)}));
    } else if (form == v1::VALUES) {
      const std::string data = std::move(*tensor.mutable_data());
      write_values(buffers[i].spec, std::as_bytes(std::span(data)), *tensor.mutable_values());
    }
  }
  write_message(invocation.report(), context.log, *response.mutable_report());
  log_call(context, request, invocation.report());
}

void handle(Engine& engine, const RequestContext& context, const v1::BenchRequest& message,
            v1::BenchResponse& response) {
  const Request request = read_request(message.call(), engine, context);
  Invocation invocation(engine, request, context);
  const Measurement measurement = invocation.bench(message.samples(), !message.warm_l2());
  response.mutable_samples_us()->Assign(measurement.samples_us.begin(),
                                        measurement.samples_us.end());
  response.set_median_us(measurement.median_us);
  response.set_min_us(measurement.min_us);
  response.set_spread_us(measurement.spread_us);
  response.set_bytes_moved(measurement.bytes_moved);
  write_message(invocation.report(), context.log, *response.mutable_report());
  log_call(context, request, invocation.report());
}

void handle(Engine& engine, const RequestContext& context, const v1::PlanRequest& message,
            v1::PlanResponse& response) {
  const Request request = read_request(message.call(), engine, context);
  describe_outputs(request.program->plan(request.call, supervisor_for(engine, request).facts()),
                   *response.mutable_outputs());
}

}  // namespace kiln
