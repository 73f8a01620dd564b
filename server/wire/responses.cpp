#include "server/wire/responses.h"

#include "server/wire/utf8.h"
#include "server/wire/values.h"

namespace kiln {
namespace {

// A status travels in trailers, of which clients accept 8 KiB. The message is there twice: once
// percent-encoded, which can triple it, and once in base64.
constexpr size_t kMostMessageBytes = 1500;
constexpr size_t kMostNameBytes = 200;

void write_ports(const std::vector<TensorPort>& ports,
                 google::protobuf::RepeatedPtrField<v1::TensorDescription>& messages) {
  for (const TensorPort& port : ports) {
    v1::TensorDescription& message = *messages.Add();
    message.set_name(port.name);
    message.set_description(port.description);
    message.set_optional(port.optional);
  }
}

}  // namespace

void write_message(const Signature& signature, v1::OpDescription& message) {
  message.set_name(signature.name);
  message.set_summary(signature.summary);
  message.set_details(signature.details);
  write_ports(signature.inputs, *message.mutable_inputs());
  write_ports(signature.outputs, *message.mutable_outputs());
  for (const AttributeSpec& spec : signature.attributes) {
    v1::AttributeDescription& attribute = *message.add_attributes();
    attribute.set_name(spec.name);
    attribute.set_description(spec.description);
    attribute.set_type(static_cast<v1::AttributeDescription::Type>(spec.type));
    attribute.mutable_choices()->Assign(spec.choices.begin(), spec.choices.end());
    attribute.set_required(spec.required);
    if (spec.default_value) {
      write_attribute(*spec.default_value, *attribute.mutable_default_value());
    }
  }
  for (const Tunable& tunable : signature.tunables) {
    v1::TunableDescription& described = *message.add_tunables();
    described.set_name(tunable.name);
    described.mutable_values()->Assign(tunable.values.begin(), tunable.values.end());
  }
}

void write_message(const DeviceFacts& facts, v1::Device& message) {
  message.set_id(facts.id);
  message.set_name(facts.name);
  message.set_emulated(facts.emulated);
  message.set_arch(facts.arch());
  message.set_uuid(facts.uuid);
  message.set_sm_count(facts.sm_count);
  message.set_memory_bytes(facts.memory_bytes);
}

void write_message(const TierStats& stats, v1::CacheTierStats& message) {
  message.set_entries(stats.entries);
  message.set_bytes(stats.bytes);
  message.set_limit_bytes(stats.limit_bytes);
  message.set_hits(stats.hits);
  message.set_evictions(stats.evictions);
}

void write_message(const TensorSpec& spec, v1::Tensor& message) {
  message.set_dtype(static_cast<v1::DType>(spec.dtype));
  message.mutable_shape()->Assign(spec.shape.begin(), spec.shape.end());
}

void write_message(const Report& report, const Log& log, v1::RunReport& message) {
  write_message(report.device, *message.mutable_device());
  message.set_cache(static_cast<v1::CacheSource>(report.cache));
  message.set_compile_ms(report.compile_ms);
  message.set_kernel_us(report.kernel_us);
  message.mutable_warnings()->Assign(report.warnings.begin(), report.warnings.end());
  for (const auto& [name, value] : report.config) {
    (*message.mutable_config())[name] = value;
  }
  message.set_request_id(log.id());
}

v1::RpcStatus status_message(const Error& failure, const Log& log) {
  v1::ErrorDetail detail;
  detail.set_reason(static_cast<v1::ErrorDetail::Reason>(failure.detail().reason));
  detail.set_subject(valid_utf8(failure.detail().subject, kMostNameBytes));
  detail.set_suggestion(valid_utf8(failure.detail().suggestion, kMostNameBytes));
  if (failure.detail().index) {
    detail.set_index(*failure.detail().index);
  }
  detail.set_request_id(log.id());
  v1::RpcStatus status;
  status.set_code(static_cast<int>(failure.code()));
  status.set_message(valid_utf8(failure.what(), kMostMessageBytes));
  status.add_details()->PackFrom(detail);
  return status;
}

}  // namespace kiln
