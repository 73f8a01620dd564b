// One call of an op: what to run, on which inputs, and where.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "kiln/resident.h"
#include "kiln/tensor.h"
#include "kiln/value.h"

namespace kiln::client {

// Numbered as in kiln.proto.
enum class Distribution { kZeros = 1, kOnes = 2, kRand = 3, kRandn = 4, kRandint = 5 };

// A tensor that the server makes, with the same bits on every device.
struct Generated {
  Distribution distribution = Distribution::kZeros;
  Shape shape{};
  std::optional<DType> dtype{};  // Left out: as for a Literal, but int64 for kRandint.
  uint64_t seed = 0;             // Give each tensor of a call its own.
  std::optional<double> low{};   // kRand and kRandint draw from [low, high): by default
  std::optional<double> high{};  // [0, 1) and [0, 10).
};

// A small tensor written by hand: a number, or lists whose nesting gives the shape.
struct Literal {
  Value values{};
  std::optional<DType> dtype{};  // Left out: float32, or int64 for labels and indices.
};

// A tensor without its elements, which is all that Client::compile and Client::plan need.
struct Placeholder {
  DType dtype = DType::kFloat32;
  Shape shape{};
};

// Any way of giving a tensor. More may be added, so there is no way to visit them all.
class Input {
 public:
  Input(Tensor tensor) : held_(std::move(tensor)) {}
  Input(Generated generated) : held_(std::move(generated)) {}
  Input(Literal literal) : held_(std::move(literal)) {}
  Input(Placeholder placeholder) : held_(std::move(placeholder)) {}
  Input(Resident resident) : held_(std::move(resident)) {}
  Input(SharedArray array) : held_(std::move(array)) {}

  // Null if the input is of another kind.
  template <typename T>
  const T* get_if() const {
    return std::get_if<T>(&held_);
  }

 private:
  std::variant<Tensor, Generated, Literal, Placeholder, Resident, SharedArray> held_;
};

// Where an output is to be written: something of its dtype and shape that is not also an input.
class Destination {
 public:
  Destination(Resident resident) : held_(std::move(resident)) {}
  Destination(SharedArray array) : held_(std::move(array)) {}

  // Null if the destination is of another kind.
  template <typename T>
  const T* get_if() const {
    return std::get_if<T>(&held_);
  }

 private:
  std::variant<Resident, SharedArray> held_;
};

// Call("gaussian_nll_loss").input("input", x).input(...).attribute("full", true)
// Giving a name again replaces its value. Names are checked by the server.
class Call {
 public:
  explicit Call(std::string op) : op_(std::move(op)) {}

  Call& input(std::string name, Input tensor);
  // A string is read as on the command line, so "1e-6" and 1e-6 mean the same.
  Call& attribute(std::string name, Value value);
  // Sets a tunable.
  Call& config(std::string name, int64_t value);
  // Asks for an auxiliary output.
  Call& extra_output(std::string name);
  // Has an output written there, and left out of the result.
  Call& destination(std::string name, Destination place);
  // "cpu" or "cuda:N". Empty or "auto" leaves it to the server.
  Call& device(std::string id);
  // Fail rather than run on the emulator.
  Call& require_gpu(bool required = true);

  const std::string& op() const { return op_; }
  const std::map<std::string, Input>& inputs() const { return inputs_; }
  const std::map<std::string, Value>& attributes() const { return attributes_; }
  const std::map<std::string, int64_t>& config() const { return config_; }
  const std::vector<std::string>& extra_outputs() const { return extra_outputs_; }
  const std::map<std::string, Destination>& destinations() const { return destinations_; }
  const std::string& device() const { return device_; }
  bool requires_gpu() const { return require_gpu_; }

 private:
  std::string op_;
  std::map<std::string, Input> inputs_;
  std::map<std::string, Value> attributes_;
  std::map<std::string, int64_t> config_;
  std::vector<std::string> extra_outputs_;
  std::map<std::string, Destination> destinations_;
  std::string device_;
  bool require_gpu_ = false;
};

}  // namespace kiln::client
