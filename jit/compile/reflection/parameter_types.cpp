#include "jit/compile/reflection/parameter_types.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string_view>

#include "base/text.h"
#include "jit/compile/reflection/symbol_names.h"
#include "jit/core/shape.h"

namespace kiln {
namespace {

struct Number {
  std::string_view name;
  std::string_view vector;  // the name of its vector types, without their width
  DType dtype;
};

constexpr auto kNumbers = std::to_array<Number>({
    {"float", "float", DType::kFloat32},
    {"double", "double", DType::kFloat64},
    {"__half", "__half", DType::kFloat16},
    {"c10::Half", "", DType::kFloat16},
    {"cutlass::half_t", "", DType::kFloat16},
    {"cutlass::bfloat16_t", "", DType::kBFloat16},
    {"__nv_bfloat16", "__nv_bfloat16", DType::kBFloat16},
    {"c10::BFloat16", "", DType::kBFloat16},
    {"bool", "", DType::kBool},
    {"char", "char", DType::kInt8},
    {"signed char", "", DType::kInt8},
    {"unsigned char", "uchar", DType::kUInt8},
    {"char8_t", "", DType::kUInt8},
    {"short", "short", DType::kInt16},
    {"unsigned short", "ushort", DType::kUInt16},
    {"char16_t", "", DType::kUInt16},
    {"int", "int", DType::kInt32},
    {"wchar_t", "", DType::kInt32},
    {"unsigned int", "uint", DType::kUInt32},
    {"char32_t", "", DType::kUInt32},
    {"long", "long", DType::kInt64},
    {"unsigned long", "ulong", DType::kUInt64},
    {"long long", "longlong", DType::kInt64},
    {"unsigned long long", "ulonglong", DType::kUInt64},
});

struct Element {
  DType dtype;
  uint32_t alignment;
  uint32_t width = 0;  // of a vector
};

std::optional<Element> element_named(std::string_view name) {
  for (const Number& number : kNumbers) {
    const uint32_t size = size_of(number.dtype);
    if (name == number.name) {
      return Element{number.dtype, size};
    }
    if (number.vector.empty() || !name.starts_with(number.vector)) {
      continue;
    }
    const std::string_view width = name.substr(number.vector.size());
    for (const auto& [suffix, alignment] : {std::pair("1", size),
                                            {"2", 2 * size},
                                            {"3", size},
                                            {"4", std::min(16U, 4 * size)},
                                            {"4_16a", 16},
                                            {"4_32a", 32}}) {
      if (width == suffix) {
        return Element{number.dtype, alignment, static_cast<uint32_t>(width[0] - '0')};
      }
    }
  }
  return std::nullopt;
}

// "float const (*) [3]" is the base "float", the qualifiers "const " and the declarator "(*) [3]".
struct Parts {
  std::string_view base;
  std::string qualifiers;
  std::string_view declarator;

  auto stars() const { return std::ranges::count(declarator, '*'); }
  bool is_function() const { return declarator.find(")(") != kNone; }
};

Parts parts_of(std::string_view spelling) {
  size_t end = 0;
  for (int depth = 0; end < spelling.size(); ++end) {
    depth += static_cast<int>(spelling[end] == '<') - static_cast<int>(spelling[end] == '>');
    if (depth == 0 && std::string_view("*&([").find(spelling[end]) != kNone) {
      break;
    }
  }
  Parts parts{.base = trimmed(spelling.substr(0, end)), .declarator = spelling.substr(end)};
  for (const std::string_view qualifier : {" volatile", " const", " volatile"}) {
    if (parts.base.ends_with(qualifier)) {
      parts.base.remove_suffix(qualifier.size());
      parts.qualifiers.insert(0, std::string(qualifier.substr(1)) + ' ');
    }
  }
  return parts;
}

std::optional<Element> element_of(const TypeFacts& type, const Parts& parts) {
  return element_named(type.integer.empty() ? parts.base : type.integer);
}

using Kind = TypeLayout::Kind;

class Layouts {
 public:
  explicit Layouts(const KnownTypes& known) : known_(known) {}

  // What a pointer in a struct points to is not opened, since that may be the struct itself.
  TypeLayout of(std::string_view spelling, bool opens_pointees, bool opens = true) const {
    const std::string plain = without_qualifiers(spelling);
    const Parts parts = parts_of(plain);
    TypeLayout layout{.type = parameter_of({plain}).type,
                      .read_only = spelling.substr(plain.size()).find("const") != kNone};
    const size_t bracket = plain.size() - parts.declarator.size() + parts.declarator.find('[');
    if (const size_t star = plain.rfind("(*)"); plain.ends_with('*') || star != kNone) {
      const std::string pointee = parts.is_function() ? "void"
                                  : star == kNone || plain.ends_with('*')
                                      ? plain.substr(0, plain.size() - 1)
                                      : std::string(plain).erase(star, 4);
      layout.kind = Kind::kPointer;
      layout.bytes = sizeof(uint64_t);
      layout.parts = {of(trimmed(pointee), opens_pointees, opens_pointees)};
    } else if (plain.ends_with(']')) {
      const std::string element =
          std::string(plain).erase(bracket, plain.find(']', bracket) + 1 - bracket);
      const TypeLayout& part =
          layout.parts.emplace_back(of(trimmed(element), opens_pointees, opens));
      layout.kind = Kind::kArray;
      layout.bytes = part.bytes * std::strtoull(&plain[bracket + 1], nullptr, 10);
      layout.dtype = part.dtype;
      layout.read_only = part.read_only;
    } else {
      fill_in_named(plain, opens, layout);
    }
    return layout;
  }

