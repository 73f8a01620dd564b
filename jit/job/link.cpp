#include "jit/job/link.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "jit/core/error.h"
#include "jit/job/geometry_limits.h"

namespace kiln {
namespace {

constexpr uint32_t kTensorMapBytes = 128;

// Those called `name`, or else those called that within a namespace.
template <class Named>
std::vector<const Named*> called(const std::vector<Named>& all, const std::string& name) {
  std::vector<const Named*> exact;
  std::vector<const Named*> within;
  for (const Named& one : all) {
    if (one.name == name || "::" + one.name == name || one.symbol == name) {
      exact.push_back(&one);
    } else if (one.name.ends_with("::" + name)) {
      within.push_back(&one);
    }
  }
  for (const Named* one : within) {
    if (exact.empty() && one->name != within[0]->name) {
      throw bad_argument(name, "{} could be {} or {}; give its namespace", name, within[0]->name,
                         one->name);
    }
  }
  return exact.empty() ? within : exact;
}

template <class Named>
std::vector<std::string> names_of(const std::vector<Named>& all) {
  std::vector<std::string> names(all.size());
  std::ranges::transform(all, names.begin(), &Named::name);
  return names;
}

std::string declaration_of(const KernelParameter& parameter) {
  return parameter.name.empty() ? parameter.type : parameter.type + " " + parameter.name;
}

std::string declaration_of(const ImageKernel& kernel) {
  std::vector<std::string> parameters;
  parameters.reserve(kernel.parameters.size());
  for (const KernelParameter& parameter : kernel.parameters) {
    parameters.push_back(declaration_of(parameter));
  }
  return fmt::format("{}({})", kernel.name, fmt::join(parameters, ", "));
}

// Masks are often bool on one side and bytes on the other.
bool holds(DType buffer, DType wanted) {
  return buffer == wanted || (buffer == DType::kBool && size_of(wanted) == 1);
}

// A struct takes its members' dtype, or bytes, which say that the caller has laid it out.
void check_elements(const PlanBuffer& buffer, std::optional<DType> dtype, const TypeLayout& layout,
                    std::string_view what) {
  const DType given = buffer.spec.dtype;
  const auto refusal = [&](std::string_view wanted) {
    return bad_argument(buffer.name, "{} is given {}, which is {}; expected {}", what, buffer.name,
                        name_of(given), wanted);
  };
  if (dtype && !holds(given, *dtype)) {
    throw refusal(name_of(*dtype));
  }
  using Kind = TypeLayout::Kind;
  if (dtype || layout.kind == Kind::kOpaque || given == DType::kUInt8) {
    return;
  }
  if (layout.kind == Kind::kArray) {
    return check_elements(buffer, dtype, layout.parts.at(0), what);
  }
  if (layout.dtype ? !holds(given, *layout.dtype)
                   : layout.kind != Kind::kPointer || is_float(given) || size_of(given) != 8) {
    throw refusal(fmt::format("{}the bytes of {} as uint8",
                              layout.dtype ? fmt::format("{}, or ", name_of(*layout.dtype)) : "",
                              layout.type));
  }
}

class Linker {
 public:
  Linker(Plan& plan, const Image& source, const DeviceFacts& device, Alignments alignments)
      : plan_(plan),
        source_(source),
        device_(device),
        alignments_(std::move(alignments)),
        uses_(plan.buffers.size()),
        given_(plan.buffers.size()),
        overwritten_(plan.buffers.size()) {
    for (const auto& [buffer, bytes] : plan.misalignments) {
      alignments_[plan.buffers[buffer].name] = std::gcd(bytes, 16U);
    }
  }

