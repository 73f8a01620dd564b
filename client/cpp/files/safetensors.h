// Parses the header of a .safetensors file: its length in eight bytes, then that much JSON.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "kiln/tensor.h"

namespace kiln::client {

struct SafetensorsEntry {
  std::string type_name;
  // None for a type that Kiln lacks, which should not bar the file's other tensors.
  std::optional<DType> dtype;
  Shape shape;
  uint64_t offset = 0;  // From the start of the file.
  uint64_t size = 0;
};

using SafetensorsHeader = std::map<std::string, SafetensorsEntry>;

// Takes the file from its first byte to at least the end of the JSON. Every entry returned lies
// within `file_size`.
SafetensorsHeader parse_safetensors_header(std::span<const std::byte> start, uint64_t file_size);

}  // namespace kiln::client
