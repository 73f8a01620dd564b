// Converts between doubles and the bits of the two 16-bit float types.
#pragma once

#include <cstdint>

namespace kiln {

double float16_value(uint16_t bits);
double bfloat16_value(uint16_t bits);

// Both round once, to nearest, ties to even.
uint16_t float16_bits(double value);
uint16_t bfloat16_bits(double value);

}  // namespace kiln
