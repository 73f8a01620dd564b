// cvt. The usual cases have routines that vectorise; the rest go through exact general ones.
#include <algorithm>

#include "jit/emulator/instructions/float_steps.h"
#include "jit/emulator/instructions/instruction_set.h"

namespace kiln::emulator {
namespace {

int64_t lowest_of(Type type) { return type.is_signed() ? INT64_MIN >> (64 - type.bits) : 0; }
uint64_t highest_of(Type type) {
  return UINT64_MAX >> (64 - type.bits + (type.is_signed() ? 1 : 0));
}

Row format_constant(Instruction& it, Type type) {
  return it.constant(std::bit_cast<uint32_t>(format_of(type)));
}
Row rounding_constant(Instruction& it, Rounding rounding) {
  return it.constant(static_cast<uint32_t>(rounding));
}

Row fit_row(Instruction& it, Type to, Row wide) {
  return to.wide() ? wide : it.compute(kB32, narrow_routine(), wide);
}

// The register may be wider than the type, so the result is extended to fill its row.
void finish_integer(Instruction& it, Type to, Row value) {
  it.result(to, to.bits < 32 ? it.compute(kB32, extend_routine(to), value) : value);
}

void integer_to_integer(Instruction& it, Type to, Type from) {
  Row value = it.number(1, from);
  if (it.take("sat")) {
    const Routine clamp = by_integer(from, []<class T>(T) {
      return lane_by_lane([](T a, int64_t lowest, uint64_t highest) {
        return static_cast<uint64_t>(std::clamp<__int128_t>(a, lowest, highest));
      });
    });
    value = fit_row(it, to,
                    it.compute(kB64, clamp, value, it.constant(lowest_of(to), kB64),
                               it.constant(highest_of(to), kB64)));
  } else if (from.wide()) {
    value = fit_row(it, to, value);
  } else if (to.wide()) {
    value = it.compute(kB64, widen_routine(from), value);
  }
  finish_integer(it, to, value);
}

// .sat commutes with rounding, as 0 and 1 are in every format.
Row saturate_result(Instruction& it, Type type, Row value) {
  if (!it.take("sat")) {
    return value;
  }
  if (type.is_half()) {
    return float_to_half(it, type, saturate_if(true, it, kF32, half_to_float(it, type, value)));
  }
  return saturate_if(true, it, type, value);
}

void integer_to_float(Instruction& it, Type to, Type from) {
  const std::optional<Rounding> rounding = take_rounding(it);
  it.require(rounding.has_value() && !to.is_pair());
  if (to == kF32) {
    it.take("ftz");  // No integer is subnormal.
  }
  Row value = it.number(1, from);
  if (to.is_float() && rounding == Rounding::kNearest) {
    value = it.compute(to,
                       by_integer(from,
                                  [&]<class From>(From) {
                                    return by_float(to, []<class To>(To) {
                                      return lanewise([](From a) { return static_cast<To>(a); });
                                    });
                                  }),
                       value);
  } else {
    const Routine round = by_integer(from, []<class T>(T) {
      return lane_by_lane([](T a, uint32_t format, Rounding mode) {
        const bool negative = std::cmp_less(a, 0);
        const auto bits = static_cast<uint64_t>(a);
        return round_scaled(negative, negative ? 0 - bits : bits, 0,
                            std::bit_cast<FloatFormat>(format), mode);
      });
    });
    value = fit_row(
        it, to,
        it.compute(kB64, round, value, format_constant(it, to), rounding_constant(it, *rounding)));
  }
  it.result(to, saturate_result(it, to, value));
}

template <class T>
Routine to_whole_routine(uint32_t mode) {
  switch (Rounding{mode}) {
    case Rounding::kToZero:
      return lanewise([](T a) { return quiet(std::trunc(a)); });
    case Rounding::kDown:
      return lanewise([](T a) { return quiet(std::floor(a)); });
    case Rounding::kUp:
      return lanewise([](T a) { return quiet(std::ceil(a)); });
    default:
      return lanewise([](T a) { return quiet(std::nearbyint(a)); });
  }
}

// A float operand, as an f32 or an f64.
struct Source {
  Type type;
  Row row = 0;
  bool made_whole = false;
};

// Where NaN payloads survive, and that .ftz does nothing on the way to f16, is as the GPU has it.
Source read_float(Instruction& it, size_t index, Type to, Type from, bool flush) {
  Source source{from.is_half() ? kF32 : from, it.in(index, from)};
  if (flush && from == kF32 && to != kF16) {
    source.row = scale(it, from, flush_if(true, it, from, source.row), 1.0F);
  } else if (from == kF16 && to == kF64) {
    source.row =
        it.compute(kF32, lane_by_lane([](uint32_t a) { return float_from_half(a); }), source.row);
  } else if (from.is_half()) {
    source.row = half_to_float(it, from, source.row);
  }
  if (const auto mode = it.take_any({"rni", "rzi", "rmi", "rpi"})) {
    const Routine routine =
        by_float(source.type, [&]<class T>(T) { return to_whole_routine<T>(*mode); });
    source.row = it.compute(source.type, routine, source.row);
    source.made_whole = true;
  }
  return source;
}

void float_to_integer(Instruction& it, Type to, Type from) {
  const Source source = read_float(it, 1, to, from, from == kF32 && it.take("ftz"));
  it.require(source.made_whole);
  it.take("sat");  // These conversions always saturate.
  const Routine convert = by_float(source.type, []<class T>(T) {
    return lane_by_lane([](T a, int64_t lowest, uint64_t highest, uint64_t for_nan) {
      if (a >= static_cast<T>(highest) || std::isnan(a)) {
        return std::isnan(a) ? for_nan : highest;
      }
      return a >= 0 ? static_cast<uint64_t>(a)
                    : static_cast<uint64_t>(a <= static_cast<T>(lowest) ? lowest
                                                                        : static_cast<int64_t>(a));
    });
  });
  const uint64_t for_nan = from.wide() || to.wide() ? uint64_t{1} << (to.bits - 1) : 0;
  const Row value = it.compute(kB64, convert, source.row, it.constant(lowest_of(to), kB64),
                               it.constant(highest_of(to), kB64), it.constant(for_nan, kB64));
  finish_integer(it, to, fit_row(it, to, value));
}

Row change_format(Instruction& it, Type to, const Source& source, Rounding rounding) {
  if (to == source.type) {
    return source.row;
  }
  if (to == kF64) {
    return it.compute(to, lanewise([](float a) { return double{a}; }), source.row);
  }
  if (rounding == Rounding::kNearest && to == kF32) {
    return it.compute(to, lanewise([](double a) { return static_cast<float>(a); }), source.row);
  }
  if (rounding == Rounding::kNearest && source.type == kF32) {
    return float_to_half(it, to, source.row);
  }
  const Routine round = by_float(source.type, []<class T>(T) {
    return lane_by_lane([](T a, uint32_t format, Rounding mode) {
      return static_cast<uint32_t>(
          round_double(canonical(a), std::bit_cast<FloatFormat>(format), mode));
    });
  });
  return it.compute(kB32, round, source.row, format_constant(it, to),
                    rounding_constant(it, rounding));
}

void float_to_float(Instruction& it, Type to, Type from) {
  const bool flush = (to == kF32 || from == kF32) && it.take("ftz");
  const std::optional<Rounding> rounding = take_rounding(it);
  const bool relu = to.is_half() && from == kF32 && it.take("relu");
  const bool finite = to.is_half() && from == kF32 && it.take("satfinite");
  it.require(to.is_pair() ? from == kF32 && rounding : rounding || to.bits >= from.bits);
  const auto convert = [&](size_t index) {
    Source source = read_float(it, index, to, from, flush);
    if (finite) {
      const float largest = to.kind == Kind::kHalf ? 0x1.ffcp15F : 0x1.fep127F;
      source.row = it.compute(
          kF32, lane_by_lane([](float a, float most) { return std::clamp(a, -most, most); }),
          source.row, it.constant(bits_of(largest)));
    }
    const Row value = change_format(it, to, source, rounding.value_or(Rounding::kNearest));
    if (flush && from == kF64) {
      source.row = scale(it, from, source.row, 2.0F);
      return flush_rounded(it, value, change_format(it, to, source, *rounding));
    }
    return relu_if(relu, it, to, flush_if(flush && to == kF32, it, to, value));
  };
  it.result(to, to.is_pair() ? join_halves(it, convert(2), convert(1))
                             : saturate_result(it, to, convert(1)));
}

void float_to_tf32(Instruction& it) {
  it.require(it.take("rna"));
  const Routine round = lanewise([](float a, uint32_t step_back) {
    const uint32_t rounded = (bits_of(a) + (std::isfinite(a) ? 0x1000 : 0)) & 0xffffe000;
    return rounded - (std::isfinite(float_from(rounded)) ? 0 : step_back);
  });
  it.result(kTf32, round, it.in(1, kF32), it.constant(it.take("satfinite") ? 0x2000 : 0));
}

}  // namespace

bool decode_conversion(Instruction& it) {
  if (it.name() != "cvt") {
    return false;
  }
  const Type to = it.take_type();
  const Type from = it.take_type();
  it.require(to != kPred && from != kPred && from != kTf32 && !from.is_pair() &&
             (to != kTf32 || from == kF32));
  if (to == kTf32) {
    float_to_tf32(it);
  } else if (from.is_integer()) {
    (to.is_integer() ? integer_to_integer : integer_to_float)(it, to, from);
  } else {
    (to.is_integer() ? float_to_integer : float_to_float)(it, to, from);
  }
  return true;
}

}  // namespace kiln::emulator
