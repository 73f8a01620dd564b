// The types of a tensor's elements.
#pragma once

#include <concepts>
#include <cstddef>
#include <string_view>
#include <type_traits>

namespace kiln::client {

// Numbered as in kiln.proto.
enum class DType {
  kFloat32 = 1,
  kFloat64 = 2,
  kFloat16 = 3,
  kBFloat16 = 4,
  kInt8 = 5,
  kInt16 = 6,
  kInt32 = 7,
  kInt64 = 8,
  kUInt8 = 9,
  kUInt16 = 10,
  kUInt32 = 11,
  kUInt64 = 12,
  kBool = 13,
};

// "float32", "bfloat16", "bool" and so on.
std::string_view dtype_name(DType dtype);

// Bytes per element.
size_t dtype_size(DType dtype);

bool is_float(DType dtype);

// Takes a dtype's name or a short one ("f32", "bf16", "half", "long"). Otherwise it throws an Error
// that suggests the nearest.
DType parse_dtype(std::string_view name);

// A C++ type that is also a dtype. The 16-bit floats have none.
template <typename T>
concept Element = std::same_as<T, float> || std::same_as<T, double> ||
                  (std::integral<T> && sizeof(T) <= 8 && !std::is_const_v<T>);

template <Element T>
constexpr DType dtype_of() {
  constexpr bool kSigned = std::is_signed_v<T>;
  if constexpr (std::same_as<T, bool>) {
    return DType::kBool;
  } else if constexpr (std::floating_point<T>) {
    return sizeof(T) == 4 ? DType::kFloat32 : DType::kFloat64;
  } else if constexpr (sizeof(T) == 1) {
    return kSigned ? DType::kInt8 : DType::kUInt8;
  } else if constexpr (sizeof(T) == 2) {
    return kSigned ? DType::kInt16 : DType::kUInt16;
  } else if constexpr (sizeof(T) == 4) {
    return kSigned ? DType::kInt32 : DType::kUInt32;
  } else {
    return kSigned ? DType::kInt64 : DType::kUInt64;
  }
}

}  // namespace kiln::client
