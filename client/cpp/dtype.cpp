#include "kiln/dtype.h"

#include <algorithm>
#include <array>

#include "client/cpp/bad_input.h"

namespace kiln::client {
namespace {

struct Facts {
  std::string_view name;
  size_t size;
  std::array<std::string_view, 3> short_names;
};

// In the order of the enum.
constexpr auto kFacts = std::to_array<Facts>({
    {"float32", 4, {"f32", "fp32", "float"}},
    {"float64", 8, {"f64", "fp64", "double"}},
    {"float16", 2, {"f16", "fp16", "half"}},
    {"bfloat16", 2, {"bf16"}},
    {"int8", 1, {"i8"}},
    {"int16", 2, {"i16", "short"}},
    {"int32", 4, {"i32", "int"}},
    {"int64", 8, {"i64", "long"}},
    {"uint8", 1, {"u8"}},
    {"uint16", 2, {"u16"}},
    {"uint32", 4, {"u32"}},
    {"uint64", 8, {"u64"}},
    {"bool", 1, {}},
});

const Facts& facts(DType dtype) {
  const size_t index = static_cast<size_t>(dtype) - 1;
  if (index >= kFacts.size()) {
    throw Error(Code::kUnimplemented,
                fmt::format("this client does not know dtype number {}; a newer one may",
                            static_cast<int>(dtype)));
  }
  return kFacts[index];
}

}  // namespace

std::string_view dtype_name(DType dtype) { return facts(dtype).name; }

size_t dtype_size(DType dtype) { return facts(dtype).size; }

bool is_float(DType dtype) { return dtype <= DType::kBFloat16; }

DType parse_dtype(std::string_view name) {
  std::vector<std::string> names;
  for (size_t i = 0; i < kFacts.size(); ++i) {
    const Facts& row = kFacts[i];
    if (name == row.name || (!name.empty() && std::ranges::count(row.short_names, name) > 0)) {
      return static_cast<DType>(i + 1);
    }
    names.emplace_back(row.name);
  }
  throw unknown_name("there is no dtype", name, names);
}

}  // namespace kiln::client
