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

std::string real_literal(double value, DType dtype) {
  return dtype == DType::kFloat64 ? exact_literal(value) : exact_literal(static_cast<float>(value));
}

}  // namespace kiln
