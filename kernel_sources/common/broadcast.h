// The host's half of broadcast.cuh: the space that a kernel walks, and how operands repeat in it.
#pragma once

#include "jit/core/program.h"

namespace kiln {

struct ElementwiseOperand {
  std::string type_name;  // the constant that names its Operand type in the kernel
  BufferRef buffer;
  Shape shape;  // how it broadcasts: the buffer's shape, perhaps with axes of extent 1 added
};

class BroadcastSpace {
 public:
  // `operands` are buffers of `plan`, and broadcast to `shape`.
  BroadcastSpace(const Plan& plan, const Shape& shape,
                 const std::vector<ElementwiseOperand>& operands);

  uint64_t count() const { return count_; }
  // Innermost first, and never empty. Neighbours merge when the same operands repeat along both.
  const std::vector<uint64_t>& extents() const { return extents_; }
  // A bit for each axis on which the operand has extent 1.
  uint64_t repeated_axes(size_t operand) const { return operands_.at(operand).repeated_axes; }

  // The elements in a pack: 16 bytes of the widest type that moves in packs, if alignment allows.
  uint64_t widest_pack(DType result, uint32_t alignment) const;

  // The operands' types, and the class of the sizes, which is all of them that is compiled in:
  //   INDEX       uint32_t if the count allows it, else uint64_t
  //   RANK        the axes left after merging
  //   VECTOR      the elements in a pack
  //   WHOLE_ROWS  whether no pack straddles two rows
  Constants constants(uint64_t vector) const;

  // The kernel's Space.
  RawBytes argument() const;

 private:
  struct Member {
    std::string type_name;
    DType dtype = DType::kFloat32;
    uint64_t repeated_axes = 0;
  };

  uint64_t count_;
  std::vector<uint64_t> extents_;
  std::vector<Member> operands_;
};

}  // namespace kiln
