#include "jit/job/tensor_map.h"

#include <algorithm>

#include "jit/core/error.h"

namespace kiln {

TensorMap checked_tensor_map(TensorMap map, int64_t swizzle, const PlanBuffer& buffer,
                             const DeviceFacts& device) {
  constexpr int64_t kAlignment = 16;
  const auto refusal = [&](std::string_view part, const Shape& given, std::string_view wanted) {
    return bad_argument(buffer.name, "the tensor map of {}, which is {}, has {} {}; expected {}",
                        buffer.name, buffer.spec.text(), part, shape_text(given), wanted);
  };
  const auto all_within = [](const Shape& numbers, int64_t most) {
    return std::ranges::all_of(numbers, [&](int64_t one) { return one >= 1 && one <= most; });
  };
  if (!device.emulated && device.compute_capability < 90) {
    throw bad_argument(buffer.name, "a tensor map needs sm_90 or later, and {} is {}", device.id,
                       device.arch());
  }
  auto& [start, shape, strides, box, swizzle_bytes] = map;
  const int64_t size = size_of(buffer.spec.dtype);
  shape = shape.empty() ? buffer.spec.shape : shape;
  if (shape.empty() || shape.size() > 5 || !all_within(shape, int64_t{1} << 32)) {
    throw refusal("the shape", shape, "one to five axes, each of 1 to 2^32");
  }
  if (box.size() != shape.size() || !all_within(box, 256) || box.back() * size % kAlignment != 0) {
    throw refusal(
        "the box", box,
        fmt::format("{} extents of 1 to 256, the last a multiple of 16 bytes", shape.size()));
  }
  if (swizzle != 0 && swizzle != 32 && swizzle != 64 && swizzle != 128) {
    throw bad_argument("swizzle",
                       "the tensor map of {} has the swizzle {}; expected 0, 32, 64 or 128",
                       buffer.name, swizzle);
  }
  if (swizzle != 0 && box.back() * size > swizzle) {
    throw refusal("the box", box, fmt::format("rows of at most its swizzle, {} bytes", swizzle));
  }
  swizzle_bytes = static_cast<uint32_t>(swizzle);

  if (strides.empty()) {
    check_shape(buffer.name, shape);
    for (auto after = shape.begin(); after != shape.end();) {
      strides.push_back(static_cast<int64_t>(element_count({++after, shape.end()})));
    }
  }
  if (strides.size() != shape.size() || strides.back() != 1 ||
      !all_within(strides, ((int64_t{1} << 40) - 1) / size) ||
      std::any_of(strides.begin(), strides.end() - 1,
                  [&](int64_t stride) { return stride * size % kAlignment != 0; })) {
    throw refusal("the strides", strides,
                  "1 for the last axis, and multiples of 16 bytes for the rest");
  }
  if (start.offset % kAlignment != 0) {
    throw bad_argument(buffer.name,
                       "the tensor map of {} starts at byte {}; expected a multiple of 16",
                       buffer.name, start.offset);
  }
  uint64_t room = buffer.spec.count() - start.offset / size;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const auto stride = static_cast<uint64_t>(strides[axis]);
    if (room == 0 || std::cmp_greater(shape[axis] - 1, (room - 1) / stride)) {
      throw refusal("the shape", shape, "one that ends within the buffer");
    }
    room -= (shape[axis] - 1) * stride;
  }
  return map;
}

}  // namespace kiln
