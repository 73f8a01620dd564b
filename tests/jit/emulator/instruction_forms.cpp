// Bounds on approximate instructions are those of the PTX ISA.
#include <fmt/format.h>

#include <cmath>

#include "tests/jit/emulator/forms.h"

namespace kiln::test {
namespace {

constexpr const char* kIntegers = "u16 s16 u32 s32 u64 s64";
constexpr const char* kWords = "u32 s32 u64 s64";
constexpr const char* kBits = "b16 b32 b64";
constexpr Tolerance kAnyNan{.any_nan = true};
constexpr Tolerance kAsHopper{.hopper_only = true};

Family integers() {
  return {"integers",
          {
              {kIntegers, "«add|sub|min|max|mul.lo|mul.hi».$", "$: $ $"},
              {kIntegers, "«div|rem».$", "$: $ $"},
              {kIntegers, "«mad.lo|mad.hi|sad».$", "$: $ $ $"},
              {"s16 s32 s64", "«abs|neg».$", "$: $"},
              {"s32", "«add|sub».sat.$", "$: $ $"},
              {"s32", "«mad|mad24».hi.sat.$", "$: $ $ $"},
              {"u16 s16", "mul.wide.$", "u32: $ $"},
              {"u32 s32", "mul.wide.$", "u64: $ $"},
              {"u16 s16", "mad.wide.$", "u32: $ $ u32"},
              {"u32 s32", "mad.wide.$", "u64: $ $ u64"},
              {"u32 s32", "mul24.«lo|hi».$", "$: $ $"},
              {"u32 s32", "mad24.«lo|hi».$", "$: $ $ $"},
              {"u32 s32", "«dp4a|dp2a.lo|dp2a.hi».$.«u32|s32»", "$: $ $ $"},
              {kWords, "add.cc.$ d0, a0, a1; addc.cc.$ d1, a2, a3; addc.$ d2, a0, 0;",
               "$ $ $: $ $ $ $"},
              {kWords, "sub.cc.$ d0, a0, a1; subc.cc.$ d1, a2, a3; subc.$ d2, a0, 0;",
               "$ $ $: $ $ $ $"},
              {kWords,
               "mad.«lo|hi».cc.$ d0, a0, a1, a2; madc.«lo|hi».cc.$ d1, a0, a1, a3; madc.hi.$ d2, "
               "a2, a3, 0;",
               "$ $ $: $ $ $ $"},
          }};
}

Family bits() {
  return {
      "bits",
      {
          {"pred b16 b32 b64", "«and|or|xor».$", "$: $ $"},
          {"pred b16 b32 b64", "not.$", "$: $"},
          {kBits, "cnot.$", "$: $"},
          {"u32 u32/70", "«shl.b16|shr.b16|shr.u16|shr.s16»", "b16: b16 $"},
          {"u32 u32/70", "«shl.b32|shr.b32|shr.u32|shr.s32»", "b32: b32 $"},
          {"u32 u32/70", "«shl.b64|shr.b64|shr.u64|shr.s64»", "b64: b64 $"},
          {"u32 u32/70", "shf.«l|r».«wrap|clamp».b32", "b32: b32 b32 $"},
          {"b32 b64", "«popc|clz».$", "u32: $"},
          {"b32 b64", "brev.$", "$: $"},
          {kWords, "bfind«|.shiftamt».$", "u32: $"},
          {kWords, "bfe.$", "$: $ u32/70 u32/70"},
          {"b32 b64", "bfi.$", "$: $ $ u32/70 u32/70"},
          {"", "bmsk.«wrap|clamp».b32", "b32: u32/70 u32/70"},
          {"", "sub.s32 t, a2, 8; fns.b32 d0, a0, a1, t;", "b32: b32 u32/32 u32/17"},
          {"", "prmt.b32«|.f4e|.b4e|.rc8|.ecl|.ecr|.rc16»", "b32: b32 b32 b32"},
          {"", "lop3.b32 d0, a0, a1, a2, «0|0x1a|0x80|0x96|0xca|0xe8|0xfe»;", "b32: b32 b32 b32"},
          {"pred b16 b32 b64 f32 f64", "mov.$", "$: $"},
          {"", "mov.b32 d0, {a0, a1}; mov.b64 d1, {a1, a0, a2, a1};", "b32 b64: b16 b16 b16"},
          {"", "mov.b64 d0, {a0, a1};", "b64: b32 b32"},
          {"", "mov.b32 {d0, d1}, a0; mov.b64 {d2, _, d3, _}, a1; mov.b64 {_, d4}, a1;",
           "b16 b16 b16 b16 b32: b32 b64"},
      }};
}

Family floats() {
  return {
      "floats",
      {
          // Without a rounding modifier a lone operation still rounds to nearest.
          {"f32", "«add|sub|mul»«|.rn|.rz|.rm|.rp»«|.ftz»«|.sat».$", "$: $ $"},
          {"f32", "«fma|mad».«rn|rz|rm|rp»«|.ftz»«|.sat».$", "$: $ $ $"},
          {"f32", "div.«rn|rz|rm|rp»«|.ftz».$", "$: $ $"},
          {"f32", "«rcp|sqrt».«rn|rz|rm|rp»«|.ftz».$", "$: $"},
          {"f32", "«abs|neg»«|.ftz».$", "$: $"},
          {"f32", "«min|max»«|.ftz»«|.NaN».$", "$: $ $"},
          {"f64", "«add|sub|mul»«|.rn|.rz|.rm|.rp».$", "$: $ $", kAnyNan},
          {"f64", "«fma|mad».«rn|rz|rm|rp».$", "$: $ $ $", kAnyNan},
          {"f64", "«div.rn|div.rz|div.rm|div.rp|min|max».$", "$: $ $", kAnyNan},
          {"f64", "«rcp|sqrt».«rn|rz|rm|rp».$", "$: $"},
          {"f64", "«abs|neg».$", "$: $"},
          {"f32 f64", "copysign.$", "$: $ $"},
          {"f32 f64", "testp.«finite|infinite|number|notanumber|normal|subnormal».$", "pred: $"},
      }};
}

// Results within a few units of the smallest normal number, where .ftz must decide.
Family underflow() {
  const std::string modes = ".«rn|rz|rm|rp».ftz";
  const std::string least = "add.u32 t, a0, 0x800000; ";
  return {
      "underflow",
      {
          {"", least + "sub.u32 u, 0x3f800000, a1; mul" + modes + ".f32 d0, t, u;",
           "f32: u32/8 u32/16"},
          {"", least + "sub.u32 u, 0x3f800000, a1; fma" + modes + ".f32 d0, t, u, 0f00000000;",
           "f32: u32/8 u32/16"},
          {"", least + "mad.lo.u32 u, a1, 0x200000, 0xb2000000; fma" + modes + ".f32 d0, t, u, t;",
           "f32: u32/3 u32/32"},
          {"", least + "add.u32 u, a1, 0x3f800000; div" + modes + ".f32 d0, t, u;",
           "f32: u32/8 u32/8"},
          {"", "add.u32 t, a0, 0x7e7ffffc; rcp" + modes + ".f32 d0, t;", "f32: u32/8"},
          {"",
           "mad.wide.s32 x, a0, -0x4000000, 0x3810000000000000; cvt" + modes + ".f32.f64 d0, x;",
           "f32: u32/64"},
          {"", "add.u16 a0, a0, 0x400; sub.u16 a1, 0x3c00, a1; mul.ftz.f16 d0, a0, a1;",
           "f16: u16/64 u16/128"},
      }};
}

Family approximations() {
  return {"approximations",
          {
              {"f32", "div.«approx|full»«|.ftz».$", "$: $ $", {.ulps = 2}},
              {"f32", "rcp.approx«|.ftz».$", "$: $", {.ulps = 1}},
              {"f32", "sqrt.approx«|.ftz».$", "$: $", {.relative = 0x1p-23}},
              {"f32", "rsqrt.approx«|.ftz».$", "$: $", {.relative = std::exp2(-22.9)}},
              {"f32", "ex2.approx«|.ftz».$", "$: $", {.ulps = 2}},
              {"f32", "lg2.approx«|.ftz».$", "$: $", {.relative = 0x1p-22, .absolute = 0x1p-22}},
              {"f32", "«sin|cos».approx«|.ftz».$", "$: $/2", {.absolute = std::exp2(-20.5)}},
              {"f32", "tanh.approx.$", "$: $", {.relative = 0x1p-11}},
              {"f16 f16x2", "tanh.approx.$", "$: $", {.absolute = std::exp2(-10.987)}},
              {"f16 f16x2", "ex2.approx.$", "$: $", {.ulps = 1, .relative = std::exp2(-9.9)}},
              // PTX states no bound for these three. The last two have 20 bits of fraction.
              {"f64", "rsqrt.approx.$", "$: $", {.ulps = 2}},
              {"f64", "«rcp|rsqrt».approx.ftz.$", "$: $", {.relative = 0x1p-20}},
          }};
}

Family halves() {
  return {"halves",
          {
              {"f16 f16x2", "«add|sub|mul»«|.rn»«|.ftz»«|.sat».$", "$: $ $"},
              {"f16 f16x2", "fma.rn«|.ftz»«|.sat|.relu».$", "$: $ $ $"},
              {"f16 f16x2", "«abs|neg»«|.ftz».$", "$: $"},
              {"f16 f16x2", "«min|max»«|.ftz»«|.NaN».$", "$: $ $"},
              {"bf16 bf16x2", "fma.rn«|.relu».$", "$: $ $ $"},
              {"bf16 bf16x2", "«abs|neg».$", "$: $"},
              {"bf16 bf16x2", "«min|max»«|.NaN».$", "$: $ $"},
          }};
}

// The emulator takes these too, though compute_80 has no such instructions.
Family hopper_bfloats() {
  Family family{"hopper_bfloats",
                {
                    {"bf16 bf16x2", "«add|sub|mul»«|.rn».$", "$: $ $"},
                    {"bf16 bf16x2", "tanh.approx.$", "$: $", {.absolute = 0x1p-8}},
                    {"bf16 bf16x2", "ex2.approx.ftz.$", "$: $", {.relative = 0x1p-7}},
                    {"bf16", "setp.«lt|eq|geu|nan».$", "pred: $ $"},
                    {"bf16 bf16x2", "set.«lt|neu».u32.$", "u32: $ $"},
                    {"u16 s16 u32 s32 u64 s64 f64 f16", "cvt.«rn|rz|rm|rp».bf16.$", "bf16: $"},
                    {"u16 s16 u32 s32 u64 s64 bf16", "cvt.«rni|rzi|rmi|rpi».$.bf16", "$: bf16"},
                    {"", "cvt.f64.bf16", "f64: bf16"},
                    {"", "cvt.«rn|rz».f16.bf16", "f16: bf16"},
                }};
  family.capability = 90;
  return family;
}

Family comparisons() {
  const std::string all = "«eq|ne|lt|le|gt|ge|equ|neu|ltu|leu|gtu|geu|num|nan»";
  return {
      "comparisons",
      {
          {kIntegers, "setp.«eq|ne|lt|le|gt|ge».$", "pred: $ $"},
          {"u16 u32 u64", "setp.«lo|ls|hi|hs».$", "pred: $ $"},
          {kBits, "setp.«eq|ne».$", "pred: $ $"},
          {"f16 f32", "setp." + all + "«|.ftz».$", "pred: $ $"},
          {"f64", "setp." + all + ".$", "pred: $ $"},
          {"s32 f32 f16x2", "setp.lt.«and|or|xor».$ d0|d1, a0, a1, «|!»a2;", "pred pred: $ $ pred"},
          {"s32 u64 f32 f64 f16", "set.«lt|ne».«u32|s32».$", "u32: $ $"},
          {"s32 u64 f32 f64", "set.ge.«and|xor».f32.$", "f32: $ $ pred"},
          {"s32 f32 f16", "set.«le|eq».f16.$", "f16: $ $"},
          {"f16x2", "set.«gt|equ»«|.ftz».«u32|f16x2».$", "u32: $ $"},
          {"b16 b32 b64 s32 f32 f64", "selp.$", "$: $ $ pred"},
          {"b16 u32 f64", "slct.$.s32", "$: $ $ s32"},
          {"b16 u32 f64", "slct«|.ftz».$.f32", "$: $ $ f32"},
      }};
}

Family conversions() {
  const char* integers = "u8 s8 u16 s16 u32 s32 u64 s64";
  Family family{"conversions",
                {
                    {"u8 s8 u16 s16 u32 s32", "cvt.$.s64", "b64: s64"},
                    {"u8 s8 u16 s16 u32 s32", "cvt.s64.$", "b64: b64"},
                    {"u8 u16 s16 u32 s32 u64", "cvt.sat.$.s64", "$: s64"},
                    {"u8 s8 s16 u32 s32 s64", "cvt.sat.$.u64", "$: u64"},
                    {"u8 s8 u16 s16 u32 u64", "cvt.sat.$.s32", "$: s32"},
                    {"u8 s8 s16", "cvt.sat.$.u16", "$: u16"},
                    {"f16 f32 f64", "cvt.«rni|rzi|rmi|rpi»«|.sat».$.$", "$: $"},
                    {"f16 f32 f64", "cvt.sat.$.$", "$: $"},
                    {"f16 f32 f64", "cvt.rn.sat.$.s32", "$: s32"},
                    {"f32", "cvt«|.rni|.rmi|.rpi».ftz.$.$", "$: $"},
                    {"s32 u64", "cvt.«rmi|rpi».ftz«|.sat».$.f32", "$: f32"},
                    {"f16", "cvt«|.ftz»«|.sat».f32.$", "f32: $"},
                    {"bf16", "cvt.f32.$", "f32: $"},
                    {"f16 f32", "cvt«|.sat».f64.$", "f64: $"},
                    {"f32", "cvt.ftz.f64.$", "f64: $"},
                    {"", "cvt.«rn|rz|rm|rp»«|.ftz»«|.sat».f32.f64", "f32: f64"},
                    {"", "cvt.«rn|rz|rm|rp»«|.ftz»«|.sat».f16.f32", "f16: f32"},
                    {"", "cvt.«rn|rz|rm|rp»«|.sat».f16.f64", "f16: f64"},
                    {"f16 bf16", "cvt.«rn|rz»«|.relu»«|.satfinite».$.f32", "$: f32/17"},
                    {"bf16", "cvt.«rn|rz»«|.relu»«|.satfinite».$.f32", "$: f32"},
                    {"f16x2 bf16x2", "cvt.«rn|rz»«|.relu»«|.satfinite».$.f32", "$: f32 f32"},
                    {"", "cvt.rna«|.satfinite».tf32.f32", "f32: f32"},
                }};
  for (const char* other : {"u8", "s8", "u16", "s16", "u32", "s32", "u64", "s64"}) {
    family.patterns.push_back(
        {integers, fmt::format("cvt.$.{}", other), fmt::format("$: {}", other)});
  }
  for (const char* real : {"f16", "f32", "f64"}) {
    family.patterns.push_back(
        {integers, fmt::format("cvt.«rn|rz|rm|rp».{}.$", real), fmt::format("{}: $", real)});
    family.patterns.push_back(
        {integers, fmt::format("cvt.«rni|rzi|rmi|rpi».$.{}", real), fmt::format("$: {}", real)});
  }
  return family;
}

Family memory() {
  const std::string put = "st.global.v2.b64 [global], {a0, a1}; ";
  const std::string to_shared = put + "st.shared.v2.b64 [shared], {a1, a0}; ";
  const std::string from_shared = " ld.shared.v2.b64 {d0, d1}, [shared];";
  Family family{
      "memory",
      {
          {"u8 s8 u16 s16 u32 s32 b64", put + "ld.global.$ d0, [global+8];", "b64: b64 b64"},
          {"u8 s8 u16 s16", put + "ld.v4.$ {d0, d1, d2, d3}, [global+8];",
           "b32 b32 b32 b32: b64 b64"},
          {"u8 u16 u32", put + "st.v2.$ [global], {a1, a0}; ld.b64 d0, [global];", "b64: b64 b64"},
          {"",
           "ld.global«.nc|.cs|.cg|.ca|.lu|.cv|.nc.L1::no_allocate.L2::128B|.L1::evict_last|.L2::"
           "256B».b64 d0, [in];",
           "b64: b64"},
          {"",
           "«ldu.global|ld.weak|ld.volatile|ld.relaxed.gpu|ld.acquire.sys.global».b64 d0, "
           "[table+8];",
           "b64: b64"},
          {"",
           "st«.wb|.cg|.cs|.wt|.volatile|.relaxed.cta|.release.gpu».b64 [global], a0; ld.b64 d0, "
           "[global];",
           "b64: b64"},
          {"",
           "createpolicy.fractional.L2::evict_first.b64 x, 1.0; prefetch.global.L2 [in]; "
           "ld.global.L2::cache_hint.b64 d0, [in], x;",
           "b64: b64"},
          {"",
           put + "«membar.cta|membar.gl|membar.sys|fence.sc.gpu|fence.acq_rel.cta|nanosleep.u32 "
                 "5»; ld.b64 d0, [global];",
           "b64: b64 b64"},
          {"",
           "mov.u64 x, primes; mad.wide.u32 x, a0, 2, x; ld.const.s16 d0, [x]; cvta.const.u64 x, "
           "x; ld.u16 d1, [x];",
           "b32 b32: u32/6"},
          {"", "ld.global.u64 x, [pointer]; ld.u64 d0, [x];", "b64: b64"},
          {"shared local",
           "cvt.u64.u32 x, shared; cvta.shared.u64 x, x; cvta.local.u64 y, local; selp.b64 x, x, "
           "y, a1; "
           "st.b64 [x], a0; ld.b64 d0, [x]; isspacep.$ d1, x; isspacep.global d2, x;",
           "b64 pred pred: b64 pred"},
          {"",
           "st.local.v4.b32 [local], {a0, a1, 3, -4}; mad.wide.u32 x, a2, 4, local; ld.local.b32 "
           "d0, [x];",
           "b32: b32 b32 u32/4"},
          {"",
           to_shared +
               "cp.async.«ca.shared.global [shared], [global], 4|ca.shared.global [shared+8], "
               "[global], 8|"
               "cg.shared.global.L2::128B [shared], [global], 16»; cp.async.wait_all;" +
               from_shared,
           "b64 b64: b64 b64"},
          {"u32/17 pred",
           to_shared +
               "cp.async.«ca|cg».shared.global [shared], [global], 16, a2; cp.async.commit_group; "
               "cp.async.commit_group; cp.async.wait_group 1;" +
               from_shared,
           "b64 b64: b64 b64 $"},
      }};
  family.prelude = R"(.global .align 8 .u64 table[3] = {5, 0x123456789abc};
      .global .u64 pointer = generic(table)+8;
      .const .s16 primes[6] = {2, -3, 5, -7, 11};)";
  return family;
}

Family atomics() {
  Family family{"atomics"};
  const auto add = [&](const char* types, const char* update, int bits, Tolerance tolerance = {}) {
    for (const char* space : {"global", "shared"}) {
      family.patterns.push_back(
          {types,
           fmt::format(
               "st.{0}.b{1} [{0}], a0; atom.{0}.{2}.$ d0, [{0}], a1{3}; ld.{0}.b{1} d1, [{0}];",
               space, bits, update, update == std::string("cas") ? ", a2" : ""),
           "$ $: $ $ $", tolerance});
    }
  };
  add("b32", "«and|or|xor|exch»", 32);
  add("b64", "«and|or|xor|exch»", 64);
  add("b16", "cas", 16);
  add("b32", "cas", 32);
  add("b64", "cas", 64);
  add("u32 s32", "«add|min|max»", 32);
  add("u32", "«inc|dec|relaxed.gpu.add|acq_rel.sys.add|cta.add»", 32);
  add("u64", "«add|min|max»", 64);
  add("s64", "«min|max»", 64);
  add("f32", "add", 32);
  add("f64", "add", 64, kAnyNan);
  add("f16", "add.noftz", 16);
  add("f16x2", "add.noftz", 32);
  family.patterns.push_back(
      {"u32 s32",
       "st.b32 [global], a0; red«|.release.gpu».«add|min|max».$ [global], a1; ld.b32 d0, [global];",
       "$: $ $"});
  return family;
}

Family threads() {
  // In `t`: the lanes that have this lane's value of a1.
  const std::string party = "match.any.sync.b32 t, a1, -1; ";
  return {
      "threads",
      {
          {"",
           "mov.u32 d0, "
           "%«tid.x|tid.y|ntid.x|ntid.z|ctaid.x|ctaid.y|nctaid.x|laneid|lanemask_eq|lanemask_lt|"
           "lanemask_le|lanemask_gt|lanemask_ge|dynamic_smem_size»;",
           "u32: u32"},
          {"", "shfl.sync.«up|down|bfly|idx».b32 d0|d1, a0, a1, a2, -1;",
           "b32 pred: b32 u32/64 u32/8192"},
          {"", "vote.sync.ballot.b32 d0, «|!»a0, -1;", "b32: pred"},
          {"", party + "vote.sync.ballot.b32 d0, a0, t;", "b32: pred u32/5"},
          {"", party + "vote.sync.«all|any|uni».pred d0, a0, t;", "pred: pred u32/12"},
          {"b32 b64", "match.any.sync.$ d0, a0, -1;", "b32: $"},
          {"b32 b64", party + "match.all.sync.$ d0|d1, a0, t;", "b32 pred: $/2 u32/12"},
          {"u32 s32", party + "redux.sync.«add|min|max».$ d0, a0, t;", "$: $ u32/3"},
          {"b32", party + "redux.sync.«and|or|xor».$ d0, a0, t;", "$: $ u32/9"},
          {"", "bar.warp.sync -1; activemask.b32 d0;", "b32: b32"},
          {"",
           "@a1 bra other; shfl.sync.bfly.b32 d0, a0, 5, 31, -1; bra done; other: not.b32 t, a0; "
           "shfl.sync.bfly.b32 d0, t, 9, 31, -1; done:",
           "b32: b32 pred"},
          {"", "«bar|barrier|barrier.cta».red.popc.u32 d0, 1, «|128, »!a0;", "u32: pred"},
          {"", "setp.eq.u32 p, a0, 0; bar.red.or.pred d0, 0, p; bar.red.and.pred d1, 0, !p;",
           "pred pred: u32/128"},
          {"",
           "st.shared.b32 [shared], a0; shr.u32 u, thread, 6; «bar.sync 0|barrier.sync.aligned "
           "3|bar.sync u, 64|barrier.sync 2, 128»; "
           "xor.b32 u, thread, 45; mov.u32 t, tile; mad.lo.u32 t, u, 16, t; ld.shared.b32 d0, [t];",
           "b32: b32"},
          {"",
           "st.shared.b32 [shared], a0; mov.b32 d0, 0; setp.lt.u32 p, thread, 64; @!p bar.arrive "
           "1, 128; @p bar.sync 1, 128; @p ld.shared.b32 d0, [shared+1024];",
           "b32: b32"},
          {"",
           "mov.b32 d0, a1; list: .branchtargets one, two, three; brx.idx a0, list; one: add.u32 "
           "d0, d0, 1; two: shl.b32 d0, d0, 1; three:",
           "b32: u32/3 b32"},
          {"",
           "mov.b32 d0, 1; again: mad.lo.u32 d0, d0, 3, a0; setp.ne.u32 p, a0, 0; sub.u32 a0, a0, "
           "1; @p bra again;",
           "b32: u32/20"},
          {"",
           "mov.b32 t, a0; { .reg .b32 t; mov.b32 t, 7; bra skip; trap; skip: mov.b32 d0, t; } { "
           "bra skip; exit; skip: mov.b32 d1, t; }",
           "b32 b32: b32"},
      }};
}

Family matrices() {
  const std::string mma = "mma.sync.aligned.";
  const std::string deep = " {d0, d1, d2, d3}, {a0, a1, a2, a3}, {a4, a5}, {a6, a7, a8, a9};";
  const std::string shallow = " {d0, d1, d2, d3}, {a0, a1}, {a4}, {a6, a7, a8, a9};";
  const std::string fill =
      "st.shared.v4.b32 [shared], {a0, a1, a2, a3}; bar.sync 0; mov.u32 t, tile; mad.lo.u32 t, a4, "
      "16, t; ldmatrix.sync.aligned.m8n8";
  Family family{
      "matrices",
      {
          {"f64/3 f64",
           mma + "m8n8k4.row.col.f64.f64.f64.f64 {d0, d1}, {a0}, {a1}, {a2, a3};",
           "f64 f64: $ $ $ $",
           {.any_nan = true, .hopper_only = true}},
          {"f16x2/3 f16x2",
           mma + "m16n8k16.row.col.f16.f16.f16.f16 {d0, d1}, {a0, a1, a2, a3}, {a4, a5}, {a6, a7};",
           "f16x2 f16x2: $ $ $ $ $ $ $ $", kAsHopper},
          {"f16x2/3", mma + "m16n8k8.row.col.f16.f16.f16.f16 {d0, d1}, {a0, a1}, {a2}, {a3, a4};",
           "f16x2 f16x2: $ $ $ $ $", kAsHopper},
          {"b32", fill + ".x1«|.trans».shared.b16 {d0}, [t];", "$: $ $ $ $ u32/128"},
          {"b32", fill + ".x2«|.trans».shared.b16 {d0, d1}, [t];", "$ $: $ $ $ $ u32/128"},
          {"b32", fill + ".x4«|.trans».shared.b16 {d0, d1, d2, d3}, [t];",
           "$ $ $ $: $ $ $ $ u32/128"},
          {"b32", "movmatrix.sync.aligned.m8n8.trans.b16", "$: $"},
      }};
  for (const auto& [type, kind, depth] :
       {std::tuple{"tf32", "f32", 8}, {"f16", "f16x2", 16}, {"bf16", "bf16x2", 16}}) {
    for (const char* limit : {"/3", ""}) {
      const std::string signature =
          fmt::format("f32 f32 f32 f32: $ $ $ $ $ $ f32{0} f32{0} f32{0} f32{0}", limit);
      for (const bool full : {true, false}) {
        family.patterns.push_back(
            {fmt::format("{}{}", kind, limit),
             fmt::format("{0}m16n8k{1}.row.col.f32.{2}.{2}.f32{3}", mma, full ? depth : depth / 2,
                         type, full ? deep : shallow),
             signature, kAsHopper});
      }
    }
  }
  return family;
}

}  // namespace

std::vector<Family> instruction_families() {
  return {integers(), bits(),           floats(),      underflow(),   approximations(),
          halves(),   hopper_bfloats(), comparisons(), conversions(), memory(),
          atomics(),  threads(),        matrices()};
}

}  // namespace kiln::test
