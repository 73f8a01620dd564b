#include "kiln/op_description.h"

#include <array>

namespace kiln::client {

std::string_view attribute_type_name(AttributeType type) {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"unknown", "bool", "int", "float", "choice", "int_list", "float_list"});
  const auto index = static_cast<size_t>(type);
  return kNames[index < kNames.size() ? index : 0];
}

}  // namespace kiln::client
