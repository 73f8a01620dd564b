#include "client/cpp/encode.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/stubs/common.h>

#include <array>
#include <cmath>

#include "client/cpp/bad_input.h"
#include "kiln/v1/kiln.pb.h"

namespace kiln::client {
namespace {

// A map is a repeated message with these two fields.
constexpr int kMapKeyField = 1;
constexpr int kMapValueField = 2;
constexpr int64_t kLargestExactInteger = int64_t{1} << 53;

// Protobuf would send anything else, and the server would drop the request without a reason.
std::string utf8(const std::string& text) {
  if (!google::protobuf::internal::IsStructurallyValidUTF8(text)) {
    throw bad_input("'{}' is not valid UTF-8", text);
  }
  return text;
}

void fill(google::protobuf::Value& out, const Value& value) {
  if (const auto* truth = value.get_if<bool>()) {
    out.set_bool_value(*truth);
  } else if (const auto* integer = value.get_if<int64_t>()) {
    if (*integer < -kLargestExactInteger || *integer > kLargestExactInteger) {
      out.set_string_value(std::to_string(*integer));
    } else {
      out.set_number_value(static_cast<double>(*integer));
    }
  } else if (const auto* number = value.get_if<double>()) {
    if (std::isfinite(*number)) {
      out.set_number_value(*number);
    } else {
      out.set_string_value(std::isnan(*number) ? "NaN" : *number > 0 ? "Infinity" : "-Infinity");
    }
  } else if (const auto* text = value.get_if<std::string>()) {
    out.set_string_value(utf8(*text));
  } else if (const auto* items = value.get_if<Value::List>()) {
    google::protobuf::ListValue& list = *out.mutable_list_value();
    for (const Value& item : *items) {
      fill(*list.add_values(), item);
    }
  } else {
    out.set_null_value(google::protobuf::NULL_VALUE);
  }
}

v1::Tensor tensor_message(std::optional<DType> dtype, const Shape& shape) {
  v1::Tensor out;
  out.set_dtype(dtype ? static_cast<v1::DType>(*dtype) : v1::DTYPE_UNSPECIFIED);
  out.mutable_shape()->Add(shape.begin(), shape.end());
  return out;
}

// All of an input but a Tensor's bytes.
v1::Tensor input_message(const Input& input) {
  if (const auto* tensor = input.get_if<Tensor>()) {
    return tensor_message(tensor->dtype(), tensor->shape());
  }
  if (const auto* placeholder = input.get_if<Placeholder>()) {
    return tensor_message(placeholder->dtype, placeholder->shape);
  }
  if (const auto* literal = input.get_if<Literal>()) {
    v1::Tensor out = tensor_message(literal->dtype, {});
    fill(*out.mutable_values(), literal->values);
    return out;
  }
  const Generated& generated = *input.get_if<Generated>();
  v1::Tensor out = tensor_message(generated.dtype, generated.shape);
  v1::Generator& generator = *out.mutable_generator();
  generator.set_kind(static_cast<v1::Generator::Kind>(generated.distribution));
  generator.set_seed(generated.seed);
  if (generated.low) {
    generator.set_low(*generated.low);
  }
  if (generated.high) {
    generator.set_high(*generated.high);
  }
  return out;
}

// All of a call but its inputs.
v1::RunRequest call_message(const Call& call) {
  v1::RunRequest out;
  out.set_op(utf8(call.op()));
  for (const auto& [name, value] : call.attributes()) {
    fill((*out.mutable_attributes())[utf8(name)], value);
  }
  for (const auto& [name, value] : call.config()) {
    (*out.mutable_config())[utf8(name)] = value;
  }
  for (const std::string& name : call.extra_outputs()) {
    out.add_extra_outputs(utf8(name));
  }
  out.set_device(utf8(call.device()));
  out.set_require_gpu(call.requires_gpu());
  return out;
}

// The tag and the length that lead a string, bytes or message field.
std::string field_lead(int field, size_t length) {
  using google::protobuf::io::CodedOutputStream;
  constexpr uint32_t kLengthDelimited = 2;
  std::array<uint8_t, 16> lead{};
  uint8_t* end = CodedOutputStream::WriteTagToArray(field << 3 | kLengthDelimited, lead.data());
  end = CodedOutputStream::WriteVarint64ToArray(length, end);
  return {lead.data(), end};
}

// Makes the piece the content of a field.
void nest(WirePiece& piece, int field) {
  piece.head.insert(0, field_lead(field, piece.head.size() + piece.payload.bytes().size()));
}

// One entry of RunRequest.inputs, laid out so that the tensor's bytes come last. Going through
// protobuf's own classes would copy them twice.
WirePiece input_entry(const std::string& name, const Input& input) {
  WirePiece piece;
  if (const auto* tensor = input.get_if<Tensor>()) {
    piece.payload = *tensor;
    nest(piece, v1::Tensor::kDataFieldNumber);
  }
  piece.head.insert(0, input_message(input).SerializeAsString());
  nest(piece, kMapValueField);
  piece.head.insert(0, field_lead(kMapKeyField, name.size()) + utf8(name));
  nest(piece, v1::RunRequest::kInputsFieldNumber);
  return piece;
}

WireRequest whole(const google::protobuf::MessageLite& message) {
  return {{.head = message.SerializeAsString()}};
}

v1::CompileRequest compile_message(const CompileOptions& options) {
  v1::CompileRequest out;
  out.set_arch(utf8(options.arch));
  out.set_want_source(options.want_source);
  out.set_want_ptx(options.want_ptx);
  out.set_want_cubin(options.want_cubin);
  return out;
}

}  // namespace

WireRequest encode_describe(const std::string& op) {
  v1::DescribeOpRequest out;
  out.set_name(utf8(op));
  return whole(out);
}

WireRequest encode_run(const Call& call) {
  WireRequest pieces = whole(call_message(call));
  for (const auto& [name, input] : call.inputs()) {
    pieces.push_back(input_entry(name, input));
  }
  return pieces;
}

WireRequest encode_bench(const Call& call, const BenchOptions& options) {
  // A message field that occurs several times is merged, so each piece can be wrapped alone.
  WireRequest pieces = encode_run(call);
  for (WirePiece& piece : pieces) {
    nest(piece, v1::BenchRequest::kCallFieldNumber);
  }
  v1::BenchRequest out;
  out.set_samples(options.samples);
  out.set_warm_l2(options.warm_l2);
  pieces.push_back({.head = out.SerializeAsString()});
  return pieces;
}

WireRequest encode_compile(const Source& source, const CompileOptions& options) {
  v1::CompileRequest out = compile_message(options);
  v1::Source& message = *out.mutable_source();
  message.set_name(utf8(source.name));
  message.set_text(source.text);
  for (const auto& [name, text] : source.headers) {
    (*message.mutable_headers())[utf8(name)] = text;
  }
  for (const auto& [name, value] : source.defines) {
    (*message.mutable_defines())[utf8(name)] = utf8(value);
  }
  for (const std::string& option : source.options) {
    message.add_options(utf8(option));
  }
  for (const std::string& kernel : source.kernels) {
    message.add_kernels(utf8(kernel));
  }
  return whole(out);
}

WireRequest encode_compile(const Call& call, const CompileOptions& options) {
  v1::CompileRequest out = compile_message(options);
  *out.mutable_call() = call_message(call);
  for (const auto& [name, input] : call.inputs()) {
    (*out.mutable_call()->mutable_inputs())[utf8(name)] = input_message(input);
  }
  return whole(out);
}

WireRequest encode_prune(const PruneOptions& options) {
  v1::PruneCacheRequest out;
  if (options.max_bytes) {
    out.set_max_bytes(*options.max_bytes);
  }
  if (options.max_age) {
    out.set_max_age_seconds(options.max_age->count());
  }
  return whole(out);
}

}  // namespace kiln::client