  std::vector<BufferUse> link() {
    // Some configurations may lack a variable.
    std::erase_if(plan_.before, [&](const Step& step) {
      const auto* set = std::get_if<SetVariable>(&step);
      return set != nullptr && called(source_.variables, set->variable).empty();
    });
    for (auto* steps : {&plan_.before, &plan_.steps, &plan_.after}) {
      for (Step& step : *steps) {
        std::visit([&](auto& kind) { link(kind); }, step);
      }
    }
    for (size_t i = 0; i < given_.size(); ++i) {
      const PlanBuffer& buffer = plan_.buffers[i];
      if (buffer.role == BufferRole::kScratch && !given_[i] && buffer.spec.count() > 0) {
        throw bad_argument(
            buffer.name, "nothing gives {} its elements; pass a tensor for it, or give it an init",
            buffer.name);
      }
    }
    std::erase_if(plan_.steps, [](const Step& step) {
      const auto* launch = std::get_if<Launch>(&step);
      return launch != nullptr && launch->geometry.grid.count() == 0;
    });
    return std::move(uses_);
  }

 private:
  void note(const BufferRef& place, bool read, bool written) {
    uses_[place.buffer].read |= read && !overwritten_[place.buffer];
    uses_[place.buffer].written |= written;
  }

  void note_write(const BufferRef& to, uint64_t bytes) {
    note(to, false, true);
    given_[to.buffer] = true;
    overwritten_[to.buffer] =
        overwritten_[to.buffer] || bytes == plan_.buffers[to.buffer].spec.bytes();
  }

  // Nothing is known of what is done through a pointer that is in memory.
  void note_pointers_in(const RawBytes& raw) {
    for (const auto& [offset, place] : raw.pointers) {
      note(place, true, true);
      given_[place.buffer] = true;
    }
  }

  void note_passed(const BufferRef& place, const KernelParameter& parameter, uint32_t offset) {
    const auto among = [&](const std::vector<uint32_t>& offsets) {
      return std::ranges::count(offsets, offset) +
                 std::ranges::count(offsets, KernelParameter::kAnyOffset) >
             0;
    };
    note(place, among(parameter.read_at), among(parameter.written_at));
    given_[place.buffer] = given_[place.buffer] || !parameter.read_only;
  }

  void link(const Fill& fill) { note_write(fill.to, fill.bytes); }

  void link(const Copy& copy) {
    note(copy.from, true, false);
    note_write(copy.to, copy.bytes);
  }

  void link(const Write& write) {
    note_write(write.to, write.value.bytes.size());
    note_pointers_in(write.value);
  }

  void link(Launch& launch) {
    if (launch.specialisation != kJobSource) {
      // It is a fill, whose arguments are its place, its count and its element.
      const auto bytes = [&](size_t i) { return std::get<RawBytes>(launch.arguments[i]).bytes; };
      uint64_t count = 0;
      bytes(1).copy(reinterpret_cast<char*>(&count), sizeof count);
      return note_write(std::get<BufferRef>(launch.arguments[0]), count * bytes(2).size());
    }
    const ImageKernel& kernel = choose_overload(launch);
    check_resources(kernel, launch.geometry, device_);
    launch.arguments = typed_arguments(launch, kernel);
    launch.kernel = kernel.symbol;
    launch.geometry.cooperative = kernel.cooperative;
    launch.parameter_names = names_of(kernel.parameters);
    for (size_t i = 0; i < launch.arguments.size(); ++i) {
      if (const auto* place = std::get_if<BufferRef>(&launch.arguments[i])) {
        note_passed(*place, kernel.parameters[i], 0);
      } else if (const auto* raw = std::get_if<RawBytes>(&launch.arguments[i])) {
        for (const auto& [offset, inner] : raw->pointers) {
          note_passed(inner, kernel.parameters[i], offset);
        }
      } else if (const auto* texture = std::get_if<TextureRef>(&launch.arguments[i])) {
        auto& [buffer, format] = plan_.textures[texture->texture];
        format.by_index =
            kernel.fetches_texels && format.rank == 1 && !format.linear && !format.normalized;
        note({buffer}, true, false);
      } else if (const auto* map = std::get_if<TensorMap>(&launch.arguments[i])) {
        note(map->start, true, true);
        given_[map->start.buffer] = true;
      }
    }
  }

