// What a device must do for one call, as pure data.
#pragma once

#include <cstdint>
#include <string>
#include <type_traits>
#include <variant>
#include <vector>

#include "jit/core/geometry.h"
#include "jit/core/shape.h"
#include "jit/core/specialisation.h"

namespace kiln {

enum class BufferRole { kInput, kOutput, kScratch };
enum class BufferStart { kUndefined, kZeros };

struct PlanBuffer {
  std::string name;
  BufferRole role = BufferRole::kScratch;
  TensorSpec spec;
  BufferStart start = BufferStart::kUndefined;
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
};

using Argument = std::variant<BufferRef, StatusRef, CounterRef, RawBytes>;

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

using Step = std::variant<Launch, Fill, Copy>;

// A rule about a buffer's elements that a kernel enforces as it reads them.
struct DataCheck {
  uint32_t buffer = 0;
  std::string rule;  // ends the message: "var[3] is -1; <rule>"
};

struct Plan {
  static constexpr uint32_t kMaxChecks = 8;
  static constexpr uint32_t kMaxCounters = 1024;

  std::vector<Specialisation> specialisations;
  std::vector<PlanBuffer> buffers;
  std::vector<Step> steps;
  std::vector<DataCheck> checks;
  std::vector<std::string> warnings;

  // Checks the shape, since outputs can be far larger than inputs.
  BufferRef add_buffer(std::string name, BufferRole role, TensorSpec spec,
                       BufferStart start = BufferStart::kUndefined);
  StatusRef add_check(BufferRef buffer, std::string rule);
  // Launches the first of `specialisation.kernels`.
  void add_launch(Specialisation specialisation, const Geometry& geometry,
                  std::vector<Argument> arguments);

  uint64_t bytes_of(BufferRole role) const;
};

}  // namespace kiln
