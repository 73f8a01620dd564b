// What every file of host code starts with. It is precompiled, and stands for <torch/extension.h>.
#pragma once

#ifdef KILN_WHOLE_TORCH
#include <torch/all.h>
#endif
#include <ATen/AccumulateType.h>
#include <ATen/Dispatch.h>
#include <ATen/OpMathType.h>
#include <ATen/Parallel.h>
#include <ATen/core/grad_mode.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>
#include <torch/cuda.h>
#include <torch/library.h>
#include <torch/types.h>
#if __has_include(<cuda.h>)
#include <cuda.h>
#endif

// PyTorch's header brings these, and programs rely on that.
#include <algorithm>
#include <cfloat>
#include <chrono>
#include <cmath>
#include <fstream>
#include <iostream>
#include <map>
#include <mutex>
#include <numeric>
#include <random>
#include <thread>

#include "kiln_bindings.h"
#include "kiln_kernels.h"
#include "kiln_pybind.h"

#ifdef KILN_STAND_IN
#include "kiln_stand_in.h"
#else
#include <ATen/cuda/CUDAContext.h>
#include <ATen/cuda/Exceptions.h>
#include <c10/cuda/CUDAGuard.h>
#endif

// PyTorch declares it for nvcc alone.
namespace at {
template <class T>
struct RestrictPtrTraits {
  using PtrType = T* __restrict__;
};
}  // namespace at

// What nvcc gives host code in the global namespace.
namespace kiln::host::nvcc {

template <class A, class B>
using Number =
    std::enable_if_t<std::is_arithmetic_v<A> && std::is_arithmetic_v<B>, decltype(A() + B())>;

template <class A, class B>
constexpr Number<A, B> min(A a, B b) {
  return a != a || Number<A, B>(b) < Number<A, B>(a) ? b : a;  // NOLINT(misc-redundant-expression)
}

template <class A, class B>
constexpr Number<A, B> max(A a, B b) {
  return a != a || Number<A, B>(a) < Number<A, B>(b) ? b : a;  // NOLINT(misc-redundant-expression)
}

// These are no templates, so they outrank those of a namespace that is in use, such as CuTe's.
#define KILN_MIN_AND_MAX(T)                             \
  constexpr T min(T a, T b) { return min<T, T>(a, b); } \
  constexpr T max(T a, T b) { return max<T, T>(a, b); }
KILN_MIN_AND_MAX(int)
KILN_MIN_AND_MAX(unsigned)
KILN_MIN_AND_MAX(long)
KILN_MIN_AND_MAX(unsigned long)
KILN_MIN_AND_MAX(float)
KILN_MIN_AND_MAX(double)
#undef KILN_MIN_AND_MAX

inline float rsqrtf(float x) { return static_cast<float>(1 / std::sqrt(double{x})); }
inline float rsqrt(float x) { return rsqrtf(x); }
inline double rsqrt(double x) { return 1 / std::sqrt(x); }

using std::abs, std::ceil, std::exp, std::fabs, std::floor, std::isfinite, std::isinf, std::isnan,
    std::log, std::pow, std::sqrt;

}  // namespace kiln::host::nvcc

#ifdef KILN_LIBRARIES
// A registration can fail, and must not do so while the library is being opened.
#define KILN_LIBRARY(kind, ns, key, m, name)                                                     \
  static void name(torch::Library&);                                                             \
  KILN_AT_START(kiln::host::stage_of(torch::Library::kind, key), {                               \
    static torch::Library library(torch::Library::kind, #ns, kiln::host::key_for(key), __FILE__, \
                                  __LINE__);                                                     \
    name(library);                                                                               \
  })                                                                                             \
  void name(torch::Library& m)  // NOLINT(bugprone-macro-parentheses)

#undef TORCH_LIBRARY
#undef TORCH_LIBRARY_FRAGMENT
#undef TORCH_LIBRARY_IMPL
#define TORCH_LIBRARY(ns, m) KILN_LIBRARY(DEF, ns, std::nullopt, m, C10_ANONYMOUS_VARIABLE(library))
#define TORCH_LIBRARY_FRAGMENT(ns, m) \
  KILN_LIBRARY(FRAGMENT, ns, std::nullopt, m, C10_ANONYMOUS_VARIABLE(library))
#define TORCH_LIBRARY_IMPL(ns, key, m) \
  KILN_LIBRARY(IMPL, ns, c10::DispatchKey::key, m, C10_ANONYMOUS_VARIABLE(library))

namespace kiln::host {

// CUDA's come last, to take the place of the CPU's where those stand in.
inline int stage_of(torch::Library::Kind kind, std::optional<c10::DispatchKey> key) {
  return key == c10::DispatchKey::CUDA ? 2 : int{kind == torch::Library::IMPL};
}

inline std::optional<c10::DispatchKey> key_for(std::optional<c10::DispatchKey> key) {
#ifdef KILN_STAND_IN
  if (key == c10::DispatchKey::CUDA || key == c10::DispatchKey::AutogradCUDA) {
    return key == c10::DispatchKey::CUDA ? c10::DispatchKey::CPU : c10::DispatchKey::AutogradCPU;
  }
#endif
  return key;
}

}  // namespace kiln::host
#endif
