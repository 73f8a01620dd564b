#include "jit/core/plan.h"

namespace kiln {

BufferRef Plan::add_buffer(std::string name, BufferRole role, TensorSpec spec, BufferStart start) {
  check_shape(name, spec.shape);
  buffers.push_back({std::move(name), role, std::move(spec), start});
  return {.buffer = static_cast<uint32_t>(buffers.size() - 1)};
}

StatusRef Plan::add_check(BufferRef buffer, std::string rule) {
  checks.push_back({buffer.buffer, std::move(rule)});
  return {static_cast<uint32_t>(checks.size() - 1)};
}

void Plan::add_launch(Specialisation specialisation, const Geometry& geometry,
                      std::vector<Argument> arguments) {
  steps.emplace_back(Launch{static_cast<uint32_t>(specialisations.size()),
                            specialisation.kernels.at(0), geometry, std::move(arguments)});
  specialisations.push_back(std::move(specialisation));
}

uint64_t Plan::bytes_of(BufferRole role) const {
  uint64_t total = 0;
  for (const PlanBuffer& buffer : buffers) {
    total += buffer.role == role ? buffer.spec.bytes() : 0;
  }
  return total;
}

}  // namespace kiln
