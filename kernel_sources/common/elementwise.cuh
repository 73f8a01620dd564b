// Applies a formula to every element of broadcast operands, and stores or sums the results.
//
// The space is cut into wide tiles, in which each thread has UNROLL packs of every operand in
// flight at once. What is left over is cut into narrow tiles of one element a thread, so a tail is
// spread over many blocks instead of holding up one. Blocks take tiles in turn.
//
// Constants: BLOCK, UNROLL, REAL, OUTPUT, REDUCE, and those of broadcast.cuh.
#pragma once

#include "common/broadcast.cuh"
#include "common/grid_reduce.cuh"
#include "common/status.cuh"

using Real = REAL;
using Output = OUTPUT;

// Every element-wise kernel starts with these, in this order; common/elementwise.h supplies them.
#define ELEMENTWISE_PARAMETERS                                                          \
  const Space space, Output *__restrict__ output, double *partials, uint32_t *arrivals, \
      const double divisor
#define ELEMENTWISE_ARGUMENTS space, output, partials, arrivals, divisor

class Elementwise {
 public:
  __device__ Elementwise(const Space& space, Output* output, double* partials, uint32_t* arrivals,
                         double divisor)
      : space_(space),
        output_(output),
        partials_(partials),
        arrivals_(arrivals),
        divisor_(divisor) {}

  // `formula` takes one Real for each operand and returns a Real. All threads must call this.
  template <class Formula, class... Operands>
  __device__ void apply(Formula formula, Operands... operands) const {
    // A tile's terms are added as Reals and the tiles as doubles, so the error does not grow with
    // the size of the tensor.
    double total = 0;
    for_each_tile(
        [&](Index first) { total += wide_tile(first, formula, load_tile(operands, first)...); },
        [&](Index element) {
          const Real result = formula(convert<Real>(operands.at(space_, element))...);
          if constexpr (REDUCE) {
            total += result;
          } else {
            output_[element] = convert<Output>(result);
          }
        });
    if constexpr (REDUCE) {
      if (grid_sum<BLOCK>(total, partials_, arrivals_)) {
        *output_ = convert<Output>(total / divisor_);
      }
    }
  }

  // Reports the first of this thread's elements of `operand` that is bad. A kernel calls this only
  // when it has seen one, which keeps index arithmetic out of the main loop.
  template <class Operand, class IsBad>
  __device__ void report_first(Status* status, Operand operand, IsBad is_bad) const {
    bool found = false;
    const auto inspect = [&](Index element) {
      if (!found && is_bad(convert<Real>(operand.at(space_, element)))) {
        status->report(operand.offset(space_, element));
        found = true;
      }
    };
    for_each_tile(
        [&](Index first) {
#pragma unroll 1
          for (int i = 0; i < UNROLL * VECTOR; ++i) {
            inspect(first + i / VECTOR * kPackStride + i % VECTOR);
          }
        },
        inspect);
  }

 private:
  static constexpr Index kPackStride = BLOCK * VECTOR;
  static constexpr Index kWideTile = kPackStride * UNROLL;

  template <class T>
  struct Loaded {
    Pack<T, VECTOR> packs[UNROLL];
  };

  // Both get the index of the thread's first element in the tile.
  template <class Wide, class Narrow>
  __device__ void for_each_tile(Wide wide, Narrow narrow) const {
    const Index count = space_.count;
    const Index wide_tiles = count / kWideTile;
    Index tile = blockIdx.x;
#pragma unroll 1
    for (; tile < wide_tiles; tile += gridDim.x) {
      wide(tile * kWideTile + threadIdx.x * VECTOR);
    }
#pragma unroll 1
    for (Index element = wide_tiles * kWideTile + (tile - wide_tiles) * BLOCK + threadIdx.x;
         element < count; element += Index{gridDim.x} * BLOCK) {
      narrow(element);
    }
  }

  template <class T, uint64_t kRepeated>
  __device__ Loaded<T> load_tile(Operand<T, kRepeated> operand, Index first) const {
    Loaded<T> loaded;
#pragma unroll
    for (int u = 0; u < UNROLL; ++u) {
      loaded.packs[u] = operand.pack_at(space_, first + u * kPackStride);
    }
    return loaded;
  }

  // Returns the sum of the results, or 0 if it stored them.
  template <class Formula, class... T>
  __device__ Real wide_tile(Index first, Formula& formula, const Loaded<T>&... loaded) const {
    Real tile_sum = 0;
#pragma unroll
    for (int u = 0; u < UNROLL; ++u) {
      Real results[VECTOR];
#pragma unroll
      for (int i = 0; i < VECTOR; ++i) {
        results[i] = formula(convert<Real>(loaded.packs[u].items[i])...);
      }
      if constexpr (REDUCE) {
        tile_sum += pairwise_sum<VECTOR>(results);
      } else {
        Pack<Output, VECTOR> pack;
#pragma unroll
        for (int i = 0; i < VECTOR; ++i) {
          pack.items[i] = convert<Output>(results[i]);
        }
        pack.store(output_ + first + u * kPackStride);
      }
    }
    return tile_sum;
  }

  template <int kCount>
  static __device__ Real pairwise_sum(const Real* terms) {
    if constexpr (kCount == 1) {
      return terms[0];
    } else {
      return pairwise_sum<kCount / 2>(terms) + pairwise_sum<kCount / 2>(terms + kCount / 2);
    }
  }

  const Space& space_;
  Output* output_;
  double* partials_;
  uint32_t* arrivals_;
  double divisor_;
};
