// Run and Bench.

#include "server/handlers/handlers.h"
#include "server/wire/requests.h"
#include "server/wire/responses.h"
#include "server/wire/values.h"

namespace kiln {
namespace {

constexpr uint64_t kMostValues = uint64_t{1} << 20;
constexpr uint64_t kReportBytes = 4096;

void check_outputs_fit(const Plan& plan, v1::OutputForm form, uint64_t max_message_bytes) {
  if (!v1::OutputForm_IsValid(form)) {
    throw bad_argument("output_form", "output_form is {}, which this server does not know",
                       static_cast<int>(form));
  }
  if (const uint64_t bytes = plan.bytes_of(BufferRole::kOutput);
      bytes + kReportBytes > max_message_bytes) {
    throw too_large("output", "the outputs take {} bytes, but a message holds at most {}", bytes,
                    max_message_bytes);
  }
  for (const PlanBuffer& buffer : plan.buffers) {
    // An empty tensor such as [n, 0] still takes n lists.
    Shape lists = buffer.spec.shape;
    lists.erase(std::ranges::find(lists, 0), lists.end());
    if (form == v1::VALUES && buffer.role == BufferRole::kOutput &&
        element_count(lists) > kMostValues) {
      throw too_large(buffer.name, "{} is {}, but VALUES holds at most {} elements; ask for DATA",
                      buffer.name, buffer.spec.text(), kMostValues);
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
  const Request request = read_request(message, engine.registry);
  Invocation invocation(engine, request, context);
  const std::vector<PlanBuffer>& buffers = invocation.plan().buffers;
  check_outputs_fit(invocation.plan(), message.output_form(), engine.config.max_message_bytes);
  for (size_t i = 0; i < buffers.size(); ++i) {
    if (buffers[i].role == BufferRole::kOutput) {
      v1::Tensor& tensor = (*response.mutable_outputs())[buffers[i].name];
      write_message(buffers[i].spec, tensor);
      tensor.mutable_data()->resize(buffers[i].spec.bytes());
      invocation.set_sink(i, std::as_writable_bytes(std::span(*tensor.mutable_data())));
    }
  }
  invocation.run();
  for (const PlanBuffer& buffer : buffers) {
    if (message.output_form() == v1::VALUES && buffer.role == BufferRole::kOutput) {
      v1::Tensor& tensor = response.mutable_outputs()->at(buffer.name);
      const std::string data = std::move(*tensor.mutable_data());
      write_values(buffer.spec, std::as_bytes(std::span(data)), *tensor.mutable_values());
    }
  }
  write_message(invocation.report(), context.log, *response.mutable_report());
  log_call(context, request, invocation.report());
}

void handle(Engine& engine, const RequestContext& context, const v1::BenchRequest& message,
            v1::BenchResponse& response) {
  const Request request = read_request(message.call(), engine.registry);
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

}  // namespace kiln
