#include "jit/emulator/decode/frame.h"

#include <charconv>

#include "jit/emulator/instructions/instruction_set.h"

namespace kiln::emulator {
namespace {

constexpr size_t kMaxCallDepth = 100;

// Whether `name` is one of the registers that `stem<N>` declares.
bool in_range(const Variable& variable, std::string_view name) {
  const std::string_view digits = name.substr(variable.name.size());
  uint64_t number = 0;
  return std::from_chars(digits.data(), digits.data() + digits.size(), number).ec == std::errc{} &&
         number < variable.range;
}

}  // namespace

Kernel decode_kernel(ModuleContext& module, const Function& entry) {
  KernelBuilder builder(module, entry);
  Frame frame(builder, entry, nullptr);
  for (const Variable& parameter : entry.parameters) {
    frame.bind(parameter, builder.add_parameter(parameter));
  }
  frame.decode();
  return std::move(builder).finish();
}

Frame::Frame(KernelBuilder& builder, const Function& function, const Frame* caller)
    : builder_(builder), function_(function), caller_(caller), call_site_(builder.place()) {}

template <class Value>
const Value* Frame::look_up(std::map<std::string_view, Value> Scope::* table,
                            std::string_view name) const {
  for (size_t scope = scope_;; scope = function_.scopes[scope].parent) {
    const auto& entries = function_.scopes[scope].*table;
    if (const auto found = entries.find(name); found != entries.end()) {
      return &found->second;
    }
    if (scope == 0) {
      return nullptr;
    }
  }
}

const Variable* Frame::declaration(std::string_view name) const {
  const std::string_view stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
  for (size_t scope = scope_;; scope = function_.scopes[scope].parent) {
    const auto& variables = function_.scopes[scope].variables;
    if (const auto exact = variables.find(name);
        exact != variables.end() && exact->second.range == 0) {
      return &exact->second;
    }
    if (const auto range = variables.find(stem);
        range != variables.end() && in_range(range->second, name)) {
      return &range->second;
    }
    if (scope == 0) {
      return nullptr;
    }
  }
}

Symbol Frame::symbol(std::string_view name) {
  if (const Variable* variable = declaration(name)) {
    const auto [entry, is_new] = symbols_.try_emplace({variable, name});
    if (is_new) {
      entry->second = builder_.allocate(*variable);
    }
    return entry->second;
  }
  if (const auto found = bound_.find(name); found != bound_.end()) {
    return found->second;
  }
  const Syntax& syntax = builder_.syntax();
  if (const auto found = syntax.variables.find(name); found != syntax.variables.end()) {
    return builder_.allocate(found->second);
  }
  if (const std::optional<Symbol> special = builder_.special(name)) {
    return *special;
  }
  if (name == "%reserved_smem_offset_1") {  // scratch for cooperative groups
    static const Variable reserved{
        .name = "%reserved_smem_offset_1", .space = Space::kShared, .bytes = 1024};
    return builder_.allocate(reserved);
  }
  if (syntax.functions.contains(name)) {
    throw builder_.unimplemented(fmt::format("pointers to functions, such as '{}'", name));
  }
  if (name.starts_with('%')) {
    throw builder_.unimplemented(fmt::format("the special or undeclared register '{}'", name));
  }
  throw builder_.malformed(fmt::format("'{}' is not declared", name));
}

const std::vector<Operand>& Frame::branch_targets(std::string_view name) const {
  const auto* targets = look_up(&Scope::branch_targets, name);
  if (targets == nullptr) {
    throw builder_.malformed(fmt::format("there is no list of branch targets called '{}'", name));
  }
  return *targets;
}

void Frame::jump_to(std::string_view label, Flow flow, Row predicate) {
  const size_t* statement = look_up(&Scope::labels, label);
  if (statement == nullptr) {
    throw builder_.malformed(fmt::format("there is no label '{}'", label));
  }
  jumps_.push_back({builder_.next_pc(), *statement});
  builder_.emit(flow, {predicate});
}

void Frame::leave() {
  if (caller_ != nullptr) {
    jumps_.push_back({builder_.next_pc(), function_.statements.size()});
  }
  builder_.emit(caller_ != nullptr ? Flow::kJump : Flow::kExit, {});
}

void Frame::call(std::string_view name, std::span<const Operand> results,
                 std::span<const Operand> arguments) {
  const auto found = builder_.syntax().functions.find(name);
  if (found == builder_.syntax().functions.end() || found->second.is_entry) {
    throw builder_.unimplemented(name.starts_with('%')
                                     ? "calls through a pointer"
                                     : fmt::format("the external function '{}'", name));
  }
  const Function& function = found->second;
  size_t depth = 0;
  for (const Frame* frame = this; frame != nullptr; frame = frame->caller_) {
    if (&frame->function_ == &function || ++depth > kMaxCallDepth) {
      throw builder_.unimplemented(fmt::format("recursive or very deep calls, as to '{}'", name));
    }
  }
  Frame callee(builder_, function, this);
  // The callee works in the caller's own .param variables.
  const auto bind_all = [&](const std::vector<Variable>& formal, std::span<const Operand> actual) {
    if (formal.size() != actual.size()) {
      throw builder_.malformed(
          fmt::format("the call does not match the declaration of '{}'", name));
    }
    for (size_t i = 0; i < formal.size(); ++i) {
      if (formal[i].space != Space::kParam || actual[i].form != Operand::Form::kName ||
          symbol(actual[i].name).space != Space::kLocal) {
        throw builder_.unimplemented("calls that pass values outside .param variables");
      }
      callee.bind(formal[i], symbol(actual[i].name));
    }
  };
  bind_all(function.results, results);
  bind_all(function.parameters, arguments);
  callee.decode();
}

// Only jumps have guards once decoded: any other guarded instruction is jumped over.
void Frame::decode_statement(const Statement& statement) {
  Instruction instruction(*this, statement);
  if (!statement.guard) {
    decode_instruction(instruction);
    return;
  }
  Operand guard = *statement.guard;
  const bool negated = std::exchange(guard.negated, false);
  const Row predicate = instruction.read(guard, kPred);
  if (instruction.name() == "bra") {
    instruction.take("uni");
    jump_to(instruction.label(0), negated ? Flow::kJumpUnless : Flow::kJumpIf, predicate);
    instruction.finish();
    return;
  }
  const uint32_t skip = builder_.next_pc();
  builder_.emit(negated ? Flow::kJumpIf : Flow::kJumpUnless, {predicate});
  decode_instruction(instruction);
  builder_.set_target(skip, builder_.next_pc());
}

void Frame::decode() {
  std::vector<uint32_t> starts;
  for (const Statement& statement : function_.statements) {
    starts.push_back(builder_.next_pc());
    scope_ = statement.scope;
    Place place = statement.place;
    place.outermost = caller_ != nullptr ? call_site_.outermost : place.outermost;
    builder_.begin_statement(place);
    decode_statement(statement);
  }
  starts.push_back(builder_.next_pc());
  for (const Jump& jump : jumps_) {
    builder_.set_target(jump.pc, starts[jump.statement]);
  }
}

}  // namespace kiln::emulator
