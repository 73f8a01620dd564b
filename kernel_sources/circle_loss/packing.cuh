// Writes the features and labels as packed.cuh describes, one warp a row.
//
// Constants: LABEL, BLOCK, VECTOR (the features that one load can take).
#pragma once

#include "circle_loss/packed.cuh"
#include "common/grid_reduce.cuh"
#include "common/pack.cuh"

// The features that make a piece of 16 bytes, or of float32 a high piece and a low one.
constexpr uint32_t kPieceValues = kDouble ? 2 : 8;

template <class T>
struct Piece {
  T values[kPieceValues] = {};

  __device__ Piece(const T* row, uint32_t width, uint32_t index) {
#pragma unroll
    for (uint32_t i = 0; i < kPieceValues; i += VECTOR) {
      if (index * kPieceValues + i < width) {
        const auto pack = Pack<T, VECTOR>::load(row + index * kPieceValues + i);
        memcpy(values + i, &pack, sizeof pack);
      }
    }
  }
};

// Where a piece goes. Part 1 is the low one of float32.
__device__ inline uint64_t piece_offset(uint32_t row, uint32_t lines, uint32_t index,
                                        uint32_t part) {
  if constexpr (HOPPER) {
    return slab_offset(row / kSlabRows, index / 8 * (1 + kSplit) + part, lines) +
           row % kSlabRows * kLineBytes + (index % 8 ^ row % 8) * 16;
  } else {
    return (uint64_t{row} * lines * 8 + (kSplit ? index / 4 * 8 + 4 * part + index % 4 : index)) *
           16;
  }
}

template <class T>
__device__ float pack_row(const T* __restrict__ values, uint32_t width, uint32_t row,
                          uint32_t lines, char* __restrict__ packed) {
  const uint32_t pieces = lines * kLineValues / kPieceValues;
  const auto store = [&](uint32_t index, uint32_t part, const void* bytes) {
    uint4 bits;
    memcpy(&bits, bytes, sizeof bits);
    *reinterpret_cast<uint4*>(packed + piece_offset(row, lines, index, part)) = bits;
  };
  if constexpr (kSame<T, float>) {
    float peak = 0;
#pragma unroll 2
    for (uint32_t index = threadIdx.x % 32; index < pieces; index += 32) {
      const Piece<T> piece(values, width, index);
      for (const float value : piece.values) {
        peak = fmaxf(peak, fabsf(value));
      }
    }
    const Rescaling rescaling(highest_in_lanes(peak));
#pragma unroll 1
    for (uint32_t index = threadIdx.x % 32; index < pieces; index += 32) {
      const Piece<T> piece(values, width, index);
      uint32_t parts[2][4];
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        split_pair(piece.values[2 * i] * rescaling.up, piece.values[2 * i + 1] * rescaling.up,
                   parts[0][i], parts[1][i]);
      }
      store(index, 0, parts[0]);
      store(index, 1, parts[1]);
    }
    return rescaling.down;
  } else {
#pragma unroll 1
    for (uint32_t index = threadIdx.x % 32; index < pieces; index += 64) {
      const Piece<T> first(values, width, index);
      const Piece<T> second(values, width, index + 32);
      store(index, 0, first.values);
      if (index + 32 < pieces) {
        store(index + 32, 0, second.values);
      }
    }
    return 1;
  }
}

// One block's rows.
__device__ inline void pack_rows(uint32_t block, const INPUT* features, const LABEL* labels,
                                 uint32_t rows, uint32_t width, uint32_t lines, char* packed,
                                 RowFacts* facts) {
  const uint32_t row = block * (BLOCK / 32) + threadIdx.x / 32;
  const auto label_of = [&](uint32_t index) {
    return index < rows ? KEY(widen(labels[index])) : 0;
  };
  RowFacts own{label_of(row)};
#if HOPPER
  const uint32_t word = row % kSlabRows;
  const KEY indexed = label_of(row - word + indexed_row(word % 4, threadIdx.x % 32));
#endif
  // The labels are not used before this, so that their loads and the features' overlap.
  own.scale =
      pack_row(features + uint64_t{row} * width, row < rows ? width : 0, row, lines, packed);
#if HOPPER
  own.index_word = __ballot_sync(~0u, tag_digit(indexed, word / 32) == word / 4 % 8);
#endif
  if (threadIdx.x % 32 == 0) {
    facts[row] = own;
  }
}
