// Refuses a tensor map that the driver would, saying which rule it breaks.
#pragma once

#include "jit/core/device_facts.h"
#include "jit/core/plan.h"

namespace kiln {

// `map` with its swizzle. Without a shape it gets its buffer's, and without strides it is dense.
TensorMap checked_tensor_map(TensorMap map, int64_t swizzle, const PlanBuffer& buffer,
                             const DeviceFacts& device);

}  // namespace kiln
