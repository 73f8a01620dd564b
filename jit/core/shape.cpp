#include "jit/core/shape.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <numeric>

#include "jit/core/error.h"

namespace kiln {
namespace {

// Low enough that the bytes of all of a call's tensors can be added without overflow.
constexpr uint64_t kMaxElements = uint64_t{1} << 52;

}  // namespace

uint64_t TensorSpec::count() const { return element_count(shape); }

std::string TensorSpec::text() const {
  return fmt::format("{} {}", name_of(dtype), shape_text(shape));
}

void check_shape(std::string_view name, const Shape& shape) {
  if (shape.size() > kMaxRank) {
    throw too_large(name, "{} has {} axes; the limit is {}", name, shape.size(), kMaxRank);
  }
  if (std::ranges::any_of(shape, [](int64_t extent) { return extent < 0; })) {
    throw bad_argument(name, "{} has shape {}; extents cannot be negative", name,
                       shape_text(shape));
  }
  // Zero extents are passed over, so that no product of some of the axes overflows either.
  uint64_t product = 1;
  for (const int64_t extent : shape) {
    if (__builtin_mul_overflow(product, std::max<int64_t>(extent, 1), &product) ||
        product > kMaxElements) {
      throw too_large(name, "{} has shape {}, whose extents multiply to more than 2^52", name,
                      shape_text(shape));
    }
  }
}

uint64_t element_count(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), uint64_t{1}, std::multiplies<uint64_t>());
}

std::string shape_text(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ", ")); }

std::optional<Shape> broadcast_shapes(const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  for (size_t i = 0; i < shorter.size(); ++i) {
    int64_t& extent = result[result.size() - shorter.size() + i];
    if (extent == 1) {
      extent = shorter[i];
    } else if (shorter[i] != 1 && shorter[i] != extent) {
      return std::nullopt;
    }
  }
  return result;
}

Shape unravel(uint64_t index, const Shape& shape) {
  Shape coordinates(shape.size());
  for (size_t axis = shape.size(); axis-- > 0;) {
    const auto extent = static_cast<uint64_t>(shape[axis]);
    coordinates[axis] = static_cast<int64_t>(index % extent);
    index /= extent;
  }
  return coordinates;
}

}  // namespace kiln
