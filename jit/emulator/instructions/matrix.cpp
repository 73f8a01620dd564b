// Tensor-core instructions. A matrix is spread over a whole warp: each four lanes hold one row.
#include <algorithm>

#include "jit/emulator/instructions/instruction_set.h"
#include "jit/emulator/instructions/rounding.h"

namespace kiln::emulator {
namespace {

constexpr uint32_t kQuad = 4;
constexpr uint32_t kColumns = 8;

// Where the operands of mma stand in Op::rows.
constexpr size_t kD = 0;
constexpr size_t kA = 4;
constexpr size_t kB = 8;
constexpr size_t kC = 10;

void require_whole_warp(Warp& warp, const Op& op, LaneMask active) {
  if (active != kAllLanes) {
    throw warp.fault(
        op, active,
        fmt::format("a matrix instruction needs all 32 lanes of its warp, and has lanes {:#010x}",
                    active));
  }
}

void gather_warp(Instruction& it) {
  it.require(it.take("sync") && it.take("aligned"));
  emit_warp_sync(it, it.constant(kAllLanes));
  it.emit(require_whole_warp, {});
}

// A value, and the exponent that the tensor core reads from its bits.
template <size_t kOuter, size_t kInner>
struct Terms {
  std::array<std::array<double, kInner>, kOuter> value;
  std::array<std::array<int32_t, kInner>, kOuter> exponent;

