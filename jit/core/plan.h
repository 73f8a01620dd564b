// What a device must do for one call, as pure data.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <type_traits>
#include <variant>
#include <vector>

#include "base/element.h"
#include "jit/core/geometry.h"
#include "jit/core/shape.h"
#include "jit/core/specialisation.h"

namespace kiln {

// One less than in kiln.v1.PlanBuffer.Role.
enum class BufferRole { kInput, kOutput, kScratch, kInPlace };
enum class BufferStart { kUndefined, kZeros };

struct PlanBuffer {
  std::string name;
  BufferRole role = BufferRole::kScratch;
  TensorSpec spec;
  BufferStart start = BufferStart::kUndefined;

  bool is_input() const { return role == BufferRole::kInput || role == BufferRole::kInPlace; }
  bool is_output() const { return role == BufferRole::kOutput || role == BufferRole::kInPlace; }
};

// A pointer into one of the plan's buffers.
struct BufferRef {
  uint32_t buffer = 0;
  uint64_t offset = 0;
};

// A pointer to the status record of one of the plan's checks. See common/status.cuh.
struct StatusRef {
  uint32_t check = 0;
};

// A pointer to a 32-bit counter that is zero when the plan starts and that its kernels leave at
// zero. Unlike a zeroed buffer, it costs no fill on each run.
struct CounterRef {
  uint32_t counter = 0;
};

// A parameter passed by value.
struct RawBytes {
  std::string bytes;
  std::map<uint32_t, BufferRef> pointers;  // put in at these offsets
};

// A cudaTextureObject_t: one of the plan's textures.
struct TextureRef {
  uint32_t texture = 0;
};

// A CUtensorMap, by which the copy engine moves boxes of a tensor. The last axis is the fastest.
struct TensorMap {
  BufferRef start;
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;  // in elements
  std::vector<int64_t> box;
  uint32_t swizzle = 0;  // in bytes
};

// A job's number, or with none its null pointer. link_job() gives it its parameter's type.
struct Untyped {
  std::optional<Element> number;
};

using Argument =
    std::variant<BufferRef, StatusRef, CounterRef, RawBytes, Untyped, TextureRef, TensorMap>;

template <class T>
  requires std::is_trivially_copyable_v<T>
RawBytes by_value(const T& value) {
  return {std::string(reinterpret_cast<const char*>(&value), sizeof value)};
}

inline RawBytes null_pointer() { return by_value(uint64_t{0}); }

struct Launch {
  uint32_t specialisation = 0;
  std::string kernel;
  Geometry geometry;
  std::vector<Argument> arguments;
  std::vector<std::string> parameter_names;  // for messages, after link_job()
};

struct Fill {
  BufferRef to;
  uint64_t bytes = 0;
  uint8_t value = 0;
};

struct Copy {
  BufferRef to;
  BufferRef from;
  uint64_t bytes = 0;
};

// Sets the start of a __constant__ or __device__ variable.
struct SetVariable {
  uint32_t specialisation = 0;
  std::string variable;  // its name, and after link_job() its symbol
  Argument value;
  uint64_t bytes = 0;  // taken from a buffer
};

// Copies the start of one to a buffer.
struct GetVariable {
  uint32_t specialisation = 0;
  std::string variable;  // as in SetVariable
  BufferRef to;
  uint64_t bytes = 0;
};

struct Write {
  BufferRef to;
  RawBytes value;
};

using Step = std::variant<Launch, Fill, Copy, SetVariable, GetVariable, Write>;

// Numbered as kiln.v1.Generator.Kind.
enum class Distribution { kZeros = 1, kOnes, kRand, kRandn, kRandint };

// A recipe for a tensor's elements.
struct Generator {
  Distribution distribution = Distribution::kZeros;
  uint64_t seed = 0;
  std::optional<double> low;
  std::optional<double> high;
};

// As kiln.v1.JobTexture.Address.
enum class TextureAddress : uint8_t { kClamp, kWrap, kMirror, kBorder };

// How a kernel's texture reads a dense, row-major buffer.
struct TextureFormat {
  DType dtype = DType::kFloat32;  // float32, float16, or an integer of up to 32 bits
  uint32_t channels = 1;          // 1, 2 or 4
  uint32_t rank = 1;
  Dim3 extents;           // in texels; x is the fastest
  bool by_index = false;  // for tex1Dfetch, which reads zero outside it
  bool linear = false;
  bool normalized = false;
  TextureAddress address = TextureAddress::kClamp;
};

struct PlanTexture {
  uint32_t buffer = 0;  // an input
  TextureFormat format;
};

// A rule about a buffer's elements that a kernel enforces as it reads them.
struct DataCheck {
  uint32_t buffer = 0;
  std::string rule;  // ends the message: "var[3] is -1; <rule>"
};

// The floating-point operations that a call cannot do without, and the type of their operands.
struct Arithmetic {
  double flops = 0;
  DType dtype = DType::kFloat32;
};

struct Plan {
  static constexpr uint32_t kMaxChecks = 8;
  static constexpr uint32_t kMaxCounters = 1024;

  std::vector<Specialisation> specialisations;
  std::vector<PlanBuffer> buffers;
  std::vector<Step> before;  // each run of `steps`, and not timed
  std::vector<Step> steps;
  std::vector<Step> after;                      // the last run, and not timed
  bool guarded = false;                         // a write just outside a buffer is a fault
  std::map<std::string, Generator> generators;  // for the inputs that the call did not give
  std::vector<PlanTexture> textures;
  // Inputs that start so many bytes past a multiple of 16, by buffer.
  std::map<uint32_t, uint32_t> misalignments;
  // The buffers that stand for variables. They are no part of what a winner was tuned on.
  std::set<uint32_t> variable_buffers;
  std::vector<DataCheck> checks;
  std::vector<std::string> warnings;
  std::optional<Arithmetic> arithmetic;  // for an op that is bound by that, and not by memory
  // Each element of the one output comes from the inputs' elements at its place, and nothing else.
  bool elementwise = false;
  bool random = false;  // it holds a draw from Call::random_seed, and so is for one run

  // Checks the shape, since outputs can be far larger than inputs.
  BufferRef add_buffer(std::string name, BufferRole role, TensorSpec spec,
                       BufferStart start = BufferStart::kUndefined);
  StatusRef add_check(BufferRef buffer, std::string rule);
  // Both launch the first of `specialisation.kernels`, and the second does so among `steps`.
  Launch make_launch(Specialisation specialisation, const Geometry& geometry,
                     std::vector<Argument> arguments);
  void add_launch(Specialisation specialisation, const Geometry& geometry,
                  std::vector<Argument> arguments);

  uint64_t bytes_of(BufferRole role) const;
  std::optional<uint32_t> find_buffer(std::string_view name) const;
};

}  // namespace kiln
