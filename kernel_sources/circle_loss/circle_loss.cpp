// Plans circle_loss: pack.cu and from_features.cu, or from_similarities.cu; then finish.cu.

#include <algorithm>

#include "kernel_sources/circle_loss/problem.h"
#include "kernel_sources/op.h"

namespace kiln {
namespace circle {
namespace {

constexpr uint32_t kFinishBlock = 128;
constexpr uint64_t kMostSegments = 32;

struct Tallies {
  Argument buffer = null_pointer();
  uint32_t segments = 0;
};

Tallies add_tallies(Plan& plan, const Problem& problem, uint32_t segments) {
  return {plan.add_buffer("tallies", BufferRole::kScratch,
                          {problem.real(), {segments, problem.rows, 4}}),
          segments};
}

Tiling tiling_for(const Problem& problem, const Config& config) {
  // Large tiles read the least, but a small batch has too few of them to fill the device.
  const bool large = problem.rows > 2048 && problem.dtype != DType::kFloat64;
  const auto chosen = [&](const char* name, uint32_t by_size) {
    return config.at(name) != 0 ? static_cast<uint32_t>(config.at(name)) : by_size;
  };
  return {.warps = chosen("WARPS", 4),
          .warp_rows = chosen("WARP_ROWS", large ? 32 : 16),
          .columns = chosen("COLUMNS", 64),
          .stages = chosen("STAGES", 3)};
}

class CircleLoss final : public Op {
 public:
  CircleLoss()
      : Op("circle_loss/finish.cu",
           {.name = "circle_loss",
            .summary = "Circle loss over the pairs of a batch, from features or similarities.",
            .details =
                "With s the similarity of a pair and m the margin, a pair with equal labels has "
                "the "
                "logit -gamma max(0, 1 + m - s) (s - 1 + m), and any other gamma max(0, s + m) (s "
                "- m).\n"
                "The loss is softplus of the sum of the two kinds' logsumexps, or 0 if a kind is "
                "missing.\nFeatures are used as given: normalise them first. Their similarity "
                "matrix "
                "is never stored.",
            .inputs = {{"features", "[B, D]. The similarities are features features^T.", true},
                       TensorPort::of_integers("labels", "[B], of any integer type."),
                       {"similarities", "[B, B], in place of features.", true}},
            .attributes = attributes(),
            .outputs = {{"output", "0-d."},
                        {"logsumexp_positive", "float64: 0-d, or [B] with per_anchor.", true},
                        {"logsumexp_negative", "The same for the negative pairs.", true}},
            .tunables = {{"WARPS", {4, 2, 8}},
                         {"WARP_ROWS", {0, 16, 32}},
                         {"COLUMNS", {0, 32, 64, 128}},
                         {"STAGES", {3, 2, 4}}}}) {}

  Plan plan(const Call& call, const DeviceFacts& device) const override {
    Plan plan;
    const Problem problem(plan, call, device);
    Tallies tallies;
    if (problem.rows > 0) {
      tallies = problem.from_features ? tally_features(plan, problem, call, device)
                                      : tally_similarities(plan, problem, call, device);
    }

    const auto blocks =
        static_cast<uint32_t>(std::max<uint64_t>(1, ceil_div(problem.rows, kFinishBlock)));
    const auto logsumexp = [&](const std::string& name) {
      return plan.add_buffer(
          name, call.extra_outputs.contains(name) ? BufferRole::kOutput : BufferRole::kScratch,
          {DType::kFloat64, problem.loss_shape()});
    };
    Constants constants = problem.formula;
    constants.insert({{"OUTPUT", std::string(device_type(problem.dtype))},
                      {"BLOCK", std::to_string(kFinishBlock)},
                      {"MULTIPLICITY", problem.from_features && problem.all_pairs ? "2" : "1"}});
    plan.add_launch(
        {source(), std::move(constants), {"finish_loss"}},
        {.grid = {blocks}, .block = {kFinishBlock}},
        {tallies.buffer, by_value(tallies.segments), by_value(problem.rows),
         plan.add_buffer("partials", BufferRole::kScratch, {problem.real(), {blocks, 4}}),
         CounterRef{}, plan.add_buffer("output", BufferRole::kOutput, {problem.dtype, {}}),
         logsumexp("logsumexp_positive"), logsumexp("logsumexp_negative")});
    return plan;
  }

 private:
  Tallies tally_features(Plan& plan, const Problem& problem, const Call& call,
                         const DeviceFacts& device) const {
    const Tiling tiling = tiling_for(problem, call.config);
    const Packed packed = plan_packing(plan, problem, pack_);
    // Enough blocks that the triangle's uneven rows even out.
    const uint64_t tiles = ceil_div(problem.rows, tiling.columns);
    const uint64_t wanted =
        ceil_div(uint64_t{32} * device.sm_count, ceil_div(problem.rows, tiling.block_rows()));
    const auto segment_tiles =
        static_cast<uint32_t>(ceil_div(tiles, std::min(wanted, kMostSegments)));
    Tallies tallies =
        add_tallies(plan, problem, static_cast<uint32_t>(ceil_div(tiles, segment_tiles)));
    plan.add_launch({from_features_, tiling.constants(problem), {"tally_features"}},
                    tiling.geometry(problem, tallies.segments, device),
                    {packed.features, packed.facts, by_value(problem.rows), by_value(packed.lines),
                     by_value(segment_tiles), tallies.buffer});
    return tallies;
  }

  Tallies tally_similarities(Plan& plan, const Problem& problem, const Call& call,
                             const DeviceFacts& device) const {
    const RowWalk walk(problem, call, device);
    Tallies tallies = add_tallies(plan, problem, walk.geometry.grid.y);
    plan.add_launch({from_similarities_, walk.constants, {"tally_similarities"}}, walk.geometry,
                    {problem.input, problem.labels, by_value(problem.rows),
                     by_value(walk.segment_columns), tallies.buffer});
    return tallies;
  }

  SourcePtr pack_ = embedded_source("circle_loss/pack.cu");
  SourcePtr from_features_ = embedded_source("circle_loss/from_features.cu");
  SourcePtr from_similarities_ = embedded_source("circle_loss/from_similarities.cu");
};

}  // namespace
}  // namespace circle

void add_circle_loss(OpList& ops) { ops.push_back(std::make_unique<circle::CircleLoss>()); }

}  // namespace kiln
