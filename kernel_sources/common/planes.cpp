#include "kernel_sources/common/planes.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "jit/core/error.h"

namespace kiln {

const char* axis_name(size_t axis) { return std::array{"depth", "height", "width"}.at(axis); }

Planes Planes::of_input(const Call& call, size_t rank) {
  const Shape& shape = call.inputs.at("input").shape;
  if (shape.size() != rank + 1 && shape.size() != rank + 2) {
    throw bad_argument("input", "input has shape {0}; expected [N, C, {1}] or [C, {1}]",
                       shape_text(shape), std::array{"W", "H, W", "D, H, W"}.at(rank - 1));
  }
  Planes planes{rank, {shape.begin(), shape.end() - static_cast<ptrdiff_t>(rank)}};
  for (size_t axis = planes.first_axis(); axis < kAxes; ++axis) {
    const size_t position = shape.size() + axis - kAxes;
    planes.extents[axis] = shape[position];
    if (shape[position] == 0) {
      throw bad_argument("input",
                         "input has shape {}, whose axis {} (the {}) is empty; only the batch and "
                         "the channels may be",
                         shape_text(shape), position, axis_name(axis));
    }
  }
  return planes;
}

Shape Planes::shape() const {
  Shape whole = leading;
  whole.insert(whole.end(), extents.begin() + first_axis(), extents.end());
  return whole;
}

template <class T>
std::array<T, kAxes> per_axis(const Call& call, const std::string& name, size_t rank, T absent) {
  const auto& given = call.attribute<std::vector<T>>(name);
  if (given.size() != 1 && given.size() != rank) {
    throw bad_argument(name, "{} is [{}]; expected one number{}", name, fmt::join(given, ", "),
                       rank == 1 ? "" : fmt::format(", or one for each of {} axes", rank));
  }
  std::array<T, kAxes> values{absent, absent, absent};
  for (size_t i = 0; i < rank; ++i) {
    values[kAxes - rank + i] = given[i % given.size()];
  }
  return values;
}

template Extents per_axis(const Call&, const std::string&, size_t, int64_t);
template std::array<double, kAxes> per_axis(const Call&, const std::string&, size_t, double);

Extents per_axis_from(const Call& call, const std::string& name, size_t rank, int64_t least) {
  const Extents values = per_axis(call, name, rank, least);
  if (std::ranges::min(values) < least) {
    throw bad_argument(name, "{} is {}; expected {} or more on every axis", name,
                       shape_text(call.attribute<Shape>(name)), least);
  }
  return values;
}

void require_float(const Call& call, const std::string& name) {
  if (const DType dtype = call.inputs.at(name).dtype; !is_float(dtype)) {
    throw bad_argument(name, "{} is {}; expected float32, float64, float16 or bfloat16", name,
                       name_of(dtype));
  }
}

void require_offsets(const Call& call, const std::string& name) {
  const DType dtype = call.inputs.at(name).dtype;
  if (dtype != DType::kInt32 && dtype != DType::kInt64) {
    throw bad_argument(name, "{} is {}; expected int32 or int64", name, name_of(dtype));
  }
}

StatusRef add_offset_check(Plan& plan, BufferRef offsets, const Planes& planes,
                           std::string_view whose) {
  const Shape extents(planes.extents.begin() + planes.first_axis(), planes.extents.end());
  return plan.add_check(offsets, fmt::format("expected 0 to {}, an offset in an {} plane of {}",
                                             planes.cells() - 1, whose, shape_text(extents)));
}

Box Box::of(const Extents& extents) {
  return {{Divisor::of(extents[0]), Divisor::of(extents[1]), Divisor::of(extents[2])},
          Divisor::of(product(extents))};
}

Constants plane_constants(const Call& call, size_t rank, uint64_t largest) {
  return {{"RANK", std::to_string(rank)},
          {"INDEX", largest < (uint64_t{1} << 31) ? "uint32_t" : "uint64_t"},
          {"BLOCK", std::to_string(call.config.at("BLOCK"))}};
}

std::string per_axis_constant(const Extents& values) {
  return fmt::format("{}", fmt::join(values, ", "));
}

Geometry blocks_of(const Call& call, uint64_t blocks) {
  constexpr uint64_t kMostBlocks = (uint64_t{1} << 31) - 1;
  return {.grid = {static_cast<uint32_t>(std::min(blocks, kMostBlocks))},
          .block = {static_cast<uint32_t>(call.config.at("BLOCK"))}};
}

Geometry one_wave(const Call& call, const DeviceFacts& device, uint64_t threads) {
  constexpr uint64_t kThreadsPerSm = 2048;
  return blocks_of(
      call, ceil_div(std::min(threads, device.sm_count * kThreadsPerSm), call.config.at("BLOCK")));
}

void add_kernel_launch(Plan& plan, const std::string& kernel, const Geometry& geometry,
                       std::vector<Argument> arguments) {
  plan.specialisations.back().kernels.push_back(kernel);
  plan.steps.emplace_back(Launch{static_cast<uint32_t>(plan.specialisations.size() - 1), kernel,
                                 geometry, std::move(arguments)});
}

}  // namespace kiln