  const ImageKernel& choose_overload(const Launch& launch) const {
    const std::vector<const ImageKernel*> overloads = called(source_.kernels, launch.kernel);
    if (overloads.empty()) {
      refuse_kernel(launch.kernel);
    }
    if (overloads.size() == 1) {
      return *overloads[0];
    }
    std::vector<const ImageKernel*> fitting;
    std::vector<std::string> declarations;
    for (const ImageKernel* kernel : overloads) {
      declarations.push_back(declaration_of(*kernel));
      try {
        typed_arguments(launch, *kernel);
        fitting.push_back(kernel);
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): another may fit.
      }
    }
    if (fitting.size() != 1) {
      throw bad_argument(launch.kernel, "the arguments fit {} of the overloads {}",
                         fitting.empty() ? "none" : "more than one",
                         fmt::join(declarations, " and "));
    }
    return *fitting[0];
  }

  [[noreturn]] void refuse_kernel(const std::string& name) const {
    for (const std::string& known : source_.templates) {
      if (known == name || known.ends_with("::" + name)) {
        throw bad_argument(name, "{} is a template; name it with its arguments, as in {}<float>",
                           name, known);
      }
    }
    std::vector<std::string> known = names_of(source_.kernels);
    known.insert(known.end(), source_.templates.begin(), source_.templates.end());
    throw unknown_name("the source has no kernel", name, known);
  }

  std::vector<Argument> typed_arguments(const Launch& launch, const ImageKernel& kernel) const {
    if (launch.arguments.size() != kernel.parameters.size()) {
      throw bad_argument(kernel.name, "{} takes {} argument{}, but is given {}",
                         declaration_of(kernel), kernel.parameters.size(),
                         kernel.parameters.size() == 1 ? "" : "s", launch.arguments.size());
    }
    std::vector<Argument> arguments;
    for (const KernelParameter& parameter : kernel.parameters) {
      const std::string what = fmt::format("argument {} of {}, `{}`,", arguments.size() + 1,
                                           kernel.name, declaration_of(parameter));
      const Argument& given = launch.arguments[arguments.size()];
      arguments.push_back(parameter.pointer ? typed_pointer(given, parameter, what)
                                            : typed_value(given, parameter, what));
    }
    return arguments;
  }

  Argument typed_pointer(const Argument& given, const KernelParameter& parameter,
                         const std::string& what) const {
    if (const auto* untyped = std::get_if<Untyped>(&given);
        untyped != nullptr && !untyped->number) {
      return null_pointer();
    }
    // Host code casts pointers as it likes, and its compiler has checked their types.
    if (const auto* raw = std::get_if<RawBytes>(&given);
        raw != nullptr && raw->bytes.size() == parameter.bytes && !raw->pointers.empty()) {
      return given;
    }
    const auto* place = std::get_if<BufferRef>(&given);
    if (place == nullptr) {
      throw bad_argument(parameter.name, "{} is given {}; expected a buffer or null", what,
                         describe(given));
    }
    const PlanBuffer& buffer = plan_.buffers[place->buffer];
    check_elements(buffer, parameter.dtype,
                   parameter.layout.parts.empty() ? TypeLayout() : parameter.layout.parts[0], what);
    if (place->offset % std::max(parameter.alignment, 1U) != 0) {
      throw bad_argument(buffer.name, "{} is given {} from byte {}; expected a multiple of {}",
                         what, buffer.name, place->offset, parameter.alignment);
    }
    check_alignment(buffer, parameter.alignment, what);
    return given;
  }

  void check_alignment(const PlanBuffer& buffer, uint32_t wanted, const std::string& what) const {
    if (const auto known = alignments_.find(buffer.name);
        known != alignments_.end() && known->second < std::min(wanted, 16U)) {
      throw bad_argument(buffer.name,
                         "{} is given {}, a view whose address is a multiple of only {}; expected "
                         "a multiple of {}, so pass a copy",
                         what, buffer.name, known->second, wanted);
    }
  }

  Argument typed_value(const Argument& given, const KernelParameter& parameter,
                       const std::string& what) const {
    if (const auto* raw = std::get_if<RawBytes>(&given);
        raw != nullptr && raw->bytes.size() == parameter.bytes) {
      return given;
    }
    if (std::holds_alternative<TextureRef>(given) && parameter.dtype == DType::kUInt64) {
      return given;
    }
    if (const auto* map = std::get_if<TensorMap>(&given);
        map != nullptr && parameter.bytes == kTensorMapBytes) {
      check_alignment(plan_.buffers[map->start.buffer], 16, what);
      return given;
    }
    if (const auto* untyped = std::get_if<Untyped>(&given);
        untyped != nullptr && untyped->number && parameter.dtype) {
      return typed_number(*untyped->number, *parameter.dtype, what);
    }
    throw bad_argument(parameter.name, "{} is given {}; expected {}", what, describe(given),
                       parameter.dtype ? "a number" : fmt::format("{} raw bytes", parameter.bytes));
  }

