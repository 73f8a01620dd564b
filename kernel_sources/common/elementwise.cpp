#include "kernel_sources/common/elementwise.h"

#include <fmt/core.h>

#include <algorithm>

#include "kernel_sources/common/divisor.h"

namespace kiln {
namespace {

constexpr uint64_t kMaxGrid = (uint64_t{1} << 31) - 1;

struct Axis {
  uint64_t extent = 1;
  uint32_t repeated = 0;  // a bit for each operand that has extent 1 here
};

// Innermost first. Neighbours merge when the same operands repeat along both.
std::vector<Axis> merged_axes(const Shape& shape, const std::vector<ElementwiseOperand>& operands) {
  std::vector<Axis> axes;
  for (size_t depth = 1; depth <= shape.size() && element_count(shape) > 0; ++depth) {
    Axis axis{.extent = static_cast<uint64_t>(shape[shape.size() - depth])};
    if (axis.extent == 1) {
      continue;
    }
    for (size_t i = 0; i < operands.size(); ++i) {
      const Shape& own = operands[i].shape;
      axis.repeated |= depth > own.size() || own[own.size() - depth] == 1 ? 1U << i : 0;
    }
    if (!axes.empty() && axes.back().repeated == axis.repeated) {
      axes.back().extent *= axis.extent;
    } else {
      axes.push_back(axis);
    }
  }
  return axes.empty() ? std::vector<Axis>(1) : axes;
}

RawBytes space_argument(uint64_t count, const std::vector<Axis>& axes) {
  RawBytes space = by_value(count);
  for (const Axis& axis : axes) {
    space.bytes += by_value(Divisor::of(axis.extent)).bytes;
  }
  return space;
}

uint64_t repeated_axes(const std::vector<Axis>& axes, size_t operand) {
  uint64_t mask = 0;
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    mask |= uint64_t{axes[axis].repeated >> operand & 1} << axis;
  }
  return mask;
}

}  // namespace

void plan_elementwise(Plan& plan, ElementwiseLaunch launch, const Call& call,
                      const DeviceFacts& device) {
  check_shape("the broadcast of the inputs", launch.shape);
  const bool reduce = launch.divisor.has_value();
  const BufferRef output = plan.add_buffer("output", BufferRole::kOutput,
                                           {launch.dtype, reduce ? Shape{} : launch.shape});
  const uint64_t count = element_count(launch.shape);
  if (count == 0 && !reduce) {
    return;
  }

  const std::vector<Axis> axes = merged_axes(launch.shape, launch.operands);
  Constants& constants = launch.constants;
  uint32_t widest = size_of(launch.dtype);
  for (size_t i = 0; i < launch.operands.size(); ++i) {
    const DType dtype = plan.buffers[launch.operands[i].buffer.buffer].spec.dtype;
    widest = std::max(widest, size_of(dtype));
    constants[launch.operands[i].type_name] =
        fmt::format("Operand<{}, {:#x}>", device_type(dtype), repeated_axes(axes, i));
  }
  const uint64_t vector = std::max(1U, call.alignment / widest);
  const auto block = static_cast<uint64_t>(call.config.at("BLOCK"));
  const auto unroll = static_cast<uint64_t>(call.config.at("UNROLL"));
  constants.insert(
      {{"BLOCK", std::to_string(block)},
       {"UNROLL", std::to_string(unroll)},
       {"VECTOR", std::to_string(vector)},
       {"RANK", std::to_string(axes.size())},
       {"WHOLE_ROWS", axes.size() == 1 || axes[0].extent % vector == 0 ? "true" : "false"},
       {"INDEX", count < (uint64_t{1} << 31) ? "uint32_t" : "uint64_t"},
       {"REAL", std::string(device_type(compute_type(launch.dtype)))},
       {"OUTPUT", std::string(device_type(launch.dtype))},
       {"REDUCE", reduce ? "true" : "false"}});

  // A map gets a block for each tile. A sum gets few enough for the last block to merge quickly.
  const uint64_t wide_tile = block * unroll * vector;
  const uint64_t tiles = count / wide_tile + ceil_div(count % wide_tile, block);
  const uint64_t most_blocks =
      reduce ? static_cast<uint64_t>(device.sm_count * call.config.at("BLOCKS_PER_SM")) : kMaxGrid;
  const auto grid = static_cast<uint32_t>(std::clamp<uint64_t>(tiles, 1, most_blocks));

  std::vector<Argument> arguments{space_argument(count, axes), output, null_pointer(), CounterRef{},
                                  by_value(launch.divisor.value_or(1))};
  if (reduce) {
    arguments[2] = plan.add_buffer("partials", BufferRole::kScratch, {DType::kFloat64, {grid}});
  }
  for (const ElementwiseOperand& operand : launch.operands) {
    arguments.emplace_back(operand.buffer);
  }
  arguments.insert(arguments.end(), launch.extra_arguments.begin(), launch.extra_arguments.end());
  plan.add_launch({launch.source, std::move(constants), {launch.kernel}},
                  {.grid = {grid}, .block = {static_cast<uint32_t>(block)}}, std::move(arguments));
}

std::vector<Tunable> map_tunables() {
  return {{"BLOCK", {128, 64, 256, 512}}, {"UNROLL", {2, 1, 4}}};
}

std::vector<Tunable> reduction_tunables() {
  return {{"BLOCK", {256, 128, 512}},
          {"UNROLL", {2, 1, 4}},
          {"BLOCKS_PER_SM", {4, 2, 3, 6, 8, 16, 32}}};
}

}  // namespace kiln
