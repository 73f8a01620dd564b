// Where the windows of a fractional pool lie along one axis. The planner includes this too, so what
// it proves about them holds on the device. The kernels are compiled with contraction off.
#pragma once

#ifdef __CUDACC__
#define KILN_HOST_DEVICE __device__
#else
#include <cmath>
#define KILN_HOST_DEVICE
#endif

namespace kiln {

enum class WindowRule { kPseudo, kPaddle, kPaddleKernel, kTorch };

// The cells from `start` up to `end`.
template <class Int>
struct Window {
  Int start;
  Int end;
};

template <class Real>
struct Spacing {
  Real alpha;
  Real u;

  // The window of output `i`, within the input. Only the rules with a kernel read `kernel`.
  template <class Int>
  KILN_HOST_DEVICE Window<Int> window(WindowRule rule, Int i, Int in, Int out, Int kernel) const {
    const auto lesser = [](Int a, Int b) { return a < b ? a : b; };
    const bool last = i + 1 == out;
    if (rule == WindowRule::kTorch) {
      const Int start = last ? in - kernel : lesser(truncated_edge(i), in - kernel);
      return {start, start + kernel};
    }
    if (rule == WindowRule::kPseudo) {
      return {i == 0 ? 0 : lesser(raised_edge(i), in), last ? in : lesser(raised_edge(i + 1), in)};
    }
    const Int start = truncated_edge(i);
    const Int end = rule == WindowRule::kPaddle ? truncated_edge(i + 1) : start + kernel;
    return {lesser(start, in), lesser(end, in)};
  }

 private:
  template <class Int>
  KILN_HOST_DEVICE Int truncated_edge(Int i) const {
    // Through a signed type, since PyTorch pools with negative samples too.
    const auto truncated = [](Real x) {
      return sizeof(Int) == 4 ? Int(int(x)) : Int((long long)x);
    };
    return truncated((Real(i) + u) * alpha) - truncated(u * alpha);
  }

  template <class Int>
  KILN_HOST_DEVICE Int raised_edge(Int i) const {
    return Int(ceil(double((Real(i) + u) * alpha))) - 1;
  }
};

}  // namespace kiln
