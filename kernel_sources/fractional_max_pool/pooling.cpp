#include "kernel_sources/fractional_max_pool/pooling.h"

#include <fmt/format.h>

#include <cmath>

#include "jit/core/error.h"
#include "kernel_sources/common/operands.h"

namespace kiln {
namespace {

WindowRule rule_of(const Call& call) {
  const auto& convention = call.attribute<std::string>("convention");
  const bool has_kernel = call.attributes.contains("kernel_size");
  if (convention == "paddle") {
    return has_kernel ? WindowRule::kPaddleKernel : WindowRule::kPaddle;
  }
  if (convention == "torch" && !has_kernel) {
    throw bad_argument("kernel_size", "convention=torch needs a kernel_size");
  }
  if (convention == "pseudo" && has_kernel) {
    throw bad_argument("kernel_size",
                       "kernel_size is {}, but convention=pseudo sizes its own windows; leave it "
                       "out, or choose convention=paddle or convention=torch",
                       shape_text(call.attribute<Shape>("kernel_size")));
  }
  return has_kernel ? WindowRule::kTorch : WindowRule::kPseudo;
}

Extents output_extents(const Call& call, const Planes& in) {
  const bool by_size = call.attributes.contains("output_size");
  if (by_size == call.attributes.contains("output_ratio")) {
    throw bad_argument(
        "output_size", "the call has {}; expected one of them",
        by_size ? "both output_size and output_ratio" : "neither output_size nor output_ratio");
  }
  Extents extents{1, 1, 1};
  for (size_t axis = in.first_axis(); axis < kAxes; ++axis) {
    const int64_t whole = in.extents[axis];
    if (by_size) {
      extents[axis] = per_axis_from(call, "output_size", in.rank, 0)[axis];
      if (extents[axis] > whole) {
        throw bad_argument(
            "output_size", "output_size is {}; expected a {} of at most the input's {}",
            shape_text(call.attribute<Shape>("output_size")), axis_name(axis), whole);
      }
      continue;
    }
    const double ratio = per_axis(call, "output_ratio", in.rank, 1.0)[axis];
    const double extent = static_cast<double>(whole) * ratio;
    if (std::isnan(ratio) || ratio < 0 || extent >= static_cast<double>(whole + 1)) {
      throw bad_argument("output_ratio", "output_ratio is {} for the {}; expected 0 to 1", ratio,
                         axis_name(axis));
    }
    extents[axis] = static_cast<int64_t>(extent);
  }
  return extents;
}

void check_kernel(const Call& call, const Pooling& pooling) {
  for (size_t axis = pooling.in.first_axis(); axis < kAxes; ++axis) {
    const int64_t in = pooling.in.extents[axis];
    const int64_t out = pooling.out.extents[axis];
    if (pooling.kernel[axis] > in - out + 1) {
      throw bad_argument("kernel_size",
                         "kernel_size is {}; expected a {} of at most {}, for {} windows to fit "
                         "in {} cells",
                         shape_text(call.attribute<Shape>("kernel_size")), axis_name(axis),
                         in - out + 1, out, in);
    }
  }
}

void check_draw(const Call& call, const Pooling& pooling) {
  const bool torch = pooling.rule == WindowRule::kTorch;
  const std::string own = torch ? "random_samples" : "random_u";
  const std::string other = torch ? "random_u" : "random_samples";
  if (call.inputs.contains(other) || call.attributes.contains(other) ||
      call.extra_outputs.contains(other)) {
    throw bad_argument(other, "convention={} has no {}; its draw is {}",
                       call.attribute<std::string>("convention"), other, own);
  }
  if (call.attributes.contains("random_u")) {
    if (const double u = call.attribute<double>("random_u"); std::isnan(u) || u <= 0 || u >= 1) {
      throw bad_argument("random_u", "random_u is {}; expected more than 0 and less than 1", u);
    }
  }
  if (const auto samples = call.inputs.find("random_samples"); samples != call.inputs.end()) {
    require_float(call, "random_samples");
    Shape as_input = pooling.in.leading;
    as_input.push_back(static_cast<int64_t>(pooling.in.rank));
    if (samples->second.shape != as_input) {
      require_shape(call, "random_samples", pooling.samples_shape(),
                    "a sample for each plane and spatial axis");
    }
  }
}

}  // namespace

Pooling Pooling::of(const Call& call, size_t rank) {
  require_float(call, "input");
  Pooling pooling{.in = Planes::of_input(call, rank), .rule = rule_of(call)};
  pooling.out = {rank, pooling.in.leading, output_extents(call, pooling.in)};
  if (pooling.has_kernel()) {
    pooling.kernel = per_axis_from(call, "kernel_size", rank, 1);
    check_kernel(call, pooling);
  }
  check_draw(call, pooling);
  return pooling;
}

Shape Pooling::samples_shape() const {
  return {in.leading.size() == 2 ? in.leading.front() : 1, in.leading.back(),
          static_cast<int64_t>(in.rank)};
}

std::vector<AttributeSpec> pooling_attributes() {
  using enum AttributeType;
  return {
      {"output_size", "The output's extents: one for every axis, or one for each.", kIntList},
      {"output_ratio", "Instead, their ratios to the input's, rounded down.", kFloatList},
      {"kernel_size", "The window's extents. Torch needs it, and pseudo takes none.", kIntList},
      {"random_u", "Shifts the windows, except for torch: in (0, 1). Drawn if left out.", kFloat},
      {"seed", "Makes what is drawn repeatable.", kInt},
      {"return_mask", "Also return where each maximum was.", kBool, false},
      {"convention",
       "Whose rule places the windows and treats NaN.",
       kChoice,
       std::string("pseudo"),
       {"pseudo", "paddle", "torch"}}};
}

}  // namespace kiln
