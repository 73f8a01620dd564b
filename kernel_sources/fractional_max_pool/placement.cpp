#include "kernel_sources/fractional_max_pool/placement.h"

#include <algorithm>
#include <limits>
#include <random>

#include "jit/core/error.h"

namespace kiln {
namespace {

// At ordinary extents, about one draw in 100,000 leaves a window empty.
constexpr int kMostDraws = 16;

template <class Real>
Spacing<Real> spacing_of(const Pooling& pooling, size_t axis, double random_u) {
  const int64_t in = pooling.in.extents[axis];
  const int64_t out = pooling.out.extents[axis];
  const auto u = static_cast<Real>(random_u);
  if (pooling.has_kernel()) {
    // A lone window is the last for PyTorch, and starts at 0 for Paddle.
    return {out > 1 ? Real(in - pooling.kernel[axis]) / Real(out - 1) : 0, u};
  }
  const Real alpha = Real(in) / Real(out);
  const int64_t beta = in / out;
  return {alpha,
          u * std::min(Real(beta + 2) / alpha - 1, Real(in + 1 - beta) / alpha - Real(out - 1))};
}

// Nothing if a window is empty.
template <class Real>
std::optional<int64_t> longest_window(const Pooling& pooling, size_t axis, Spacing<Real> spacing) {
  const int64_t in = pooling.in.extents[axis];
  const int64_t out = pooling.out.extents[axis];
  const auto length = [&](int64_t i) {
    const auto [start, end] = spacing.window(pooling.rule, i, in, out, pooling.kernel[axis]);
    return end - start;
  };
  if (length(0) < 1 || length(out - 1) < 1) {
    return std::nullopt;
  }
  if (pooling.has_kernel()) {
    return pooling.kernel[axis];
  }
  // The others are alpha long, rounded down or up, unless rounding error crosses an integer.
  int64_t longest = std::max(length(0), length(out - 1));
  const double error = 4.0 * std::numeric_limits<Real>::epsilon() * static_cast<double>(in);
  if (std::abs(spacing.alpha - std::round(spacing.alpha)) > error) {
    return std::max(longest, in / out + 1);
  }
  for (int64_t i = 1; i < out - 1; ++i) {
    if (length(i) < 1) {
      return std::nullopt;
    }
    longest = std::max(longest, length(i));
  }
  return longest;
}

// Fills in `placement` from its random_u. Returns an axis on which a window is empty.
template <class Real>
std::optional<size_t> lay_out(const Pooling& pooling, Placement& placement) {
  std::array<Spacing<Real>, kAxes> spacings{};
  for (size_t axis = pooling.in.first_axis(); axis < kAxes; ++axis) {
    spacings[axis] = spacing_of<Real>(pooling, axis, placement.random_u);
    const std::optional<int64_t> longest = longest_window(pooling, axis, spacings[axis]);
    if (!longest) {
      return axis;
    }
    placement.longest[axis] = *longest;
  }
  placement.spacings = by_value(spacings);
  return std::nullopt;
}

// The middle of one of 2^23 equal parts of (0, 1), so that float32 holds it exactly.
double draw_u(std::mt19937_64& engine) {
  return (static_cast<double>(engine() >> 41) + 0.5) * 0x1p-23;
}

}  // namespace

uint64_t seed_of(const Call& call) {
  return call.attributes.contains("seed") ? call.attribute<int64_t>("seed") : call.random_seed;
}

Placement place_windows(const Call& call, const Pooling& pooling) {
  const bool torch = pooling.rule == WindowRule::kTorch;
  const bool wide = torch ? call.inputs.at("input").dtype == DType::kFloat64
                          : pooling.rule == WindowRule::kPseudo;
  Placement placement{.real = wide ? DType::kFloat64 : DType::kFloat32};
  std::optional<std::mt19937_64> engine;
  if (call.attributes.contains("random_u")) {
    placement.random_u = call.attribute<double>("random_u");
  } else if (!torch) {
    engine.emplace(seed_of(call));
  }
  for (int draws = 1;; ++draws) {
    placement.random_u = engine ? draw_u(*engine) : placement.random_u;
    if (pooling.out.elements() == 0) {
      return placement;
    }
    const auto axis =
        wide ? lay_out<double>(pooling, placement) : lay_out<float>(pooling, placement);
    if (!axis) {
      return placement;
    }
    if (!engine || draws == kMostDraws) {
      throw bad_argument("random_u",
                         "random_u is {}, with which {} rounding leaves a window empty when the {} "
                         "goes from {} to {}; choose another random_u, output size or convention",
                         placement.random_u, name_of(placement.real), axis_name(*axis),
                         pooling.in.extents[*axis], pooling.out.extents[*axis]);
    }
  }
}

}  // namespace kiln
