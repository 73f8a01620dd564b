#include "server/wire/requests.h"

#include "jit/compile/user_options.h"
#include "server/wire/values.h"

namespace kiln {
namespace {

DType read_dtype(const std::string& name, const v1::Tensor& tensor) {
  if (is_dtype(tensor.dtype())) {
    return static_cast<DType>(tensor.dtype());
  }
  if (tensor.dtype() != v1::DTYPE_UNSPECIFIED) {
    throw bad_argument(name, "{} has dtype number {}, which this server does not know", name,
                       static_cast<int>(tensor.dtype()));
  }
  if (!tensor.has_values() && !tensor.has_generator()) {
    throw bad_argument(name, "{} has no dtype; only values and generators may leave it out", name);
  }
  return tensor.generator().kind() == v1::Generator::RANDINT ? DType::kInt64 : DType::kFloat32;
}

Generator read_generator(const std::string& name, const v1::Generator& message) {
  if (message.kind() == v1::Generator::KIND_UNSPECIFIED ||
      !v1::Generator::Kind_IsValid(message.kind())) {
    throw bad_argument(name, "{}'s generator needs a kind: ZEROS, ONES, RAND, RANDN or RANDINT",
                       name);
  }
  return {.distribution = static_cast<Distribution>(message.kind()),
          .seed = message.seed(),
          .low = message.has_low() ? std::optional(message.low()) : std::nullopt,
          .high = message.has_high() ? std::optional(message.high()) : std::nullopt};
}

Storage read_tensor(const std::string& name, const v1::Tensor& tensor, TensorSpec& spec) {
  spec = {read_dtype(name, tensor), {tensor.shape().begin(), tensor.shape().end()}};
  check_shape(name, spec.shape);
  switch (tensor.storage_case()) {
    case v1::Tensor::kData:
      if (tensor.data().size() != spec.bytes()) {
        throw bad_argument(name, "{} is {}, which takes {} bytes, but {} were sent", name,
                           spec.text(), spec.bytes(), tensor.data().size());
      }
      return std::as_bytes(std::span(tensor.data()));
    case v1::Tensor::kValues:
      return read_values(name, tensor.values(), spec);
    case v1::Tensor::kGenerator:
      return read_generator(name, tensor.generator());
    case v1::Tensor::STORAGE_NOT_SET:
      break;
  }
  return {};
}

}  // namespace

Request read_request(const v1::RunRequest& message, const Registry& registry) {
  if (!message.has_op()) {
    throw bad_argument("op", "the call names no op; ListOps tells which there are");
  }
  Request request{.program = &registry.find(message.op()),
                  .device = {message.device(), message.require_gpu()}};
  Call call{.extra_outputs = {message.extra_outputs().begin(), message.extra_outputs().end()},
            .config = {message.config().begin(), message.config().end()}};
  for (const auto& [name, tensor] : message.inputs()) {
    request.storage[name] = read_tensor(name, tensor, call.inputs[name]);
  }
  for (const auto& [name, value] : message.attributes()) {
    if (auto attribute = read_attribute(name, value)) {
      call.attributes[name] = *std::move(attribute);
    }
  }
  request.call = complete_call(request.program->signature(), std::move(call));
  return request;
}

Specialisation read_source(const v1::Source& message, uint64_t most_bytes) {
  const std::string name = message.name().empty() ? "kernel.cu" : message.name();
  if (message.ByteSizeLong() > most_bytes) {
    throw too_large(name, "{} and its headers take {} bytes; the server's limit is {}", name,
                    message.ByteSizeLong(), most_bytes);
  }
  return {.source = std::make_shared<Source>(
              name, message.text(), Headers(message.headers().begin(), message.headers().end())),
          .constants = {message.defines().begin(), message.defines().end()},
          .kernels = {message.kernels().begin(), message.kernels().end()},
          .options = filter_user_options({message.options().begin(), message.options().end()})};
}

}  // namespace kiln
