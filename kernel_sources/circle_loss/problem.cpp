#include "kernel_sources/circle_loss/problem.h"

#include <algorithm>
#include <cmath>

#include "jit/core/error.h"
#include "kernel_sources/common/operands.h"

namespace kiln::circle {
namespace {

constexpr int64_t kMostRows = int64_t{1} << 30;
constexpr uint32_t kReductionBytes = 512;  // of static shared memory, at most
constexpr uint32_t kSharedSlabs = 14;
constexpr uint32_t kMostWgmmaStages = 6;
constexpr uint32_t kMostWgmmaRows = 1 << 20;  // Beyond that, the panels take too many launches.

void check_input(const std::string& name, const TensorSpec& spec) {
  const bool square = name == "similarities";
  if (spec.shape.size() != 2 || (square && spec.shape[0] != spec.shape[1])) {
    throw bad_argument(name, "{} has shape {}; expected {}", name, shape_text(spec.shape),
                       square ? "[B, B]" : "[B, D]");
  }
  if (!is_float(spec.dtype)) {
    throw bad_argument(name, "{} is {}; expected float32, float64, float16 or bfloat16", name,
                       name_of(spec.dtype));
  }
  if (std::ranges::max(spec.shape) > kMostRows) {
    throw too_large(name, "{} has shape {}; each extent may be 2^30 at most", name,
                    shape_text(spec.shape));
  }
}

void check_labels(const TensorSpec& labels, int64_t rows) {
  if (is_float(labels.dtype)) {
    throw bad_argument("labels", "labels is {}; expected an integer type", name_of(labels.dtype));
  }
  if (labels.shape != Shape{rows}) {
    throw bad_argument("labels", "labels has shape {}; expected [{}], one for each row",
                       shape_text(labels.shape), rows);
  }
}

}  // namespace

Constants packed_constants(const Problem& problem, const Tiling& tiling) {
  return {{"EARLY", problem.formula.at("EARLY")},
          {"HOPPER", tiling.wgmma ? "1" : "0"},
          {"INPUT", std::string(device_type(problem.dtype))},
          {"KEY", size_of(problem.label_dtype) == 8 ? "uint64_t" : "uint32_t"}};
}

Constants reading_constants(const Problem& problem) {
  const uint32_t widest = 16 / size_of(problem.dtype);
  const bool in_vectors = problem.alignment == 16 && problem.width % widest == 0;
  return {{"VECTOR", std::to_string(in_vectors ? widest : 1)},
          {"LABEL", std::string(device_type(problem.label_dtype))}};
}

Problem::Problem(Plan& plan, const Call& call, const DeviceFacts& device)
    : from_features(call.inputs.contains("features")) {
  if (from_features == call.inputs.contains("similarities")) {
    throw bad_argument("features",
                       "circle_loss needs one of features and similarities, and was given {}",
                       from_features ? "both" : "neither");
  }
  const std::string name = from_features ? "features" : "similarities";
  const TensorSpec& spec = call.inputs.at(name);
  check_input(name, spec);
  check_labels(call.inputs.at("labels"), spec.shape[0]);
  const double margin = call.attribute<double>("margin");
  const double gamma = call.attribute<double>("gamma");
  if (!(std::abs(margin) <= 1e30)) {
    throw bad_argument("margin", "margin is {}; expected a finite number", margin);
  }
  if (std::isnan(gamma) || gamma < 1e-30 || gamma > 1e30) {
    throw bad_argument("gamma", "gamma is {}; expected a positive number, from 1e-30 to 1e30",
                       gamma);
  }
  if (from_features && device.compute_capability < 75) {
    throw error(Code::kFailedPrecondition, Reason::kNoDevice,
                "circle_loss from features needs compute capability 7.5; on {}, pass similarities",
                device.arch());
  }

  const auto& pairs = call.attribute<std::string>("pairs");
  per_anchor = pairs == "per_anchor";
  all_pairs = pairs == "all";
  dtype = spec.dtype;
  label_dtype = call.inputs.at("labels").dtype;
  rows = static_cast<uint32_t>(spec.shape[0]);
  width = static_cast<uint32_t>(spec.shape[1]);
  starts_early = !device.emulated && device.compute_capability >= 90;
  alignment = call.alignment;
  input = add_input(plan, call, name);
  labels = add_input(plan, call, "labels");
  formula = {{"EARLY", starts_early ? "true" : "false"},
             {"REAL", std::string(device_type(real()))},
             {"MARGIN", real_literal(margin, dtype)},
             {"GAMMA", exact_literal(gamma)},
             {"PAIRS", per_anchor ? "kPerAnchor" : (all_pairs ? "kAll" : "kUpper")}};
}

std::vector<AttributeSpec> attributes() {
  return {
      {"margin", "The relaxation m.", AttributeType::kFloat, 0.25},
      {"gamma", "The scale of the logits. Positive.", AttributeType::kFloat, 256.0},
      {"pairs",
       "all: every (i, j), the diagonal too. upper: i < j. per_anchor: a loss for each row over "
       "j != i, averaged over the rows that have both kinds of pair.",
       AttributeType::kChoice,
       std::string("all"),
       {"all", "upper", "per_anchor"}}};
}

bool takes_wgmma(const Problem& problem, const Config& config, const DeviceFacts& device,
                 bool by_size) {
  const auto is_set = [&](const char* name) {
    return config.contains(name) && config.at(name) != 0;
  };
  const auto first_set = [&](std::initializer_list<const char*> names) {
    const auto* found = std::ranges::find_if(names, is_set);
    return found == names.end() ? nullptr : *found;
  };
  const char* of_warps = first_set({"WARPS", "WARP_ROWS", "COLUMNS", "SLICE", "BLOCKS_PER_SM"});
  const char* of_wgmma = first_set({"PANEL"});
  const bool possible = device.arch() == "sm_90" && problem.dtype != DType::kFloat64 &&
                        problem.rows <= kMostWgmmaRows;
  const bool wgmma =
      is_set("PRODUCT") ? config.at("PRODUCT") == 2 : possible && by_size && of_warps == nullptr;
  if (wgmma && !possible) {
    throw bad_argument("PRODUCT",
                       "PRODUCT 2 is wgmma, which needs a Hopper GPU, at most 2^20 rows and no "
                       "float64; this is {} with {} rows of {}",
                       device.id, problem.rows, name_of(problem.dtype));
  }
  if (const char* stray = wgmma ? of_warps : of_wgmma) {
    throw bad_argument(stray, "{} is {}, but applies only with PRODUCT {}", stray, config.at(stray),
                       wgmma ? 1 : 2);
  }
  return wgmma;
}

Tiling Tiling::for_wgmma(const Problem& problem, const Config& config) {
  // float32 has the registers for one team only, and each of its stages takes the room of two.
  const bool split = problem.dtype == DType::kFloat32;
  // Five leave room for 512 halves of a band to stay.
  const uint32_t stages = chosen(config, "STAGES", split ? 6 : 5);
  if (stages > kMostWgmmaStages) {
    throw bad_argument("STAGES", "STAGES is {}; wgmma has room for {}", stages, kMostWgmmaStages);
  }
  return {.warps = 8,
          .warp_rows = 16,
          .columns = kSlabRows,
          .stages = split ? (stages + 1) / 2 : stages,
          .teams = split ? 1U : 2U,
          .wgmma = true};
}

uint32_t Tiling::shared_bytes() const {
  return wgmma ? kSharedSlabs * kSlabRows * kLineBytes
               : stages * (block_rows() + columns) * kLineBytes;
}

Tiling Tiling::fitted(const Config& config, const DeviceFacts& device) const {
  Tiling smaller = *this;
  const auto is_too_large = [&] {
    return smaller.shared_bytes() + kReductionBytes > device.max_shared_bytes;
  };
  while (is_too_large() && chosen(config, "STAGES", 0) == 0 && smaller.stages > 2) {
    --smaller.stages;
  }
  while (is_too_large() && chosen(config, "COLUMNS", 0) == 0 && smaller.columns > 32) {
    smaller.columns /= 2;
  }
  return smaller;
}

Geometry Tiling::geometry(const Problem& problem, uint64_t grid_y,
                          const DeviceFacts& device) const {
  if (columns < 4 * warps) {
    throw bad_argument("COLUMNS", "COLUMNS is {}; {} warps need {} or more", columns, warps,
                       4 * warps);
  }
  if (shared_bytes() + kReductionBytes > device.max_shared_bytes) {
    throw bad_argument("STAGES",
                       "this configuration needs {} bytes of shared memory, but {} has {}",
                       shared_bytes(), device.id, device.max_shared_bytes);
  }
  return {.grid = {static_cast<uint32_t>(ceil_div(problem.rows, block_rows())),
                   static_cast<uint32_t>(grid_y)},
          .block = {32 * (wgmma ? teams * warps + 4 : warps)},
          .shared_bytes = shared_bytes(),
          .early = problem.starts_early};
}

Specialisation Tiling::specialise(SourcePtr source, std::string kernel,
                                  const Problem& problem) const {
  Constants constants = problem.formula;
  constants.merge(packed_constants(problem, *this));
  constants.insert({{"TEAMS", std::to_string(teams)},
                    {"WARPS", std::to_string(warps)},
                    {"WARP_ROWS", std::to_string(warp_rows)},
                    {"COLUMNS", std::to_string(columns)},
                    {"STAGES", std::to_string(stages)},
                    {"PADDED", "1"}});
  std::vector<std::string> options;
  if (wgmma) {
    constants["SHARED_SLABS"] = std::to_string(kSharedSlabs);
    options.emplace_back("--gpu-architecture=sm_90a");
  }
  return {std::move(source), std::move(constants), {std::move(kernel)}, std::move(options)};
}

uint32_t line_values(DType dtype) { return kLineBytes / size_of(dtype); }

Packing::Packing(Plan& plan, const Problem& problem, const Tiling& tiling)
    : constants(packed_constants(problem, tiling)) {
  const uint64_t together = tiling.wgmma && problem.dtype == DType::kFloat32 ? 2 : 1;
  const auto lines = static_cast<uint32_t>(round_up(
      std::max<uint64_t>(1, ceil_div(problem.width, line_values(problem.dtype))), together));
  const auto padded_rows = static_cast<int64_t>(round_up(problem.rows, kPadding));
  packed = {plan.add_buffer("packed features", BufferRole::kScratch,
                            {DType::kUInt8, {padded_rows, lines, kLineBytes}}),
            plan.add_buffer("row facts", BufferRole::kScratch, {DType::kUInt64, {padded_rows, 2}}),
            lines};
  constants.merge(reading_constants(problem));
  constants["BLOCK"] = std::to_string(kPadding);
  arguments = {problem.input,
               problem.labels,
               by_value(problem.rows),
               by_value(problem.width),
               by_value(lines),
               packed.features,
               packed.facts};
  blocks = static_cast<uint32_t>(padded_rows / (kPadding / 32));
}

RowWalk::RowWalk(const Problem& problem, const Call& call, const DeviceFacts& device)
    : constants(problem.formula) {
  constexpr uint32_t kBatch = 8;
  constexpr uint32_t kStride = 32 * kBatch;
  const auto warps = chosen(call.config, "WARPS", 4);
  constants.insert({{"INPUT", std::string(device_type(problem.dtype))},
                    {"LABEL", std::string(device_type(problem.label_dtype))},
                    {"BLOCK", std::to_string(32 * warps)},
                    {"BATCH", std::to_string(kBatch)}});
  // Rows are cut into segments only when there are too few of them to fill the device.
  const uint64_t wanted_segments = ceil_div(uint64_t{64} * device.sm_count, problem.rows);
  segment_columns =
      static_cast<uint32_t>(round_up(ceil_div(problem.rows, wanted_segments), kStride));
  geometry = {.grid = {static_cast<uint32_t>(ceil_div(problem.rows, warps)),
                       static_cast<uint32_t>(ceil_div(problem.rows, segment_columns))},
              .block = {32 * warps}};
}

}  // namespace kiln::circle
