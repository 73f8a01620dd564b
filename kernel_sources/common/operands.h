// The rules that ops share for the types and shapes of their inputs.
#pragma once

#include <string>
#include <vector>

#include "jit/core/program.h"

namespace kiln {

BufferRef add_input(Plan& plan, const Call& call, const std::string& name);

// The float type of a result computed from these inputs, by PyTorch's rule: integers never widen a
// float, and nor does a 0-d tensor widen one with axes. At least one must be a float.
DType result_type(const Call& call, const std::vector<std::string>& inputs);

// The shape that `name` and `other` broadcast to. If there is none, the error blames `name`.
Shape broadcast_with(const Call& call, const std::string& name, const std::string& other);

// Refuses the input `name` unless it has the shape of `what`, which is `shape`.
void require_shape(const Call& call, const std::string& name, const Shape& shape,
                   std::string_view what);

// `value` as a constant of the type that arithmetic on `dtype` is done in.
std::string real_literal(double value, DType dtype);

}  // namespace kiln
