#include "client/cpp/decode.h"

#include "kiln/v1/kiln.pb.h"

namespace kiln::client {
namespace {

Value decode(const google::protobuf::Value& value);
TensorDescription decode(const v1::TensorDescription& tensor);
AttributeDescription decode(const v1::AttributeDescription& attribute);
TunableDescription decode(const v1::TunableDescription& tunable);
KernelResources decode(const v1::KernelResources& kernel);
CompiledImage decode(const v1::CompiledImage& image);
DeviceStatus decode(const v1::DeviceStatus& status);

template <typename Repeated>
auto copy_each(const Repeated& items) {
  return std::vector<typename Repeated::value_type>(items.begin(), items.end());
}

template <typename Repeated>
auto decode_each(const Repeated& items) {
  std::vector<decltype(decode(items[0]))> decoded;
  decoded.reserve(items.size());
  for (const auto& item : items) {
    decoded.push_back(decode(item));
  }
  return decoded;
}

Value decode(const google::protobuf::Value& value) {
  switch (value.kind_case()) {
    case google::protobuf::Value::kBoolValue:
      return value.bool_value();
    case google::protobuf::Value::kNumberValue:
      return value.number_value();
    case google::protobuf::Value::kStringValue:
      return value.string_value();
    case google::protobuf::Value::kListValue:
      return decode_each(value.list_value().values());
    default:
      return {};
  }
}

TensorDescription decode(const v1::TensorDescription& tensor) {
  return {tensor.name(), tensor.description(), tensor.optional()};
}

AttributeDescription decode(const v1::AttributeDescription& attribute) {
  return {.name = attribute.name(),
          .description = attribute.description(),
          .type = static_cast<AttributeType>(attribute.type()),
          .default_value = decode(attribute.default_value()),
          .choices = copy_each(attribute.choices()),
          .required = attribute.required()};
}

TunableDescription decode(const v1::TunableDescription& tunable) {
  return {tunable.name(), copy_each(tunable.values())};
}

KernelResources decode(const v1::KernelResources& kernel) {
  return {.name = kernel.name(),
          .lowered_name = kernel.lowered_name(),
          .registers = kernel.registers(),
          .shared_bytes = kernel.shared_bytes(),
          .stack_bytes = kernel.stack_bytes(),
          .spill_bytes = kernel.spill_bytes()};
}

CompiledImage decode(const v1::CompiledImage& image) {
  return {.name = image.name(),
          .key = image.key(),
          .cache = static_cast<CacheSource>(image.cache()),
          .compile_ms = image.compile_ms(),
          .log = image.log(),
          .kernels = decode_each(image.kernels()),
          .source = image.source(),
          .ptx = image.ptx(),
          .cubin = image.cubin()};
}

DeviceStatus decode(const v1::DeviceStatus& status) {
  return {.device = client::decode(status.device()),
          .ready = status.ready(),
          .problem = status.problem(),
          .worker_pid = status.worker_pid(),
          .worker_restarts = status.worker_restarts(),
          .used_bytes = status.used_bytes(),
          .reserved_bytes = status.reserved_bytes()};
}

RunReport decode(const v1::RunReport& report) {
  return {.device = client::decode(report.device()),
          .cache = static_cast<CacheSource>(report.cache()),
          .compile_ms = report.compile_ms(),
          .kernel_us = report.kernel_us(),
          .warnings = copy_each(report.warnings()),
          .config = {report.config().begin(), report.config().end()},
          .request_id = report.request_id()};
}

CacheTierStats decode(const v1::CacheTierStats& tier) {
  return {.entries = tier.entries(),
          .bytes = tier.bytes(),
          .limit_bytes = tier.limit_bytes(),
          .hits = tier.hits(),
          .evictions = tier.evictions()};
}

std::optional<ErrorDetail> detail_of(const v1::RpcStatus& status) {
  for (const google::protobuf::Any& packed : status.details()) {
    if (v1::ErrorDetail detail; packed.UnpackTo(&detail)) {
      return ErrorDetail{.reason = static_cast<Reason>(detail.reason()),
                         .subject = detail.subject(),
                         .suggestion = detail.suggestion(),
                         .index = detail.has_index() ? std::optional(detail.index()) : std::nullopt,
                         .request_id = detail.request_id()};
    }
  }
  return std::nullopt;
}

}  // namespace

Device decode(const v1::Device& device) {
  return {.id = device.id(),
          .name = device.name(),
          .emulated = device.emulated(),
          .arch = device.arch(),
          .sm_count = device.sm_count(),
          .memory_bytes = device.memory_bytes(),
          .uuid = device.uuid()};
}

Error decode(const v1::RpcStatus& status) {
  return {static_cast<Code>(status.code()), status.message(),
          detail_of(status).value_or(ErrorDetail())};
}

Placeholder decode_spec(const v1::Tensor& tensor) {
  return {static_cast<DType>(tensor.dtype()), copy_each(tensor.shape())};
}

PlanResult decode(const v1::PlanResponse& response) {
  PlanResult result;
  for (const auto& [name, tensor] : response.outputs()) {
    result.outputs[name] = decode_spec(tensor);
  }
  return result;
}

OpDescription decode(const v1::OpDescription& op) {
  return {.name = op.name(),
          .summary = op.summary(),
          .details = op.details(),
          .inputs = decode_each(op.inputs()),
          .attributes = decode_each(op.attributes()),
          .outputs = decode_each(op.outputs()),
          .tunables = decode_each(op.tunables())};
}

RunResult decode(v1::RunResponse&& response) {
  RunResult result = {.report = decode(response.report())};
  for (auto& [name, tensor] : *response.mutable_outputs()) {
    const auto bytes = std::make_shared<const std::string>(std::move(*tensor.mutable_data()));
    result.outputs[name] = Tensor(static_cast<DType>(tensor.dtype()), copy_each(tensor.shape()),
                                  std::as_bytes(std::span(*bytes)), bytes);
  }
  return result;
}

BenchResult decode(const v1::BenchResponse& response) {
  return {.report = decode(response.report()),
          .samples_us = copy_each(response.samples_us()),
          .median_us = response.median_us(),
          .min_us = response.min_us(),
          .spread_us = response.spread_us(),
          .bytes_moved = response.bytes_moved()};
}

CompileResult decode(const v1::CompileResponse& response) {
  return {.ok = response.ok(),
          .error_log = response.error_log(),
          .arch = response.arch(),
          .images = decode_each(response.images())};
}

ServerInfo decode(const v1::GetServerInfoResponse& response) {
  return {.version = response.version(),
          .devices = decode_each(response.devices()),
          .nvrtc_version = response.nvrtc_version(),
          .nvrtc_build = response.nvrtc_build(),
          .compilers_confined = response.compilers_confined(),
          .max_message_bytes = response.max_message_bytes(),
          .max_rank = response.max_rank(),
          .uptime_seconds = response.uptime_seconds(),
          .notes = copy_each(response.notes()),
          .workspaces = response.workspaces()};
}

CacheStats decode(const v1::GetCacheStatsResponse& response) {
  return {.memory = decode(response.memory()),
          .disk = decode(response.disk()),
          .modules = decode(response.modules()),
          .directory = response.directory(),
          .compiles = response.compiles(),
          .damaged = response.damaged(),
          .write_failures = response.write_failures()};
}

std::optional<ErrorDetail> decode_error_detail(const std::string& trailer) {
  v1::RpcStatus status;
  if (!status.ParseFromString(trailer)) {
    return std::nullopt;
  }
  return detail_of(status);
}

}  // namespace kiln::client
