// Plans circle_loss: small_batch.cu; or pack.cu where it is needed and then triangle.cu; or else
// pack.cu and anchors.cu, or similarities/forward.cu, and then finish.cu.

#include <algorithm>
#include <bit>

#include "kernel_sources/circle_loss/problem.h"
#include "kernel_sources/common/op.h"

namespace kiln {
namespace circle {
namespace {

constexpr uint32_t kFinishBlock = 128;
constexpr uint32_t kSmallRows = 16;  // in a tile of small_batch.cu
constexpr uint64_t kMostSegments = 32;
constexpr uint64_t kLongestRun = 256;  // of tiles, which bounds the rounding in a thread's sums
constexpr uint64_t kMostBlocks = 1 << 20;

struct Tallies {
  Argument buffer = null_pointer();
  uint32_t segments = 0;
};

Tallies add_tallies(Plan& plan, const Problem& problem, uint32_t segments) {
  return {plan.add_buffer("tallies", BufferRole::kScratch,
                          {problem.real(), {segments, problem.rows, 4}}),
          segments};
}

struct Defaults {
  Tiling tiling;
  uint32_t blocks_per_sm = 12;
};

// As tuned on an H100.
Defaults defaults_for(const Problem& problem) {
  if (problem.per_anchor) {
    return {{4, problem.is_large() ? 32U : 16U, 64, 3}};
  }
  if (!problem.is_large()) {
    return {problem.rows <= 512 && problem.width > 256 ? Tiling{1, 16, 16, 8}
                                                       : Tiling{4, 16, 32, 4}};
  }
  if (problem.width > 256) {
    return {{4, 32, 128, 3}, 2};
  }
  return {problem.dtype == DType::kFloat32 ? Tiling{4, 32, 64, 3} : Tiling{4, 32, 32, 2}};
}

Tiling tiling_for(const Problem& problem, const Config& config, const DeviceFacts& device) {
  if (takes_wgmma(problem, config, device, problem.rows > 1024)) {
    return Tiling::for_wgmma(problem, config);
  }
  const Tiling usual = defaults_for(problem).tiling;
  return Tiling{.warps = chosen(config, "WARPS", usual.warps),
                .warp_rows = chosen(config, "WARP_ROWS", usual.warp_rows),
                .columns = chosen(config, "COLUMNS", usual.columns),
                .stages = chosen(config, "STAGES", usual.stages)}
      .fitted(config, device);
}

// It has no tunables, so to set any is to ask for tiles.
bool is_small_batch(const Problem& problem, const Config& config) {
  return problem.dtype == DType::kFloat32 && problem.rows <= 384 && problem.width <= 1024 &&
         std::ranges::all_of(config, [](const auto& tunable) { return tunable.second == 0; });
}

// Whether the triangle does without packing. With wgmma each tile then indexes its own labels. As
// measured on an H200, that costs more than the packing where rows are many and narrow.
bool reads_in_place(const Problem& problem, const Tiling& tiling) {
  return problem.dtype != DType::kFloat32 && problem.alignment == 16 && problem.width > 0 &&
         problem.width % line_values(problem.dtype) == 0 &&
         (!tiling.wgmma || problem.rows <= uint64_t{16} * problem.width);
}

uint32_t small_tiles(uint32_t rows, uint32_t columns) {
  uint32_t tiles = 0;
  for (uint32_t top = 0; top < rows; top += kSmallRows) {
    tiles += static_cast<uint32_t>(ceil_div(rows - top, columns));
  }
  return tiles;
}

// Those with which the busiest multiprocessor reads the fewest rows.
uint32_t small_tile_columns(uint32_t rows, const DeviceFacts& device) {
  return std::ranges::min({16U, 24U, 32U}, {}, [&](uint32_t columns) {
    return ceil_div(small_tiles(rows, columns), device.sm_count) * (kSmallRows + columns);
  });
}

uint64_t tiles_in_triangle(uint64_t rows, const Tiling& tiling) {
  uint64_t tiles = 0;
  for (uint64_t top = 0; top < rows; top += tiling.block_rows()) {
    tiles += ceil_div(rows, tiling.columns) - top / tiling.columns;
  }
  return tiles;
}

// The loss and the two logsumexps.
std::vector<Argument> with_results(std::vector<Argument> arguments, Plan& plan,
                                   const Problem& problem, const Call& call) {
  arguments.emplace_back(plan.add_buffer("output", BufferRole::kOutput, {problem.dtype, {}}));
  for (const char* name : {"logsumexp_positive", "logsumexp_negative"}) {
    arguments.emplace_back(plan.add_buffer(
        name, call.extra_outputs.contains(name) ? BufferRole::kOutput : BufferRole::kScratch,
        {DType::kFloat64, problem.loss_shape()}));
  }
  return arguments;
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
            .tunables = {{"PRODUCT", {0, 1, 2}},
                         {"WARPS", {0, 1, 2, 4, 8}},
                         {"WARP_ROWS", {0, 16, 32}},
                         {"COLUMNS", {0, 16, 32, 64, 128}},
                         {"STAGES", {0, 2, 3, 4, 6, 8}},
                         {"BLOCKS_PER_SM", {0, 1, 2, 3, 4, 12}}}}) {}

