// Plans fractional_max_pool_backward.cu.

#include <fmt/core.h>

#include <algorithm>

#include "kernel_sources/common/operands.h"
#include "kernel_sources/fractional_max_pool/pooling.h"
#include "kernel_sources/op.h"

namespace kiln {
namespace {

// As in the kernel.
struct Layout {
  Box in;
  Box out;
  Box tile;
  Box tiles;
  uint64_t planes = 0;
  uint64_t tile_planes = 0;
  std::array<uint64_t, kAxes> ratios{};
};

// A box of at most `cells`. One near a cube has the fewest sources outside it, but rows are kept
// longer for the sake of coalescing.
Extents tile_extents(const Extents& plane, int64_t cells) {
  constexpr Extents kWeights{8, 8, 1};
  Extents tile = plane;
  for (Extents parts{1, 1, 1}; product(tile) > cells;) {
    size_t axis = kAxes - 1;
    for (size_t other = 0; other + 1 < kAxes; ++other) {
      axis = tile[other] * kWeights[other] > tile[axis] * kWeights[axis] ? other : axis;
    }
    parts[axis] += 1 + parts[axis] / 16;
    tile[axis] = static_cast<int64_t>(ceil_div(plane[axis], parts[axis]));
  }
  return tile;
}

Layout lay_out(const Pooling& pooling, int64_t tile_cells) {
  const Extents tile = tile_extents(pooling.in.extents, tile_cells);
  Extents tiles{};
  std::array<uint64_t, kAxes> ratios{};
  for (size_t axis = 0; axis < kAxes; ++axis) {
    const int64_t in = pooling.in.extents[axis];
    tiles[axis] = static_cast<int64_t>(ceil_div(in, tile[axis]));
    ratios[axis] = ((static_cast<__uint128_t>(pooling.out.extents[axis]) << 64) - 1) / in;
  }
  return {Box::of(pooling.in.extents),
          Box::of(pooling.out.extents),
          Box::of(tile),
          Box::of(tiles),
          pooling.in.count(),
          static_cast<uint64_t>(tile_cells / product(tile)),
          ratios};
}

class FractionalMaxPoolBackward final : public Op {
 public:
  explicit FractionalMaxPoolBackward(size_t rank)
      : Op("fractional_max_pool/fractional_max_pool_backward.cu",
           {.name = fmt::format("fractional_max_pool{}d_backward", rank),
            .summary = fmt::format("The gradient of fractional_max_pool{}d.", rank),
            .details = "Adds grad_output at the mask, in the order of the outputs.\n"
                       "The mask says all: the forward's draw may be given, but is not needed.",
            .inputs = {{"input", "The forward's. Only its shape and type are read."},
                       {"grad_output", "The gradient with respect to the output."},
                       TensorPort::of_integers("mask", "The forward's: int64 or int32."),
                       {"random_samples", "The forward's.", true}},
            .attributes = pooling_attributes(),
            .outputs = {{"grad_input", "Of the input's shape and type."}},
            .tunables = {{"BLOCK", {128, 64, 256, 512}},
                         {"UNROLL", {2, 1, 4, 8}},
                         {"TILE", {2048, 1024, 4096}}}}),
        rank_(rank) {}

  Plan plan(const Call& call, const DeviceFacts& device) const override {
    const Pooling pooling = Pooling::of(call, rank_);
    require_float(call, "grad_output");
    require_shape(call, "grad_output", pooling.out.shape(), "the output");
    require_offsets(call, "mask");
    require_shape(call, "mask", pooling.out.shape(), "the output");
    const TensorSpec& input = call.inputs.at("input");
    const DType gradient = call.inputs.at("grad_output").dtype;
    const uint64_t outputs = pooling.out.elements();

    Plan plan;
    const BufferRef grad_output = add_input(plan, call, "grad_output");
    const BufferRef mask = add_input(plan, call, "mask");
    const BufferRef grad_input =
        plan.add_buffer("grad_input", BufferRole::kOutput, input,
                        outputs == 0 ? BufferStart::kZeros : BufferStart::kUndefined);
    if (outputs == 0) {
      return plan;
    }
    const BufferRef reach = plan.add_buffer("reach", BufferRole::kScratch,
                                            {DType::kUInt64, {2, kAxes}}, BufferStart::kZeros);
    const DType real = compute_type(promote_floats(input.dtype, gradient));
    Constants constants = plane_constants(call, rank_, input.count());
    constants.insert({{"DATA", std::string(device_type(input.dtype))},
                      {"GRADIENT", std::string(device_type(gradient))},
                      {"OFFSET", std::string(device_type(call.inputs.at("mask").dtype))},
                      {"REAL", std::string(device_type(real))},
                      {"TILE", std::to_string(call.config.at("TILE"))},
                      {"UNROLL", std::to_string(call.config.at("UNROLL"))}});
    plan.specialisations.push_back({source(), std::move(constants)});

    const Layout layout = lay_out(pooling, call.config.at("TILE"));
    const uint64_t tiles = ceil_div(layout.planes, layout.tile_planes) * layout.tiles.cells.value;
    add_kernel_launch(
        plan, "measure_reach", one_wave(call, device, ceil_div(outputs, call.config.at("UNROLL"))),
        {by_value(layout), mask, reach, add_offset_check(plan, mask, pooling.in, "input")});
    add_kernel_launch(plan, "sum_tiles", blocks_of(call, tiles),
                      {by_value(layout), by_value(tiles), reach, mask, grad_output, grad_input});
    return plan;
  }

 private:
  size_t rank_;
};

}  // namespace

void add_fractional_max_pool_backward(OpList& ops) {
  for (size_t rank = 2; rank <= kAxes; ++rank) {
    ops.push_back(std::make_unique<FractionalMaxPoolBackward>(rank));
  }
}

}  // namespace kiln
