#include "kernel_sources/max_unpool/unpooling.h"

#include <fmt/format.h>

#include <algorithm>

#include "jit/core/error.h"
#include "kernel_sources/common/operands.h"

namespace kiln {
namespace {

// Holds any extent that 64-bit attributes can give.
using Wide = __int128_t;

Extents requested_extents(const Call& call, const Planes& in) {
  const auto& given = call.attribute<Shape>("output_size");
  if (given.size() <= in.rank) {
    return per_axis_from(call, "output_size", in.rank, 1);
  }
  const auto spatial = given.end() - static_cast<ptrdiff_t>(in.rank);
  Shape leading(given.begin(), spatial);
  if (in.leading.size() == 1 && leading.size() == 2 && leading[0] == 1) {
    leading.erase(leading.begin());
  }
  if (leading != in.leading) {
    throw bad_argument("output_size",
                       "output_size is {}; expected the spatial extents alone, or a whole shape "
                       "that starts with the input's {}",
                       shape_text(given), shape_text(in.leading));
  }
  Extents extents{1, 1, 1};
  std::copy(spatial, given.end(), extents.begin() + in.first_axis());
  return extents;
}

Extents output_extents(const Call& call, const Unpooling& geometry) {
  const bool requested = call.attributes.contains("output_size");
  Extents extents = requested ? requested_extents(call, geometry.in) : Extents{1, 1, 1};
  for (size_t axis = geometry.in.first_axis(); axis < kAxes; ++axis) {
    const Wide stride = geometry.stride[axis];
    const Wide natural = (geometry.in.extents[axis] - 1) * stride + geometry.kernel[axis] -
                         2 * Wide{geometry.padding[axis]};
    const Wide least = std::max<Wide>(natural - stride + 1, 1);
    const Wide most = requested ? natural + stride - 1 : natural;
    if (most < 1) {
      throw bad_argument("padding", "padding is {}, which leaves the output a {} of {}",
                         shape_text(call.attribute<Shape>("padding")), axis_name(axis), natural);
    }
    if (requested && (extents[axis] < least || extents[axis] > most)) {
      throw bad_argument("output_size", "output_size is {}; expected a {} from {} to {}",
                         shape_text(call.attribute<Shape>("output_size")), axis_name(axis), least,
                         most);
    }
    if (!requested && natural > INT64_MAX) {
      throw bad_argument("stride",
                         "kernel_size {}, stride {} and padding {} give the output a {} of {}, "
                         "which no tensor can have",
                         geometry.kernel[axis], stride, geometry.padding[axis], axis_name(axis),
                         natural);
    }
    extents[axis] = requested ? extents[axis] : static_cast<int64_t>(natural);
  }
  return extents;
}

}  // namespace

Unpooling Unpooling::of(const Call& call, size_t rank) {
  const TensorSpec& input = call.inputs.at("input");
  if (!is_float(input.dtype) && input.dtype != DType::kInt32 && input.dtype != DType::kInt64) {
    throw bad_argument("input",
                       "input is {}; expected float32, float64, float16, bfloat16, int32 or int64",
                       name_of(input.dtype));
  }
  Unpooling geometry{.in = Planes::of_input(call, rank)};
  require_offsets(call, "indices");
  require_shape(call, "indices", input.shape, "input");
  geometry.kernel = per_axis_from(call, "kernel_size", rank, 1);
  geometry.stride =
      call.attributes.contains("stride") ? per_axis_from(call, "stride", rank, 1) : geometry.kernel;
  geometry.padding = per_axis(call, "padding", rank, int64_t{0});
  geometry.out = {rank, geometry.in.leading, output_extents(call, geometry)};
  check_shape("output", geometry.out.shape());
  return geometry;
}

std::vector<AttributeSpec> unpooling_attributes() {
  return {
      {.name = "kernel_size",
       .description = "The pool's window: one extent for every axis, or one for each.",
       .type = AttributeType::kIntList,
       .required = true},
      {"stride", "The step between its windows. By default, kernel_size.", AttributeType::kIntList},
      {"padding", "The pool's padding on each side.", AttributeType::kIntList, Shape{0}},
      {"output_size",
       "The output's spatial extents, or its whole shape. Each is less than a stride away from "
       "its default, (in - 1) stride + kernel_size - 2 padding.",
       AttributeType::kIntList}};
}

}  // namespace kiln
