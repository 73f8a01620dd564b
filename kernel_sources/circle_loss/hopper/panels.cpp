#include "kernel_sources/circle_loss/hopper/panels.h"

#include <algorithm>

namespace kiln::circle {
namespace {

// As in panel.cuh.
struct Mark {
  uint32_t number = 0;
  uint32_t distance = 0;
  uint32_t band = 0;
};

struct Panel {
  uint32_t bands = 0;
  Mark first;
  Mark end;

  uint32_t size() const { return end.number - first.number; }
};

// Each has about `breadth` tiles of every band, in whole waves, and at least one.
std::vector<Panel> cut_into_panels(const Problem& problem, uint32_t breadth, uint32_t sm_count) {
  const auto bands = static_cast<uint32_t>(ceil_div(problem.rows, kSlabRows));
  const uint32_t tiles = bands * (bands + 1) / 2;
  const auto size = static_cast<uint32_t>(round_up(uint64_t{breadth} * bands, sm_count));
  const auto mark = [&](uint32_t number) { return Mark{number, number / bands, number % bands}; };
  std::vector<Panel> panels;
  for (uint32_t first = 0; first < tiles; first = panels.back().end.number) {
    panels.push_back(
        {bands, mark(first), mark(first + size + bands > tiles ? tiles : first + size)});
  }
  return panels;
}

}  // namespace

void Panels::add_gradient(Plan& plan, const Problem& problem, const Tiling& tiling,
                          const Packed& packed, const Normalisers& normalisers, BufferRef gradient,
                          const Call& call, const DeviceFacts& device) const {
  const auto sm_count = static_cast<uint32_t>(device.sm_count);
  const DType of_slopes = problem.dtype == DType::kBFloat16 ? problem.dtype : DType::kFloat32;
  const uint32_t usual = (problem.rows <= 16384 ? 64 : 32) / size_of(of_slopes);  // to spare memory
  const std::vector<Panel> panels =
      cut_into_panels(problem, chosen(call.config, "PANEL", usual), sm_count);
  const int64_t most = std::max(panels.front().size(), panels.back().size());
  const auto feature_tiles = static_cast<uint32_t>(ceil_div(problem.width, kSlabRows));

  const BufferRef slopes =
      plan.add_buffer("slopes", BufferRole::kScratch, {of_slopes, {most, kSlabRows, kSlabRows}});
  const BufferRef carried = plan.add_buffer(
      "carried", BufferRole::kScratch,
      {DType::kFloat32, {panels.front().bands, feature_tiles, kSlabRows, kSlabRows}});

  const Specialisation store = tiling.specialise(slopes_, "store_slopes", problem);
  Tiling one_team = tiling;
  one_team.teams = 1;
  // Measured on an H100: over several panels of bfloat16, a sixth stage costs up to 7%.
  const bool fewer = problem.dtype == DType::kBFloat16 && panels.size() > 1;
  one_team.stages = chosen(call.config, "STAGES", fewer ? 5 : 6);
  Specialisation add = one_team.specialise(gradient_, "add_gradient", problem);
  uint32_t vector = 4;
  while (problem.width % vector != 0 || call.alignment < vector * size_of(problem.dtype)) {
    vector /= 2;
  }
  add.constants["VECTOR"] = std::to_string(vector);
  // With fewer rows, a pair's trade of sums costs more than it saves.
  add.constants["PAIRED"] = feature_tiles % 2 == 0 && problem.rows > 512 ? "1" : "0";
  add.constants["WHOLE"] = panels.size() == 1 ? "1" : "0";
  Geometry storing = tiling.geometry(problem, 1, device);
  Geometry adding = one_team.geometry(problem, 1, device);
  adding.grid = {feature_tiles, panels.front().bands};
  for (const Panel& panel : panels) {
    storing.grid = {std::min(panel.size(), sm_count)};
    plan.add_launch(store, storing,
                    {packed.features, packed.facts, by_value(problem.rows), by_value(packed.lines),
                     by_value(panel), normalisers.of_losses, slopes});
    plan.add_launch(add, adding,
                    {packed.features, packed.facts, by_value(problem.rows), by_value(packed.lines),
                     by_value(problem.width), by_value(panel), slopes, normalisers.factor, carried,
                     &panel == &panels.back() ? Argument(gradient) : Argument(null_pointer())});
  }
}

}  // namespace kiln::circle
