#include "client/cpp/wire.h"

#include <cmath>

#include "base/text.h"
#include "client/cpp/bad_input.h"

namespace kiln::client {

const std::string& Wire::text(const std::string& given) {
  return valid_utf8(given) == given ? given : throw bad_input("'{}' is not valid UTF-8", given);
}

void Wire::convert(const google::protobuf::Value& from, Value& to) {
  if (from.has_bool_value()) {
    to = from.bool_value();
  } else if (from.has_number_value()) {
    to = from.number_value();
  } else if (from.has_string_value()) {
    to = from.string_value();
  } else if (from.has_list_value()) {
    to = as<Value::List>(from.list_value().values());
  }
}

void Wire::convert(const Value& from, google::protobuf::Value& to) {
  constexpr int64_t kLargestExactInteger = int64_t{1} << 53;
  if (const auto* truth = from.get_if<bool>()) {
    to.set_bool_value(*truth);
  } else if (const auto* integer = from.get_if<int64_t>()) {
    if (*integer < -kLargestExactInteger || *integer > kLargestExactInteger) {
      to.set_string_value(std::to_string(*integer));
    } else {
      to.set_number_value(static_cast<double>(*integer));
    }
  } else if (const auto* number = from.get_if<double>()) {
    if (std::isfinite(*number)) {
      to.set_number_value(*number);
    } else {
      to.set_string_value(std::isnan(*number) ? "NaN" : *number > 0 ? "Infinity" : "-Infinity");
    }
  } else if (const auto* words = from.get_if<std::string>()) {
    to.set_string_value(text(*words));
  } else if (const auto* items = from.get_if<Value::List>()) {
    wire::copy<Wire>(*items, *to.mutable_list_value()->mutable_values());
  } else {
    to.set_null_value(google::protobuf::NULL_VALUE);
  }
}

void Wire::convert(const Input& from, v1::Tensor& to) {
  const auto describe = [&](const auto* held) {
    if (held != nullptr) {
      to = as<v1::Tensor>(Placeholder{held->dtype(), held->shape()});
    }
  };
  describe(from.get_if<Resident>());
  describe(from.get_if<SharedArray>());
  describe(from.get_if<Tensor>());
  if (const auto* placeholder = from.get_if<Placeholder>()) {
    to = as<v1::Tensor>(*placeholder);
  } else if (const auto* literal = from.get_if<Literal>()) {
    to = as<v1::Tensor>(*literal);
  } else if (const auto* generated = from.get_if<Generated>()) {
    to = as<v1::Tensor>(*generated);
    *to.mutable_generator() = as<v1::Generator>(*generated);
    to.mutable_generator()->set_kind(as<v1::Generator::Kind>(generated->distribution));
  }
}

void Wire::convert(const std::vector<int64_t>& from, v1::JobParameter& to) {
  to.mutable_values()->Add(from.begin(), from.end());
}

void Wire::convert(const Pointer& from, v1::JobPointer& to) {
  to.set_name(text(from.buffer));
  to.set_offset(text(from.offset.text()));
}

void Wire::convert(const Argument& from, v1::JobArgument& to) {
  if (const auto* integer = from.get_if<int64_t>()) {
    to.set_integer(*integer);
  } else if (const auto* large = from.get_if<uint64_t>()) {
    to.set_unsigned_integer(*large);
  } else if (const auto* number = from.get_if<double>()) {
    to.set_number(*number);
  } else if (const auto* expression = from.get_if<Expression>()) {
    to.set_expression(text(expression->text()));
  } else if (const auto* pointer = from.get_if<Pointer>()) {
    convert(*pointer, *to.mutable_buffer());
  } else if (const auto* map = from.get_if<TensorMap>()) {
    *to.mutable_tensor_map() = as<v1::JobTensorMap>(*map);
  } else if (const auto* raw = from.get_if<RawBytes>()) {
    to.set_raw(raw->bytes);
  } else {
    to.set_null(true);
  }
}

void Wire::convert(const Step& from, v1::JobStep& to) {
  if (const auto* launch = from.get_if<Launch>()) {
    (to = as<v1::JobStep>(*launch)).set_launch(text(launch->kernel));
  } else if (const auto* fill = from.get_if<Fill>()) {
    (to = as<v1::JobStep>(*fill)).set_fill(text(fill->place));
  } else if (const auto* copy = from.get_if<Copy>()) {
    (to = as<v1::JobStep>(*copy)).set_copy(text(copy->from));
  } else if (const auto* set = from.get_if<Set>()) {
    (to = as<v1::JobStep>(*set)).set_set(text(set->symbol));
  }
}

void Wire::convert(const Job& from, v1::Job& to) {
  wire::Fields<v1::Job>::write<Wire>(from, to);
  wire::copy<Wire>(from.steps, *to.mutable_step());
  for (const auto& [name, texts] : from.tune_texts) {
    if (from.tune.contains(name)) {
      throw bad_input("the tuning parameter {} is in both tune and tune_texts; keep one", name);
    }
    wire::copy<Wire>(texts, *(*to.mutable_tune())[text(name)].mutable_texts());
  }
}

RunResult result_of(v1::RunResponse&& response) {
  RunResult result = {.report = as<RunReport>(response.report())};
  for (auto& [name, tensor] : *response.mutable_outputs()) {
    const auto bytes = std::make_shared<const std::string>(std::move(*tensor.mutable_data()));
    const auto [dtype, shape] = as<Placeholder>(tensor);
    result.outputs[name] = Tensor(dtype, shape, std::as_bytes(std::span(*bytes)), bytes);
  }
  return result;
}

std::optional<ErrorDetail> detail_of(const v1::RpcStatus& status) {
  for (const google::protobuf::Any& packed : status.details()) {
    if (v1::ErrorDetail detail; packed.UnpackTo(&detail)) {
      return as<ErrorDetail>(detail);
    }
  }
  return std::nullopt;
}

Error error_of(const v1::RpcStatus& status) {
  return {as<Code>(status.code()), status.message(), detail_of(status).value_or(ErrorDetail())};
}

template <class Output>
Output Outputs<Output>::output(const std::string& name) const {
  if (const auto found = outputs.find(name); found != outputs.end()) {
    return found->second;
  }
  const auto names = std::views::keys(outputs);
  throw unknown_name("the result has no output", name, {names.begin(), names.end()});
}

template struct Outputs<Tensor>;
template struct Outputs<Resident>;
template struct Outputs<Placeholder>;

}  // namespace kiln::client
