// Plans circle_loss_backward: prepare_backward.cu, and then similarities/backward.cu,
// from_features_backward.cu or the panels of hopper/.

#include <algorithm>
#include <bit>

#include "jit/core/error.h"
#include "kernel_sources/circle_loss/hopper/panels.h"
#include "kernel_sources/circle_loss/problem.h"
#include "kernel_sources/common/op.h"
#include "kernel_sources/common/operands.h"

namespace kiln {
namespace circle {
namespace {

constexpr uint32_t kMostGridRows = 65535;

std::string checked_type(const Call& call, const std::string& name, const Shape& shape) {
  const TensorSpec& spec = call.inputs.at(name);
  if (!is_float(spec.dtype) || spec.shape != shape) {
    throw bad_argument(name, "{} is {}; expected a float tensor of shape {}", name, spec.text(),
                       shape_text(shape));
  }
  return std::string(device_type(spec.dtype));
}

// A tiny batch is all launches. A huge one of narrow features needs S only once either way, and is
// spared the panels' memory.
bool suits_panels(const Problem& problem) {
  return problem.rows > 128 && (problem.width > 128 || problem.rows <= 32768);
}

Tiling backward_tiling(const Problem& problem, const Config& config, const DeviceFacts& device) {
  if (takes_wgmma(problem, config, device, suits_panels(problem))) {
    return Tiling::for_wgmma(problem, config);
  }
  return Tiling{.warps = chosen(config, "WARPS", 4),
                .columns = chosen(config, "COLUMNS", problem.is_large() ? 128 : 64),
                .stages = chosen(config, "STAGES", 3)}
      .fitted(config, device);
}

class CircleLossBackward final : public Op {
 public:
  CircleLossBackward()
      : Op("circle_loss/prepare_backward.cu",
           {.name = "circle_loss_backward",
            .summary = "The gradient of circle_loss.",
            .details =
                "The weights max(0, 1 + m - s) and max(0, s + m) are held constant, as the loss "
                "defines, so this is not what finite differences give.",
            .inputs = {{"features", "As in the forward call.", true},
                       TensorPort::of_integers("labels", "As in the forward call."),
                       {"grad_output", "0-d."},
                       {"logsumexp_positive", "From the forward call."},
                       {"logsumexp_negative", "From the forward call."},
                       {"similarities", "As in the forward call.", true}},
            .attributes = attributes(),
            .outputs = {{"grad_features", "If features were given."},
                        {"grad_similarities", "If similarities were."}},
            .tunables = {{"PRODUCT", {0, 1, 2}},
                         {"WARPS", {0, 2, 4, 8}},
                         {"COLUMNS", {0, 32, 64, 128}},
                         {"SLICE", {0, 64, 128, 256}},
                         {"STAGES", {0, 2, 3, 4, 6}},
                         {"PANEL", {0, 4, 8, 16, 32}}}}) {}

  Plan plan(const Call& call, const DeviceFacts& device) const override {
    Plan plan;
    const Problem problem(plan, call, device);
    const TensorSpec spec = plan.buffers[problem.input.buffer].spec;
    const BufferRef gradient = plan.add_buffer(
        problem.from_features ? "grad_features" : "grad_similarities", BufferRole::kOutput, spec);
    if (spec.count() == 0) {
      prepare(plan, problem, call);
    } else if (problem.from_features) {
      const double gradient_flops = 2.0 * problem.rows * problem.rows * problem.width;
      plan.arithmetic = {problem.similarity_flops() + gradient_flops, problem.dtype};
      const Tiling tiling = backward_tiling(problem, call.config, device);
      const Packing packing(plan, problem, tiling);
      const Normalisers normalisers = prepare(plan, problem, call, &packing);
      if (tiling.wgmma) {
        panels_.add_gradient(plan, problem, tiling, packing.packed, normalisers, gradient, call,
                             device);
      } else {
        grad_features(plan, problem, tiling, packing.packed, normalisers, gradient, call.config,
                      device);
      }
    } else {
      const Normalisers normalisers = prepare(plan, problem, call);
      const RowWalk walk(problem, call, device);
      plan.add_launch(
          {from_similarities_, walk.constants, {"grad_similarities"}}, walk.geometry,
          {problem.input, problem.labels, by_value(problem.rows), by_value(walk.segment_columns),
           normalisers.of_losses, normalisers.factor, gradient});
    }
    return plan;
  }