  void put(size_t i, size_t j, float x, int32_t lowest_exponent) {
    constexpr int32_t kOfZero = -400;
    value[i][j] = x;
    exponent[i][j] =
        x == 0 ? kOfZero
               : std::max(static_cast<int32_t>(bits_of(x) >> 23 & 0xff) - 127, lowest_exponent);
  }
};

template <Kind kKind>
float element_of(uint32_t word, uint32_t index) {
  if (kKind == Kind::kTf32) {
    return float_from(word & 0xffffe000);
  }
  return kKind == Kind::kHalf ? float_from_half(word >> 16 * index)
                              : float_from_bfloat(word >> 16 * index);
}

double power_of_two(int32_t exponent) {
  return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52);
}

float truncate_to_float(double value) {
  const auto nearest = static_cast<float>(value);
  const bool went_outwards = std::abs(nearest) > std::abs(value) && std::abs(value) < 0x1p128;
  return canonical(float_from(bits_of(nearest) - (went_outwards ? 1 : 0)));
}

// Hopper's arithmetic: exact products are lined up with the largest term and cut off 25 bits below
// it, then added, and the sum is truncated. PTX leaves this open, but a kernel's error depends on
// it.
template <size_t kDepth>
std::array<double, kColumns> multiply_row(size_t row, const Terms<16, kDepth>& a,
                                          const Terms<kDepth, kColumns>& b,
                                          const Terms<16, kColumns>& c) {
  std::array<int32_t, kColumns> top = c.exponent[row];
  for (size_t k = 0; k < kDepth; ++k) {
    for (size_t n = 0; n < kColumns; ++n) {
      top[n] = std::max(top[n], a.exponent[row][k] + b.exponent[k][n]);
    }
  }
  std::array<double, kColumns> scale;
  std::array<double, kColumns> sum;
  for (size_t n = 0; n < kColumns; ++n) {
    scale[n] = power_of_two(25 - top[n]);
    sum[n] = 0.0 + std::trunc(c.value[row][n] * scale[n]);
  }
  for (size_t k = 0; k < kDepth; ++k) {
    for (size_t n = 0; n < kColumns; ++n) {
      sum[n] += std::trunc(a.value[row][k] * b.value[k][n] * scale[n]);
    }
  }
  for (size_t n = 0; n < kColumns; ++n) {
    sum[n] *= power_of_two(top[n] - 25);
  }
  return sum;
}

// m16n8, with `kWords` registers of B in each lane. The mode says that C and D are f16.
template <Kind kKind, uint32_t kWords>
void multiply(Warp& warp, const Op& op, LaneMask /*all*/) {
  constexpr uint32_t kPerWord = kKind == Kind::kTf32 ? 1 : 2;
  constexpr uint32_t kDepth = kQuad * kPerWord * kWords;
  constexpr int32_t kLowest = kKind == Kind::kHalf ? -14 : -126;
  const bool half_sums = kKind == Kind::kHalf && op.mode != 0;
  Terms<16, kDepth> a;
  Terms<kDepth, kColumns> b;
  Terms<16, kColumns> c;
  for (uint32_t lane = 0; lane < kLanes; ++lane) {
    const uint32_t group = lane / kQuad;
    const auto word = [&](size_t index) { return warp.get<uint32_t>(op.rows[index], lane); };
    for (uint32_t i = 0; i < kWords * kPerWord; ++i) {
      const uint32_t w = i / kPerWord;
      const uint32_t k = (lane % kQuad + kQuad * w) * kPerWord + i % kPerWord;
      a.put(group, k, element_of<kKind>(word(kA + 2 * w), i % kPerWord), kLowest);
      a.put(group + 8, k, element_of<kKind>(word(kA + 2 * w + 1), i % kPerWord), kLowest);
      b.put(k, group, element_of<kKind>(word(kB + w), i % kPerWord), kLowest);
    }
    for (uint32_t i = 0; i < 4; ++i) {
      c.put(group + i / 2 * 8, lane % kQuad * 2 + i % 2,
            half_sums ? element_of<Kind::kHalf>(word(kC + i / 2), i % 2) : float_from(word(kC + i)),
            half_sums ? -14 : -126);
    }
  }
  for (uint32_t row = 0; row < 16; ++row) {
    const std::array<double, kColumns> sums = multiply_row(row, a, b, c);
    for (uint32_t pair = 0; pair < kQuad; ++pair) {
      const uint32_t lane = row % 8 * kQuad + pair;
      if (half_sums) {
        const auto half = [](double x) {
          return std::isnan(x)
                     ? kHalfNan
                     : static_cast<uint32_t>(round_double(x, format_of(kF16), Rounding::kNearest));
        };
        warp.set(op.rows[kD + row / 8], lane,
                 half(sums[2 * pair]) | half(sums[2 * pair + 1]) << 16);
      } else {
        warp.set(op.rows[kD + row / 8 * 2], lane, truncate_to_float(sums[2 * pair]));
        warp.set(op.rows[kD + row / 8 * 2 + 1], lane, truncate_to_float(sums[2 * pair + 1]));
      }
    }
  }
}

// m8n8k4
void multiply_doubles(Warp& warp, const Op& op, LaneMask all) {
  std::array<std::array<double, kLanes>, 2> sums;
  for (uint32_t i = 0; i < 2; ++i) {
    for (uint32_t lane = 0; lane < kLanes; ++lane) {
      const uint32_t column = lane % kQuad * 2 + i;
      auto sum = warp.get<double>(op.rows[kC + i], lane);
      for (uint32_t k = 0; k < kQuad; ++k) {
        sum = std::fma(warp.get<double>(op.rows[kA], lane / kQuad * kQuad + k),
                       warp.get<double>(op.rows[kB], column * kQuad + k), sum);
      }
      sums[i][lane] = sum;
    }
  }
  write_lanes(warp.row(op.rows[kD]), sums[0], all);
  write_lanes(warp.row(op.rows[kD + 1]), sums[1], all);
}

template <Kind kKind>
Routine multiply_routine(uint32_t words) {
  return words == 1 ? in_both_builds<multiply<kKind, 1>>() : in_both_builds<multiply<kKind, 2>>();
}

void decode_multiply(Instruction& it) {
  it.require(it.take("row") && it.take("col"));
  const Type sum = it.take_type({kF16, kF32, kF64});
  const Type factor = it.take_type({kF16, kBf16, kTf32, kF64});
  it.take_type({factor});
  it.take_type({sum});
  it.require((sum == kF64) == (factor == kF64) && (sum != kF16 || factor == kF16));

  uint32_t words = 1;
  Routine routine = in_both_builds<multiply_doubles>();
  if (factor == kF64) {
    it.require(it.take("m8n8k4"));
    it.take("rn");
  } else if (factor == kTf32) {
    words += it.take_one({"m16n8k4", "m16n8k8"});
    routine = multiply_routine<Kind::kTf32>(words);
  } else {
    words += it.take_one({"m16n8k8", "m16n8k16"});
    routine = factor == kF16 ? multiply_routine<Kind::kHalf>(words)
                             : multiply_routine<Kind::kBfloat>(words);
  }

  decltype(Op::rows) rows{};
  const auto place = [&](size_t operand, size_t first, size_t count, Type type) {
    for (const Operand& element : it.elements(operand, count)) {
      rows.at(first++) = operand == 0 ? it.write(element, type) : it.read(element, type);
    }
  };
  const Type factor_word = factor == kF64 ? kF64 : kB32;
  const Type sum_word = sum == kF16 ? kB32 : sum;
  place(0, kD, sum == kF32 ? 4 : 2, sum_word);
  place(1, kA, factor == kF64 ? 1 : 2 * words, factor_word);
  place(2, kB, words, factor_word);
  place(3, kC, sum == kF32 ? 4 : 2, sum_word);
  gather_warp(it);
  Op& op = it.emit(routine, {});
  op.rows = rows;
  op.mode = sum == kF16;
}

// An 8 × 8 matrix of 16-bit values has, in one row of registers, its row-major layout.
using Tile = std::array<std::array<uint16_t, 8>, 8>;

void write_tile(Warp& warp, Row to, Tile tile, bool transposed) {
  for (size_t i = 0; transposed && i < 8; ++i) {
    for (size_t j = 0; j < i; ++j) {
      std::swap(tile[i][j], tile[j][i]);
    }
  }
  std::memcpy(warp.row(to), tile.data(), sizeof(tile));
}

void load_tiles(Warp& warp, const Op& op, LaneMask /*all*/) {
  const LanePointers rows =
      warp.locate(op, kAllLanes >> (kLanes - 8 * op.count), 16, Access::kRead);
  for (uint32_t i = 0; i < op.count; ++i) {
    Tile tile;
    for (uint32_t row = 0; row < 8; ++row) {
      std::memcpy(tile[row].data(), rows[8 * i + row], 16);
    }
    write_tile(warp, op.rows[i], tile, op.mode != 0);
  }
}

void transpose_tile(Warp& warp, const Op& op, LaneMask /*all*/) {
  Tile tile;
  std::memcpy(tile.data(), warp.row(op.rows[1]), sizeof(tile));
  write_tile(warp, op.rows[0], tile, true);
}

void decode_load(Instruction& it) {
  it.require(it.take("m8n8"));
  it.take_type({kB16});
  const uint8_t count = 1 << it.take_one({"x1", "x2", "x4"});
  const Space space = it.take_space();
  it.require(space == Space::kShared || space == Space::kGeneric);
  std::array<Row, 4> rows{};
  for (size_t i = 0; const Operand& element : it.elements(0, count)) {
    rows.at(i++) = it.write(element, kB32);
  }
  const Op::Address address = it.address(1, space);
  gather_warp(it);
  Op& op = it.emit(load_tiles, {rows[0], rows[1], rows[2], rows[3]});
  op.address = address;
  op.count = count;
  op.mode = it.take("trans");
}

}  // namespace

bool decode_matrix(Instruction& it) {
  if (it.name() == "mma") {
    decode_multiply(it);
  } else if (it.name() == "ldmatrix") {
    decode_load(it);
  } else if (it.name() == "movmatrix") {
    it.require(it.take("m8n8") && it.take("trans"));
    it.take_type({kB16});
    const Row from = it.in(1, kB32);
    gather_warp(it);
    it.result(kB32, transpose_tile, from);
  } else {
    return false;
  }
  return true;
}

}  // namespace kiln::emulator