  Plan plan(const Call& call, const DeviceFacts& device) const override {
    Plan plan;
    const Problem problem(plan, call, device);
    if (problem.rows > 0 && problem.from_features) {
      plan.arithmetic = {problem.similarity_flops(), problem.dtype};
      if (!problem.per_anchor) {
        if (is_small_batch(problem, call.config)) {
          plan_small_batch(plan, problem, call, device);
        } else {
          plan_triangle(plan, problem, call, device);
        }
        return plan;
      }
    }
    Tallies tallies;
    if (problem.rows > 0) {
      tallies = problem.from_features ? tally_anchors(plan, problem, call, device)
                                      : tally_similarities(plan, problem, call, device);
    }

    const auto blocks =
        static_cast<uint32_t>(std::max<uint64_t>(1, ceil_div(problem.rows, kFinishBlock)));
    Constants constants = problem.formula;
    constants.insert({{"OUTPUT", std::string(device_type(problem.dtype))},
                      {"BLOCK", std::to_string(kFinishBlock)}});
    plan.add_launch(
        {source(), std::move(constants), {"finish_loss"}},
        {.grid = {blocks}, .block = {kFinishBlock}},
        with_results(
            {tallies.buffer, by_value(tallies.segments), by_value(problem.rows),
             plan.add_buffer("partials", BufferRole::kScratch, {problem.real(), {blocks, 4}}),
             CounterRef{}},
            plan, problem, call));
    return plan;
  }

 private:
  Packed plan_packing(Plan& plan, const Problem& problem, const Tiling& tiling) const {
    const Packing packing(plan, problem, tiling);
    plan.add_launch({pack_, packing.constants, {"pack_features"}},
                    {.grid = {packing.blocks}, .block = {kPadding}}, packing.arguments);
    return packing.packed;
  }

  void plan_small_batch(Plan& plan, const Problem& problem, const Call& call,
                        const DeviceFacts& device) const {
    constexpr uint32_t kWarps = 8;
    const uint64_t lines =
        std::bit_ceil(ceil_div(problem.width, kWarps * line_values(problem.dtype)));
    // With more lines, broader tiles do not fit in registers.
    const uint32_t columns = lines > 2 ? kSmallRows : small_tile_columns(problem.rows, device);
    Constants constants = problem.formula;
    constants.merge(packed_constants(problem, {}));
    constants.merge(reading_constants(problem));
    constants["LINES"] = std::to_string(lines);
    constants["COLUMNS"] = std::to_string(columns);
    const uint32_t blocks = small_tiles(problem.rows, columns);
    plan.add_launch(
        {small_batch_, std::move(constants), {"small_batch_loss"}},
        {.grid = {blocks}, .block = {32 * kWarps}},
        with_results(
            {problem.input, problem.labels, by_value(problem.rows), by_value(problem.width),
             plan.add_buffer("partials", BufferRole::kScratch, {problem.real(), {blocks, 4}}),
             CounterRef{}},
            plan, problem, call));
  }