 private:
  Normalisers prepare(Plan& plan, const Problem& problem, const Call& call,
                      const Packing* packing = nullptr) const {
    Constants constants = problem.formula;
    constants.insert(
        {{"BLOCK", std::to_string(kPadding)},
         {"PACKING", packing != nullptr ? "1" : "0"},
         {"GRAD", checked_type(call, "grad_output", {})},
         {"POSITIVE", checked_type(call, "logsumexp_positive", problem.loss_shape())},
         {"NEGATIVE", checked_type(call, "logsumexp_negative", problem.loss_shape())}});
    const uint32_t losses = problem.per_anchor ? problem.rows : 1;
    auto blocks = static_cast<uint32_t>(std::max<uint64_t>(1, ceil_div(losses, kPadding)));
    const Normalisers normalisers{
        plan.add_buffer("normalisers", BufferRole::kScratch,
                        {problem.real(), {blocks, kPadding, 4}}),
        plan.add_buffer("factor", BufferRole::kScratch, {problem.real(), {}})};
    std::vector<Argument> arguments = {
        add_input(plan, call, "grad_output"),
        add_input(plan, call, "logsumexp_positive"),
        add_input(plan, call, "logsumexp_negative"),
        by_value(losses),
        plan.add_buffer("partials", BufferRole::kScratch, {DType::kFloat64, {blocks}}),
        CounterRef{},
        normalisers.of_losses,
        normalisers.factor};
    if (packing != nullptr) {
      constants.insert(packing->constants.begin(), packing->constants.end());
      arguments.insert(arguments.end(), packing->arguments.begin(), packing->arguments.end());
      blocks += packing->blocks;
    }
    plan.add_launch({source(), std::move(constants), {"prepare_backward"}},
                    {.grid = {blocks}, .block = {kPadding}}, std::move(arguments));
    return normalisers;
  }

  void grad_features(Plan& plan, const Problem& problem, const Tiling& tiling, const Packed& packed,
                     const Normalisers& normalisers, BufferRef gradient, const Config& config,
                     const DeviceFacts& device) const {
    // SLICE counts a row's 32-bit sums, which is what takes registers.
    const bool roomy = problem.is_large() && size_of(problem.dtype) == 2;
    const uint32_t slice_values =
        chosen(config, "SLICE", roomy ? 256 : 128) * 4 / size_of(problem.real());
    const uint32_t slice_lines =
        std::min(std::bit_ceil(packed.lines), slice_values / line_values(problem.dtype));
    Specialisation kernel = tiling.specialise(from_features_, "grad_features", problem);
    kernel.constants["SLICE"] = std::to_string(slice_lines);
    Geometry geometry = tiling.geometry(
        problem, std::min<uint64_t>(ceil_div(packed.lines, slice_lines), kMostGridRows), device);
    // Measured on an H100: beyond this, starting early costs up to a fifth more often than it pays.
    geometry.early = geometry.early && problem.rows <= 256;
    plan.add_launch(std::move(kernel), geometry,
                    {packed.features, packed.facts, by_value(problem.rows), by_value(packed.lines),
                     by_value(problem.width), normalisers.of_losses, normalisers.factor, gradient});
  }

  Panels panels_;
  SourcePtr from_features_ = op_source("circle_loss/from_features_backward.cu");
  SourcePtr from_similarities_ = op_source("circle_loss/similarities/backward.cu");
};

}  // namespace
}  // namespace circle

void add_circle_loss_backward(OpList& ops) {
  ops.push_back(std::make_unique<circle::CircleLossBackward>());
}

}  // namespace kiln
