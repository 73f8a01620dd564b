// Reads a tensor as if it had been expanded to a larger shape.
//
// Constants: INDEX, RANK, VECTOR and WHOLE_ROWS; common/elementwise.h says what each means.
#pragma once

#include "common/divisor.cuh"
#include "common/pack.cuh"

using Index = INDEX;

// The shape that is walked, with neighbouring axes merged wherever every operand allows it.
struct Space {
  uint64_t count;
  Divisor extents[RANK];  // innermost first
};

// Bit i of kRepeated is set if the tensor has extent 1 on axis i of the space.
template <class T, uint64_t kRepeated>
struct Operand {
  const T* data;

  __device__ Index offset(const Space& space, Index element) const {
    if constexpr (kRepeated == 0) {
      return element;
    } else {
      Index result = 0;
      Index stride = 1;
#pragma unroll
      for (int axis = 0; axis < RANK; ++axis) {
        const Index extent = space.extents[axis].value;
        const Index outer = axis + 1 < RANK ? space.extents[axis].quotient(element) : 0;
        if ((kRepeated >> axis & 1) == 0) {
          result += (element - outer * extent) * stride;
          stride *= extent;
        }
        element = outer;
      }
      return result;
    }
  }

  __device__ T at(const Space& space, Index element) const {
    return Pack<T, 1>::load(data + offset(space, element)).items[0];
  }

  // The VECTOR elements from `first`, which is a multiple of VECTOR.
  __device__ Pack<T, VECTOR> pack_at(const Space& space, Index first) const {
    if constexpr (kRepeated == 0 || (WHOLE_ROWS && (kRepeated & 1) == 0)) {
      return Pack<T, VECTOR>::load(data + offset(space, first));
    } else {
      Pack<T, VECTOR> pack;
#pragma unroll
      for (int i = 0; i < VECTOR; ++i) {
        pack.items[i] = WHOLE_ROWS && i > 0 ? pack.items[0] : at(space, first + i);
      }
      return pack;
    }
  }
};
