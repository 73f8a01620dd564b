#include "kernel_sources/common/operands.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "jit/core/error.h"

namespace kiln {

BufferRef add_input(Plan& plan, const Call& call, const std::string& name) {
  return plan.add_buffer(name, BufferRole::kInput, call.inputs.at(name));
}

DType result_type(const Call& call, const std::vector<std::string>& inputs) {
  std::optional<DType> of_arrays;
  std::optional<DType> of_scalars;
  for (const std::string& name : inputs) {
    const TensorSpec& spec = call.inputs.at(name);
    if (is_float(spec.dtype)) {
      std::optional<DType>& widest = spec.shape.empty() ? of_scalars : of_arrays;
      widest = promote_floats(widest.value_or(spec.dtype), spec.dtype);
    }
  }
  if (!of_arrays && !of_scalars) {
    throw bad_argument(
        inputs[0], "{} is {}; one of {} must be float32, float64, float16 or bfloat16", inputs[0],
        name_of(call.inputs.at(inputs[0]).dtype), fmt::join(inputs, ", "));
  }
  return of_arrays ? *of_arrays : *of_scalars;
}

Shape broadcast_with(const Call& call, const std::string& name, const std::string& other) {
  const Shape& given = call.inputs.at(name).shape;
  const Shape& wanted = call.inputs.at(other).shape;
  const std::optional<Shape> shape = broadcast_shapes(wanted, given);
  if (!shape) {
    throw bad_argument(name, "{} has shape {}; expected {} or one that broadcasts with it", name,
                       shape_text(given), shape_text(wanted));
  }
  check_shape("the broadcast of the inputs", *shape);
  return *shape;
}

void require_shape(const Call& call, const std::string& name, const Shape& shape,
                   std::string_view what) {
  if (const Shape& given = call.inputs.at(name).shape; given != shape) {
    throw bad_argument(name, "{} has shape {}; expected {}, the shape of {}", name,
                       shape_text(given), shape_text(shape), what);
  }
}

std::string real_literal(double value, DType dtype) {
  return dtype == DType::kFloat64 ? exact_literal(value) : exact_literal(static_cast<float>(value));
}

}  // namespace kiln
