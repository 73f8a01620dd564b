#include "kiln/tensor.h"

#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/float16.h"
#include "client/cpp/bad_input.h"

namespace kiln::client {
namespace {

static_assert(std::endian::native == std::endian::little, "tensor bytes are used as they travel");

// Borrowed bytes need not be aligned.
template <typename T>
T load(const std::byte* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

// Calls `use` with a zero of the type that stores `dtype`.
template <typename Use>
auto with_storage_type(DType dtype, Use use) {
  switch (dtype) {
    case DType::kFloat32:
      return use(float{});
    case DType::kFloat64:
      return use(double{});
    case DType::kInt8:
      return use(int8_t{});
    case DType::kInt16:
      return use(int16_t{});
    case DType::kInt32:
      return use(int32_t{});
    case DType::kInt64:
      return use(int64_t{});
    case DType::kFloat16:
    case DType::kBFloat16:
    case DType::kUInt16:
      return use(uint16_t{});
    case DType::kUInt32:
      return use(uint32_t{});
    case DType::kUInt64:
      return use(uint64_t{});
    case DType::kUInt8:
    case DType::kBool:
      break;
  }
  return use(uint8_t{});
}

template <typename T>
T stored_form(DType dtype, double number) {
  if constexpr (std::integral<T>) {
    if (is_float(dtype)) {
      return static_cast<T>(dtype == DType::kFloat16 ? float16_bits(number)
                                                     : bfloat16_bits(number));
    }
    const double bound = std::ldexp(1, dtype == DType::kBool ? 1 : std::numeric_limits<T>::digits);
    if (number != std::trunc(number) || number >= bound ||
        number < static_cast<double>(std::numeric_limits<T>::min())) {
      throw bad_input("{} is not a value of {}", number, dtype_name(dtype));
    }
  }
  return static_cast<T>(number);
}

}  // namespace

std::string shape_text(const Shape& shape) {
  std::string text = "[";
  for (const int64_t extent : shape) {
    text += text.size() > 1 ? ", " : "";
    text += std::to_string(extent);
  }
  return text + "]";
}

size_t byte_count(DType dtype, const Shape& shape) {
  auto bytes = static_cast<int64_t>(dtype_size(dtype));
  bool empty = false;
  for (const int64_t extent : shape) {
    if (extent < 0) {
      throw bad_input("shape {} has a negative extent", shape_text(shape));
    }
    empty = empty || extent == 0;
    if (extent > 0 && __builtin_mul_overflow(bytes, extent, &bytes)) {
      throw Error(Code::kResourceExhausted,
                  fmt::format("shape {} is too large: its size overflows", shape_text(shape)),
                  {.reason = Reason::kTooLarge});
    }
  }
  return empty ? 0 : static_cast<size_t>(bytes);
}

Tensor::Tensor(DType dtype, Shape shape, std::span<const std::byte> bytes,
               std::shared_ptr<const void> owner)
    : dtype_(dtype), shape_(std::move(shape)), bytes_(bytes), owner_(std::move(owner)) {
  const size_t needed = byte_count(dtype_, shape_);
  if (needed != bytes_.size()) {
    throw bad_input("a {} tensor of shape {} takes {} bytes, but {} were given", dtype_name(dtype_),
                    shape_text(shape_), needed, bytes_.size());
  }
}

Tensor Tensor::copy(DType dtype, Shape shape, std::span<const std::byte> bytes) {
  const auto owner = std::make_shared<const std::vector<std::byte>>(bytes.begin(), bytes.end());
  return {dtype, std::move(shape), *owner, owner};
}

Tensor Tensor::from_doubles(DType dtype, Shape shape, const std::vector<double>& numbers) {
  return with_storage_type(dtype, [&]<typename T>(T) {
    const auto owner = std::make_shared<std::vector<T>>(numbers.size());
    for (size_t i = 0; i < numbers.size(); ++i) {
      (*owner)[i] = stored_form<T>(dtype, numbers[i]);
    }
    return Tensor(dtype, std::move(shape), std::as_bytes(std::span(*owner)), owner);
  });
}

double Tensor::at(size_t index) const {
  const size_t width = dtype_size(dtype_);
  if (index >= bytes_.size() || index * width >= bytes_.size()) {
    throw Error(Code::kOutOfRange,
                fmt::format("index {} is outside a tensor of {} elements", index, size()));
  }
  const std::byte* element = bytes_.data() + index * width;
  switch (dtype_) {
    case DType::kFloat16:
      return float16_value(load<uint16_t>(element));
    case DType::kBFloat16:
      return bfloat16_value(load<uint16_t>(element));
    case DType::kBool:
      return *element == std::byte{0} ? 0 : 1;
    default:
      return with_storage_type(
          dtype_, [&]<typename T>(T) { return static_cast<double>(load<T>(element)); });
  }
}

std::vector<double> Tensor::to_doubles() const {
  std::vector<double> numbers(size());
  for (size_t i = 0; i < numbers.size(); ++i) {
    numbers[i] = at(i);
  }
  return numbers;
}

const void* Tensor::data_as(DType wanted) const {
  if (wanted != dtype_) {
    throw bad_input("the tensor holds {}, not {}; at() and to_doubles() read any dtype",
                    dtype_name(dtype_), dtype_name(wanted));
  }
  if (reinterpret_cast<uintptr_t>(bytes_.data()) % dtype_size(dtype_) != 0) {
    throw bad_input("the tensor's bytes are not aligned for {}; Tensor::copy aligns them",
                    dtype_name(dtype_));
  }
  return bytes_.data();
}

}  // namespace kiln::client
