#include "jit/emulator/module.h"

#include <cstring>

#include "jit/emulator/decode/instruction.h"
#include "jit/emulator/ptx/parser.h"

namespace kiln::emulator {
namespace {

std::vector<const Variable*> static_variables(const Syntax& syntax) {
  std::vector<const Variable*> found;
  const auto gather = [&](const std::map<std::string_view, Variable>& variables) {
    for (const auto& [name, variable] : variables) {
      if (variable.space == Space::kGlobal || variable.space == Space::kConst) {
        found.push_back(&variable);
      }
    }
  };
  gather(syntax.variables);
  for (const auto& [name, function] : syntax.functions) {
    for (const Scope& scope : function.scopes) {
      gather(scope.variables);
    }
  }
  return found;
}

uint64_t initial_bits(const ModuleContext& module, const Variable& variable, const Operand& value) {
  if (const std::optional<uint64_t> bits = literal_bits(value, variable.type)) {
    return *bits;
  }
  const auto target = module.syntax.variables.find(value.name);
  if (target == module.syntax.variables.end() || !module.addresses.contains(&target->second)) {
    throw error(Code::kUnimplemented,
                "the emulator does not implement initialisers other than numbers and addresses of "
                "variables, as in '{}'",
                variable.name);
  }
  return module.addresses.at(&target->second) + value.value;
}

void initialise(const ModuleContext& module, const Variable& variable, std::byte* to) {
  for (const Operand& value : variable.initialiser) {
    uint64_t bits = initial_bits(module, variable, value);
    if (value.byte_mask != 0) {
      bits = (bits & value.byte_mask) >> std::countr_zero(value.byte_mask);
    }
    std::memcpy(to, &bits, variable.type.bytes());
    to += variable.type.bytes();
  }
}

}  // namespace

EmulatedModule::EmulatedModule(Heap& heap, std::string_view ptx, bool vectorised) {
  const Syntax syntax = parse_ptx(ptx);
  ModuleContext module{.syntax = syntax, .vectorised = vectorised};
  const std::vector<const Variable*> variables = static_variables(syntax);
  variables_.reserve(variables.size());
  for (const Variable* variable : variables) {
    variables_.emplace_back(heap.allocate(variable->bytes, variable->space == Space::kConst).get(),
                            Release{&heap});
    module.addresses[variable] = variables_.back()->address;
  }
  for (size_t i = 0; i < variables.size(); ++i) {
    initialise(module, *variables[i], variables_[i]->data.get());
  }
  for (const auto& [name, function] : syntax.functions) {
    if (function.is_entry) {
      kernels_.emplace(name, decode_kernel(module, function));
    }
  }
}

const Kernel& EmulatedModule::kernel(const std::string& symbol) const {
  if (const auto found = kernels_.find(symbol); found != kernels_.end()) {
    return found->second;
  }
  std::vector<std::string> known;
  known.reserve(kernels_.size());
  for (const auto& [name, unused] : kernels_) {
    known.push_back(name);
  }
  throw unknown_name("the module has no kernel", symbol, known, Code::kNotFound);
}

}  // namespace kiln::emulator
