// Reads a tensor as if it had been expanded to a larger shape.
//
// Constants: INDEX, RANK, VECTOR and WHOLE_ROWS; common/broadcast.h says what each means.
#pragma once

#include "common/divisor.cuh"
#include "common/pack.cuh"

using Index = INDEX;

// The shape that is walked, with neighbouring axes merged wherever every operand allows it.
struct Space {
  uint64_t count;
  Divisor extents[RANK];  // innermost first
};

// Element `i` of a pack. A pack of one stands for any number of equal elements.
template <class T, int kCount>
__device__ T item(const Pack<T, kCount>& pack, int i) {
  return pack.items[kCount == 1 ? 0 : i];
}

// Bit i of kRepeated is set if the tensor has extent 1 on axis i of the space.
template <class T, uint64_t kRepeated>
struct Operand {
  static constexpr bool kScalar = kRepeated == ~uint64_t{0} >> (64 - RANK);
  static constexpr bool kEvenPacks = kScalar || (WHOLE_ROWS && (kRepeated & 1) != 0);
  using Packed = Pack<T, kEvenPacks ? 1 : VECTOR>;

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
  __device__ Packed pack_at(const Space& space, Index first) const {
    if constexpr (kRepeated == 0 || kScalar || WHOLE_ROWS) {
      return Packed::load(data + offset(space, first));
    } else {
      Packed pack;
#pragma unroll
      for (int i = 0; i < VECTOR; ++i) {
        pack.items[i] = at(space, first + i);
      }
      return pack;
    }
  }
};
