// Plans a launch of a kernel that is built on elementwise.cuh.
#pragma once

#include <optional>

#include "jit/core/program.h"

namespace kiln {

struct ElementwiseOperand {
  std::string type_name;  // the constant that names its Operand type in the kernel
  BufferRef buffer;
  Shape shape;  // how it broadcasts: the buffer's shape, perhaps with axes of extent 1 added
};

struct ElementwiseLaunch {
  SourcePtr source;
  std::string kernel;
  Shape shape;  // the one that the operands broadcast to
  DType dtype = DType::kFloat32;
  std::vector<ElementwiseOperand> operands;
  // If set, the output is the sum of the results over this.
  std::optional<double> divisor;
  Constants constants;
  std::vector<Argument> extra_arguments;  // after the operands' pointers
};

// Adds the buffer "output" and the launch. Only the class of the sizes is compiled in:
//   INDEX       uint32_t if the count allows it, else uint64_t
//   RANK        the axes left after merging
//   VECTOR      the elements in a pack: 16 bytes of the widest type, if alignment allows
//   WHOLE_ROWS  whether no pack straddles two rows
void plan_elementwise(Plan& plan, ElementwiseLaunch launch, const Call& call,
                      const DeviceFacts& device);

// The tuning spaces of ops that always store their results, and of those that may sum them.
std::vector<Tunable> map_tunables();
std::vector<Tunable> reduction_tunables();

}  // namespace kiln