  std::string describe(const Argument& given) const {
    if (const auto* place = std::get_if<BufferRef>(&given)) {
      return "the buffer " + plan_.buffers[place->buffer].name;
    }
    if (const auto* raw = std::get_if<RawBytes>(&given)) {
      return fmt::format("{} raw bytes", raw->bytes.size());
    }
    if (std::holds_alternative<TextureRef>(given)) {
      return "a texture";
    }
    if (std::holds_alternative<TensorMap>(given)) {
      return "a tensor map, which suits a `const __grid_constant__ CUtensorMap`";
    }
    const auto& number = std::get<Untyped>(given).number;
    return number ? "the number " + element_text(DType::kFloat64, *number) : "null";
  }

  const ImageVariable& variable_called(const std::string& name) const {
    const std::vector<const ImageVariable*> found = called(source_.variables, name);
    if (found.empty()) {
      throw unknown_name("the source has no __constant__ or __device__ variable", name,
                         names_of(source_.variables));
    }
    return *found[0];
  }

  // A variable's size may depend on the configuration.
  void link(GetVariable& get) {
    const ImageVariable& variable = variable_called(get.variable);
    note_write(get.to, get.bytes);
    get = {kJobSource, variable.symbol, get.to, std::min(get.bytes, variable.bytes)};
  }

  void link(SetVariable& set) {
    const ImageVariable& variable = variable_called(set.variable);
    const std::string& name = variable.name;
    set.variable = variable.symbol;
    if (const auto* from = std::get_if<BufferRef>(&set.value)) {
      note(*from, true, false);
      if (plan_.variable_buffers.contains(from->buffer)) {
        set.bytes = std::min(set.bytes, variable.bytes);
      } else {
        check_elements(plan_.buffers[from->buffer], variable.dtype, variable.layout, name);
      }
    } else if (!std::holds_alternative<RawBytes>(set.value)) {
      const auto* untyped = std::get_if<Untyped>(&set.value);
      if (untyped == nullptr || !untyped->number || !variable.dtype ||
          variable.bytes != size_of(*variable.dtype)) {
        throw bad_argument(name,
                           "{} takes {} bytes, and is given {}; expected a buffer or raw bytes",
                           name, variable.bytes, describe(set.value));
      }
      set.value = typed_number(*untyped->number, *variable.dtype, name);
    }
    if (const auto* raw = std::get_if<RawBytes>(&set.value)) {
      set.bytes = raw->bytes.size();
      note_pointers_in(*raw);
    }
    if (set.bytes > variable.bytes) {
      throw bad_argument(name, "{} takes {} bytes, but is given {}", name, variable.bytes,
                         set.bytes);
    }
  }

  Plan& plan_;
  const Image& source_;
  const DeviceFacts& device_;
  Alignments alignments_;
  std::vector<BufferUse> uses_;
  std::vector<bool> given_;  // to something that could fill it
  std::vector<bool> overwritten_;
};

}  // namespace

std::vector<BufferUse> link_job(Plan& plan, const Image& source, const DeviceFacts& device,
                                const Alignments& alignments) {
  return Linker(plan, source, device, alignments).link();
}

RawBytes typed_number(Element number, DType dtype, std::string_view what) {
  RawBytes raw{std::string(size_of(dtype), '\0')};
  auto* element = reinterpret_cast<std::byte*>(raw.bytes.data());
  if (!write_element(dtype, number, element) ||
      std::isfinite(as_double(number)) != std::isfinite(as_double(read_element(dtype, element)))) {
    throw bad_argument("", "{} is given {}, which {} cannot hold", what,
                       element_text(DType::kFloat64, number), name_of(dtype));
  }
  return raw;
}

}  // namespace kiln
