// Arithmetic on f32 and f64. The host's own instructions do it, in the rounding mode asked for.
#include <cfenv>

#include "jit/emulator/instructions/float_steps.h"
#include "jit/emulator/instructions/instruction_set.h"

namespace kiln::emulator {
namespace {

void set_host_rounding(Instruction& it, Rounding rounding) {
  constexpr std::array kModes{FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  const Handler set = [](Warp&, const Op& op, LaneMask) {
    std::fesetround(static_cast<int>(op.mode));
  };
  it.emit(set, {}).mode = kModes.at(static_cast<size_t>(rounding));
}

// Applies `routine` to `inputs` operands, and deals with .ftz.
void apply(Instruction& it, Type type, Routine routine, size_t inputs,
           Rounding rounding = Rounding::kNearest, bool saturate = false) {
  const bool flush = type == kF32 && it.take("ftz");
  std::array<Row, 3> rows{};
  for (size_t i = 0; i < inputs; ++i) {
    rows.at(i) = flush_if(flush, it, type, it.in(i + 1, type));
  }
  if (rounding != Rounding::kNearest) {
    set_host_rounding(it, rounding);
  }
  Row value = it.compute(type, routine, rows[0], rows[1], rows[2]);
  const std::string_view name = it.name();
  if (flush &&
      (name == "mul" || name == "fma" || name == "mad" || name == "div" || name == "rcp")) {
    const Row first = scale(it, type, rows[0], name == "rcp" ? 0.5F : 2.0F);
    const Row addend = inputs == 3 ? scale(it, type, rows[2], 2.0F) : 0;
    value = flush_rounded(it, value, it.compute(type, routine, first, rows[1], addend));
  } else {
    value = flush_if(flush, it, type, value);
  }
  if (rounding != Rounding::kNearest) {
    set_host_rounding(it, Rounding::kNearest);
  }
  it.result(type, saturate_if(saturate, it, type, value));
}

Rounding required_rounding(Instruction& it) {
  const std::optional<Rounding> rounding = take_rounding(it);
  it.require(rounding.has_value());
  return *rounding;
}

Rounding rounding_unless_approximate(Instruction& it, Type type) {
  return type == kF32 && it.take("approx") ? Rounding::kNearest : required_rounding(it);
}

// The .approx.ftz.f64 forms see and produce only the upper 32 bits.
template <class Function>
Routine coarse_routine(Function /*stateless*/) {
  return lane_by_lane([](uint64_t bits) {
    constexpr uint64_t kUpper = 0xffffffff00000000;
    const auto flushed = [](double x) {
      return std::fpclassify(x) == FP_SUBNORMAL ? std::copysign(0.0, x) : x;
    };
    const double value = flushed(Function{}(flushed(std::bit_cast<double>(bits & kUpper))));
    return std::isnan(value) ? uint64_t{kFloatNan} << 32 : (bits_of(value) + 0x80000000) & kUpper;
  });
}

void decode_divide(Instruction& it, Type type) {
  const Routine exact = by_float(
      type, []<class T>(T) { return lanewise([](T a, T b) { return canonical(a / b); }); });
  if (type == kF32 && it.take("approx")) {
    // It multiplies by a reciprocal, which is flushed to zero for the largest divisors.
    apply(it, type, lanewise([](float a, float b) {
            return canonical(std::abs(b) > 0x1p126F ? a * std::copysign(0.0F, b) : a / b);
          }),
          2);
  } else {
    apply(it, type, exact, 2,
          type == kF32 && it.take("full") ? Rounding::kNearest : required_rounding(it));
  }
}

void decode_reciprocal(Instruction& it, Type type) {
  if (type == kF64 && it.take("approx")) {
    it.require(it.take("ftz"));
    apply(it, type, coarse_routine([](double a) { return 1 / a; }), 1);
    return;
  }
  const Routine routine =
      by_float(type, []<class T>(T) { return lanewise([](T a) { return canonical(1 / a); }); });
  apply(it, type, routine, 1, rounding_unless_approximate(it, type));
}

bool decode_approximation(Instruction& it, Type type) {
  const std::optional<Routine> routine = approximate_routine(it.name());
  if (!routine || !it.take("approx")) {
    return false;
  }
  if (type == kF32) {
    apply(it, type, *routine, 1);
    return true;
  }
  it.require(it.name() == "rsqrt");
  const auto exact = [](double a) { return 1 / std::sqrt(a); };
  apply(it, type, it.take("ftz") ? coarse_routine(exact) : lane_by_lane(exact), 1);
  return true;
}

void decode_test(Instruction& it, Type type) {
  // A bit for each of: normal or zero, subnormal, infinite, NaN.
  constexpr std::array kAccepted{0b0011U, 0b0100U, 0b0111U, 0b1000U, 0b0001U, 0b0010U};
  const uint32_t accepted = kAccepted.at(
      it.take_one({"finite", "infinite", "number", "notanumber", "normal", "subnormal"}));
  const Routine test = by_float(type, []<class T>(T) {
    return lane_by_lane([](T a, uint32_t classes) {
      const int finite_class = std::fpclassify(a) == FP_SUBNORMAL ? 1 : 0;
      return classes >> (std::isfinite(a) ? finite_class : 2 + int{std::isnan(a)}) & 1;
    });
  });
  it.result(kPred, test, it.in(1, type), it.constant(accepted));
}

}  // namespace

bool decode_float_arithmetic(Instruction& it) {
  const Type type = it.take_type();
  const std::string_view name = it.name();
  if (name == "add" || name == "sub" || name == "mul") {
    apply(it, type, *plain_float_routine(name, type), 2,
          take_rounding(it).value_or(Rounding::kNearest), type == kF32 && it.take("sat"));
  } else if (name == "fma" || name == "mad") {
    const Routine fma = by_float(type, []<class T>(T) {
      return lanewise([](T a, T b, T c) { return canonical(std::fma(a, b, c)); });
    });
    apply(it, type, fma, 3, required_rounding(it), type == kF32 && it.take("sat"));
  } else if (name == "abs" || name == "neg") {
    apply(it, type, *plain_float_routine(name, type), 1);
  } else if (name == "min" || name == "max") {
    apply(it, type, min_max_routine(name == "max", type == kF32 && it.take("NaN"), type), 2);
  } else if (name == "div") {
    decode_divide(it, type);
  } else if (name == "rcp") {
    decode_reciprocal(it, type);
  } else if (name == "sqrt") {
    const Routine root = by_float(
        type, []<class T>(T) { return lanewise([](T a) { return canonical(std::sqrt(a)); }); });
    apply(it, type, root, 1, rounding_unless_approximate(it, type));
  } else if (name == "copysign") {
    const Routine copy = by_float(
        type, []<class T>(T) { return lanewise([](T a, T b) { return std::copysign(b, a); }); });
    it.result(type, copy, it.in(1, type), it.in(2, type));
  } else if (name == "testp") {
    decode_test(it, type);
  } else {
    return decode_approximation(it, type);
  }
  return true;
}

}  // namespace kiln::emulator
