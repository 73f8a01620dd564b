#include "server/wire/requests.h"

#include <sys/random.h>

#include <algorithm>
#include <numeric>

#include "jit/compile/user_options.h"
#include "server/wire/values.h"

namespace kiln {
namespace {

constexpr size_t kIpcHandleBytes = 64;

DType read_dtype(const std::string& name, const v1::Tensor& tensor, DType default_dtype) {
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
  return tensor.generator().kind() == v1::Generator::RANDINT ? DType::kInt64 : default_dtype;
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

IpcPlace read_ipc(const std::string& name, const v1::CudaIpc& message) {
  if (message.handle().size() != kIpcHandleBytes) {
    throw bad_argument(name, "{}'s CUDA IPC handle has {} bytes; expected {}", name,
                       message.handle().size(), kIpcHandleBytes);
  }
  return {message.handle(), message.offset(), message.device_uuid()};
}

TensorSpec read_spec(const std::string& name, const v1::Tensor& tensor, const Workspace* workspace,
                     DType default_dtype) {
  if (workspace == nullptr &&
      (tensor.has_handle() || tensor.has_shared_memory() || tensor.has_cuda_ipc())) {
    throw bad_argument(name, "{} can only be reached through a workspace, and the call names none",
                       name);
  }
  std::optional<TensorSpec> resident;
  if (tensor.has_handle()) {
    resident = workspace->tensor(name, tensor.handle()).spec;
    if (tensor.dtype() == v1::DTYPE_UNSPECIFIED && tensor.shape().empty()) {
      return *resident;
    }
  }
  TensorSpec spec{read_dtype(name, tensor, default_dtype),
                  {tensor.shape().begin(), tensor.shape().end()}};
  check_shape(name, spec.shape);
  if (resident && resident->bytes() != spec.bytes()) {
    throw bad_argument(name, "{} is given as {}, but its handle holds {}", name, spec.text(),
                       resident->text());
  }
  return spec;
}

// Kernels use the widest loads that the addresses of all of a call's tensors allow.
void narrow_alignment(const Place& place, uint32_t& alignment) {
  if (const auto* ipc = std::get_if<IpcPlace>(&place)) {
    alignment = static_cast<uint32_t>(std::gcd(uint64_t{alignment}, ipc->offset));
  }
}

uint64_t draw_seed() {
  uint64_t seed = 0;
  if (getrandom(&seed, sizeof seed, 0) != sizeof seed) {
    throw system_failure("drawing a random seed");
  }
  return seed;
}

void read_destinations(const v1::RunRequest& message, Request& request) {
  for (const auto& [name, tensor] : message.destinations()) {
    Destination& destination = request.destinations[name];
    const Storage storage = read_tensor(name, tensor, request.workspace.get(), destination.spec);
    if (!std::holds_alternative<Place>(storage)) {
      throw bad_argument(name, "the destination of {} must be a handle, shared memory or CUDA IPC",
                         name);
    }
    destination.place = std::get<Place>(storage);
    narrow_alignment(destination.place, request.call.alignment);
    request.call.extra_outputs.insert(name);
  }
}

}  // namespace

Place read_place(const std::string& name, const v1::Place& message) {
  switch (message.kind_case()) {
    case v1::Place::kResident:
      return ResidentPlace{message.resident().handle(), message.resident().offset()};
    case v1::Place::kSharedMemory:
      return SharedPlace{message.shared_memory().region(), message.shared_memory().offset()};
    case v1::Place::kCudaIpc:
      return read_ipc(name, message.cuda_ipc());
    case v1::Place::KIND_NOT_SET:
      break;
  }
  throw bad_argument(name, "{} must be a resident tensor, shared memory or CUDA IPC", name);
}

Storage read_tensor(const std::string& name, const v1::Tensor& tensor, const Workspace* workspace,
                    TensorSpec& spec) {
  spec = read_spec(name, tensor, workspace, spec.dtype);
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
    case v1::Tensor::kHandle:
      return Place(ResidentPlace{tensor.handle()});
    case v1::Tensor::kSharedMemory:
      return Place(SharedPlace{tensor.shared_memory().region(), tensor.shared_memory().offset()});
    case v1::Tensor::kCudaIpc:
      if (tensor.cuda_ipc().offset() % size_of(spec.dtype) != 0) {
        throw bad_argument(name, "{} starts at offset {}, which is not a multiple of a {}'s size",
                           name, tensor.cuda_ipc().offset(), name_of(spec.dtype));
      }
      return Place(read_ipc(name, tensor.cuda_ipc()));
    case v1::Tensor::STORAGE_NOT_SET:
      break;
  }
  return {};
}

Request read_request(const v1::RunRequest& message, Engine& engine, const RequestContext& context) {
  if (!message.has_op()) {
    throw bad_argument("op", "the call names no op; ListOps tells which there are");
  }
  Request request{
      .program = &engine.registry.find(message.op()),
      .call = {.extra_outputs = {message.extra_outputs().begin(), message.extra_outputs().end()},
               .config = {message.config().begin(), message.config().end()},
               .random_seed = draw_seed()},
      .device = {message.device(), message.require_gpu()},
      .workspace = context.workspace};
  if (!message.workspace().empty()) {
    request.workspace = engine.workspaces.attach(message.workspace());
  }
  Call& call = request.call;
  for (const auto& [name, tensor] : message.inputs()) {
    const std::vector<TensorPort>& ports = request.program->signature().inputs;
    if (const auto port = std::ranges::find(ports, name, &TensorPort::name); port != ports.end()) {
      call.inputs[name].dtype = port->default_dtype;
    }
    const Storage& storage = request.storage[name] =
        read_tensor(name, tensor, request.workspace.get(), call.inputs[name]);
    if (const auto* place = std::get_if<Place>(&storage)) {
      narrow_alignment(*place, call.alignment);
    }
  }
  read_destinations(message, request);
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
