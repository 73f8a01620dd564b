// The steps that instructions on floats are put together from. Each returns the row of its result.
#pragma once

#include "jit/emulator/decode/instruction.h"
#include "jit/emulator/instructions/rounding.h"

namespace kiln::emulator {

std::optional<Rounding> take_rounding(Instruction& it);

// .ftz, for f32, f16 or bf16.
Row flush_if(bool wanted, Instruction& it, Type type, Row value);
// .ftz, for an f32 result that was rounded. The GPU rounds as if exponents had no limit and flushes
// afterwards, so it needs to see `doubled`: the same result, computed twice as large.
Row flush_rounded(Instruction& it, Row value, Row doubled);
Row scale(Instruction& it, Type type, Row value, float factor);
// .sat, for f32 or f64.
Row saturate_if(bool wanted, Instruction& it, Type type, Row value);
// .relu, for f16 or bf16.
Row relu_if(bool wanted, Instruction& it, Type type, Row value);

Row upper_half(Instruction& it, Row pair);
Row join_halves(Instruction& it, Row low, Row high);
Row half_to_float(Instruction& it, Type type, Row half);
Row float_to_half(Instruction& it, Type type, Row value);  // to nearest

// For f32 or f64. Nothing if `name` is not add, sub, mul, abs or neg.
std::optional<Routine> plain_float_routine(std::string_view name, Type type);
Routine min_max_routine(bool is_max, bool propagate_nan, Type type);
// ex2, lg2, sin, cos, tanh or rsqrt of an f32.
std::optional<Routine> approximate_routine(std::string_view name);

}  // namespace kiln::emulator