 private:
  void fill_in_named(const std::string& name, bool opens, TypeLayout& layout) const {
    const auto known = known_.find(name);
    const bool is_enum = known != known_.end() && !known->second.integer.empty();
    const std::vector<std::string> arguments = template_arguments(name);
    const auto part = name.substr(0, name.find('<')).ends_with("::complex") && arguments.size() == 1
                          ? element_named(arguments[0])
                          : std::nullopt;
    if (const auto element = name == "dim3"
                                 ? element_named("uint3")
                                 : element_named(is_enum ? known->second.integer : name)) {
      const uint64_t size = size_of(element->dtype);
      layout.kind = element->width == 0 ? Kind::kNumber : Kind::kStruct;
      layout.bytes = size * std::max(element->width, 1U);
      layout.dtype = element->dtype;
      for (uint32_t i = 0; i < element->width; ++i) {
        layout.parts.push_back({Kind::kNumber, std::string(name_of(element->dtype)), size,
                                element->dtype, false, std::string(1, "xyzw"[i]), i * size});
      }
    } else if (part) {
      layout.kind = Kind::kComplex;
      layout.bytes = uint64_t{2} * size_of(part->dtype);
      layout.dtype = part->dtype;
    } else if (known != known_.end()) {
      layout.bytes = known->second.bytes;
      if (opens) {
        fill_in_members(known->second, layout);
      }
    }
  }

  // It stays opaque if its members overlap, or leave a gap that is no padding.
  void fill_in_members(const KnownType& type, TypeLayout& layout) const {
    std::vector<TypeLayout> parts;
    for (const auto& [name, member] : type.members) {
      parts.push_back(of(member.spelling, false));
      parts.back().name = name;
      parts.back().offset = member.offset;
    }
    std::ranges::sort(parts, {}, &TypeLayout::offset);
    const bool over_aligned = std::ranges::all_of(
        type.members, [&](const auto& member) { return member.second.alignment < type.alignment; });
    uint64_t end = 0;
    for (const TypeLayout& part : parts) {
      if (part.offset != round_up(end, type.members.at(part.name).alignment) &&
          (!over_aligned || part.offset != round_up(end, type.alignment))) {
        return;
      }
      end = part.offset + part.bytes;
    }
    if (parts.empty() || round_up(end, type.alignment) != type.bytes) {
      return;
    }
    const auto is_alike = [&](const TypeLayout& part) { return part.dtype == parts[0].dtype; };
    layout.dtype = std::ranges::all_of(parts, is_alike) ? parts[0].dtype : std::nullopt;
    layout.kind = Kind::kStruct;
    layout.parts = std::move(parts);
  }

  const KnownTypes& known_;
};

}  // namespace

std::string without_qualifiers(std::string_view spelling) {
  for (const std::string_view qualifier : {" restrict", " volatile", " const", " volatile"}) {
    spelling.remove_suffix(spelling.ends_with(qualifier) ? qualifier.size() : 0);
  }
  return std::string(spelling);
}

std::string base_of(std::string_view spelling) { return std::string(parts_of(spelling).base); }

TypeLayout layout_of(const TypeFacts& type, KnownTypes& known) {
  if (!type.integer.empty()) {
    known[base_of(type.spelling)].integer = type.integer;
  }
  return Layouts(known).of(type.spelling, true);
}

bool spelling_tells_all(const std::string& spelling) {
  const Parts parts = parts_of(spelling);
  return parts.base == "void" || element_named(parts.base);
}

KernelParameter parameter_of(const TypeFacts& type) {
  const Parts parts = parts_of(type.spelling);
  const std::optional<Element> element = element_of(type, parts);
  KernelParameter parameter{.type = parts.qualifiers + std::string(parts.base) +
                                    (parts.declarator.starts_with('(') ? " " : "") +
                                    std::string(parts.declarator),
                            .pointer = parts.stars() > 0};
  if (parts.is_function()) {
    return parameter;
  }
  if (parts.stars() > 1) {
    const std::string_view pointee = parts.declarator.substr(0, parts.declarator.rfind('*'));
    parameter.read_only = pointee.substr(pointee.rfind('*')).find("const") != kNone;
    parameter.alignment = sizeof(uint64_t);
  } else if (parameter.pointer) {
    parameter.read_only = parts.qualifiers.find("const") != kNone;
    parameter.alignment = std::max(type.alignment, element ? element->alignment : 1);
    // A char* is how C says "any bytes".
    if (element && parts.base != "char") {
      parameter.dtype = element->dtype;
    }
  } else if (element && element->width == 0 && parts.declarator.empty()) {
    parameter.dtype = element->dtype;
  }
  return parameter;
}

std::optional<DType> element_dtype(const TypeFacts& type) {
  const Parts parts = parts_of(type.spelling);
  const std::optional<Element> element = element_of(type, parts);
  return element && parts.stars() == 0 ? std::optional(element->dtype) : std::nullopt;
}

}  // namespace kiln
