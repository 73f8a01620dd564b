// Parses and writes the header of NumPy's .npy format, versions 1 to 3.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "kiln/tensor.h"

namespace kiln::client {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";
// The magic string, the version and the header's length fit in this many bytes.
inline constexpr size_t kNpyPreambleSize = 12;

struct NpyHeader {
  DType dtype = DType::kFloat32;
  Shape shape;
  bool fortran_order = false;
  bool big_endian = false;
};

// Where the elements begin, given the preamble or more.
size_t npy_data_offset(std::span<const std::byte> start);

// Takes the file from its first byte to at least that offset.
NpyHeader parse_npy_header(std::span<const std::byte> start);

// All that comes before the elements of a little-endian, row-major array.
std::string format_npy_header(DType dtype, const Shape& shape);

}  // namespace kiln::client
