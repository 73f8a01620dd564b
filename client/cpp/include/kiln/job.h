// The caller's own kernels, with their buffers and the steps that launch them. kiln.proto comments
// on each field. Fields are only added at the end, so name the ones you set.
#pragma once

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "kiln/dtype.h"
#include "kiln/options.h"

namespace kiln::client {

// Integer arithmetic that the server evaluates: 256, "n", "ceil_div(n, BLOCK)".
class Expression {
 public:
  // Left out.
  Expression() = default;
  template <std::integral T>
  Expression(T number) : text_(std::to_string(number)) {}
  Expression(std::string text) : text_(std::move(text)) {}
  Expression(const char* text) : text_(text) {}

  const std::string& text() const { return text_; }
  bool operator==(const Expression&) const = default;

 private:
  std::string text_;
};

// A pointer into a buffer. As an argument, the string "x + 16" means the same.
struct Pointer {
  std::string buffer{};
  Expression offset{};  // In elements.
};

// A parameter's own bytes, as for a struct.
struct RawBytes {
  std::string bytes{};

  template <typename T>
    requires std::is_trivially_copyable_v<T>
  static RawBytes of(const T& value) {
    return {std::string(reinterpret_cast<const char*>(&value), sizeof value)};
  }
};

// A TMA descriptor, for a `const __grid_constant__ CUtensorMap`. The last axis is the fastest.
struct TensorMap {
  Pointer start{};
  std::vector<Expression> box{};
  Expression swizzle{};               // 32, 64 or 128 bytes.
  std::vector<Expression> shape{};    // Left out, the buffer's.
  std::vector<Expression> strides{};  // In elements. Left out, it is dense.
};

// An argument of a kernel. A number takes the parameter's type; a string is an expression, or a
// buffer's name with or without an offset.
class Argument {
 public:
  Argument(std::nullptr_t = nullptr) {}
  template <std::integral T>
  Argument(T number) {
    if (number > 0 && static_cast<uint64_t>(number) > uint64_t{INT64_MAX}) {
      held_ = static_cast<uint64_t>(number);
    } else {
      held_ = static_cast<int64_t>(number);
    }
  }
  Argument(double number) : held_(number) {}
  Argument(Expression expression) : held_(std::move(expression)) {}
  Argument(std::string text) : held_(Expression(std::move(text))) {}
  Argument(const char* text) : held_(Expression(text)) {}
  Argument(Pointer pointer) : held_(std::move(pointer)) {}
  Argument(RawBytes raw) : held_(std::move(raw)) {}
  Argument(TensorMap map) : held_(std::move(map)) {}

  bool is_null() const { return std::holds_alternative<std::monostate>(held_); }

  // T is int64_t, uint64_t (from 2^63 on), double, Expression, Pointer, RawBytes or TensorMap. Null
  // if the argument is something else.
  template <typename T>
  const T* get_if() const {
    return std::get_if<T>(&held_);
  }

 private:
  std::variant<std::monostate, int64_t, uint64_t, double, Expression, Pointer, RawBytes, TensorMap>
      held_;
};

struct Launch {
  std::string kernel{};  // "scale", "ops::scale<half, UNROLL>".
  std::vector<Expression> grid{};
  std::vector<Expression> block{};
  std::vector<Expression> cluster{};
  Expression shared{};  // Bytes of dynamic shared memory.
  std::vector<Argument> args{};
};

// In these three a place is "x" or "x + 16", and `count` is by default the rest of the buffer.
struct Fill {
  std::string place{};
  Argument value = 0;
  Expression count{};
};

struct Copy {
  std::string from{};
  std::string to{};
  Expression count{};
};

// Sets a __constant__ or __device__ variable, for the rest of the call.
struct Set {
  std::string symbol{};
  Argument value = 0;
  Expression count{};
};

// More kinds may be added, so there is no way to visit them all.
class Step {
 public:
  Step(Launch launch) : held_(std::move(launch)) {}
  Step(Fill fill) : held_(std::move(fill)) {}
  Step(Copy copy) : held_(std::move(copy)) {}
  Step(Set set) : held_(std::move(set)) {}

  // Null if the step is of another kind.
  template <typename T>
  const T* get_if() const {
    return std::get_if<T>(&held_);
  }

 private:
  std::variant<Launch, Fill, Copy, Set> held_;
};

// It starts as the tensor given for it, else as `init` says, else poisoned.
struct JobBuffer {
  std::vector<Expression> shape{};  // With none, that of the tensor given, or else 0-d.
  std::optional<DType> dtype{};     // Left out, that of the tensor given, or else float32.
  std::string init{};               // "zeros", "ones", "rand", "randn" or "randint".
  bool output = false;
  std::optional<double> low{};  // These three are as in Generated.
  std::optional<double> high{};
  std::optional<uint64_t> seed{};
};

// A Call gives its buffers as inputs, its sizes as attributes and its tuning parameters as config.
struct Job {
  Source source{};
  std::map<std::string, Expression> sizes{};
  std::map<std::string, std::vector<int64_t>> tune{};  // The first value is the default.
  std::vector<std::string> restrict {};
  std::map<std::string, JobBuffer> buffers{};
  std::vector<Step> steps{};
  bool unchecked = false;  // No poison, no guard zones, and no check that inputs are unchanged.
  // Tuning parameters whose values are texts, such as types: {"ACC", {"float", "double"}}.
  std::map<std::string, std::vector<std::string>> tune_texts{};

  // Reads a TOML job file, its source, and that source's headers as read_source finds them.
  static Job from_file(const std::filesystem::path& path,
                       const std::vector<std::string>& include_dirs = {});
};

// Reads a CUDA file and, since the server reads none of the caller's files, the headers that it
// includes: "header" from beside the file that names it or from `include_dirs`, <header> from those
// alone. One that is not found is left to the compiler, which has CUDA's.
Source read_source(const std::filesystem::path& file,
                   const std::vector<std::string>& include_dirs = {});

}  // namespace kiln::client