  void plan_triangle(Plan& plan, const Problem& problem, const Call& call,
                     const DeviceFacts& device) const {
    const Tiling tiling = tiling_for(problem, call.config, device);
    Geometry geometry = tiling.geometry(problem, 1, device);
    Specialisation triangle = tiling.specialise(triangle_, "triangle_loss", problem);
    triangle.constants["LABEL"] = device_type(problem.label_dtype);
    const bool in_place = reads_in_place(problem, tiling);
    const uint32_t line = line_values(problem.dtype);
    const Packed packed = in_place ? Packed{problem.input, problem.labels, problem.width / line}
                                   : plan_packing(plan, problem, tiling);
    Argument features = packed.features;
    if (in_place) {
      triangle.constants["PADDED"] = "0";
      geometry.early = false;
      if (tiling.wgmma) {
        features = TensorMap{.start = problem.input,
                             .shape = {problem.rows, problem.width},
                             .strides = {problem.width, 1},
                             .box = {kSlabRows, line},
                             .swizzle = kLineBytes};
      }
    }
    const uint64_t tiles = tiles_in_triangle(problem.rows, tiling);
    const uint64_t resident = uint64_t{tiling.wgmma ? 1
                                                    : chosen(call.config, "BLOCKS_PER_SM",
                                                             defaults_for(problem).blocks_per_sm)} *
                              device.sm_count;
    const uint64_t blocks =
        std::min({tiles, round_up(ceil_div(tiles, kLongestRun), resident), kMostBlocks});
    geometry.grid = {static_cast<uint32_t>(blocks)};
    plan.add_launch(
        std::move(triangle), geometry,
        with_results({features, packed.facts, by_value(problem.rows), by_value(packed.lines),
                      by_value(static_cast<uint32_t>(tiles / blocks)),
                      by_value(static_cast<uint32_t>(tiles % blocks)),
                      plan.add_buffer("partials", BufferRole::kScratch,
                                      {problem.real(), {geometry.grid.x, 4}}),
                      CounterRef{}},
                     plan, problem, call));
  }

  Tallies tally_anchors(Plan& plan, const Problem& problem, const Call& call,
                        const DeviceFacts& device) const {
    const Tiling tiling = tiling_for(problem, call.config, device);
    const Packed packed = plan_packing(plan, problem, tiling);
    // Enough blocks that the last wave of them matters little.
    const uint64_t tiles = ceil_div(problem.rows, tiling.columns);
    const uint64_t bands = ceil_div(problem.rows, tiling.block_rows());
    const uint64_t wanted =
        tiling.wgmma ? std::max<uint64_t>(1, (bands > 32 ? 8 : 1) * device.sm_count / bands)
                     : ceil_div(uint64_t{32} * device.sm_count, bands);
    const auto segment_tiles =
        static_cast<uint32_t>(ceil_div(tiles, std::min(wanted, kMostSegments)));
    const auto segments = static_cast<uint32_t>(ceil_div(tiles, segment_tiles));
    Tallies tallies = add_tallies(plan, problem, segments * tiling.teams);
    plan.add_launch(tiling.specialise(anchors_, "tally_anchors", problem),
                    tiling.geometry(problem, segments, device),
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

  SourcePtr pack_ = op_source("circle_loss/pack.cu");
  SourcePtr small_batch_ = op_source("circle_loss/small_batch.cu");
  SourcePtr triangle_ = op_source("circle_loss/triangle.cu");
  SourcePtr anchors_ = op_source("circle_loss/anchors.cu");
  SourcePtr from_similarities_ = op_source("circle_loss/similarities/forward.cu");
};

}  // namespace
}  // namespace circle

void add_circle_loss(OpList& ops) { ops.push_back(std::make_unique<circle::CircleLoss>()); }

}  // namespace kiln
