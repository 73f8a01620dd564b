#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <set>

#include "proto/mirror/mirror.h"

namespace kiln::mirror {
namespace {

using Names = std::map<std::string, std::string>;

// The messages that get a struct, and what it is called. So do those that their fields name.
const Names kRoots{{"BenchRequest", "BenchOptions"},
                   {"BenchResponse", "BenchResult"},
                   {"CompileRequest", "CompileOptions"},
                   {"CompileResponse", "CompileResult"},
                   {"ErrorDetail", "ErrorDetail"},
                   {"ExportResponse", "ExportResult"},
                   {"ForgetTuningRequest", "ForgetOptions"},
                   {"ForgetTuningResponse", "TuningRemoval"},
                   {"GetCacheStatsResponse", "CacheStats"},
                   {"GetServerInfoResponse", "ServerInfo"},
                   {"ImportWinnersResponse", "WinnerImport"},
                   {"ListWinnersResponse", "WinnerExport"},
                   {"OpDescription", "OpDescription"},
                   {"PruneCacheRequest", "PruneOptions"},
                   {"PruneCacheResponse", "CacheRemoval"},
                   {"Source", "Source"},
                   {"TuneRequest", "TuneOptions"},
                   {"TuneResult", "TuneResult"}};
const Names kEnums{{"Status", "TrialStatus"}, {"Type", "AttributeType"}, {"Kind", "TypeKind"}};
const Names kWrittenByHand{{"Tensor", "Placeholder"}, {"Value", "Value"}};
const std::set<std::string> kSometimesAbsent{"SharedTierStats", "Throughput", "Verdict", "Winner"};
// By field: a member's type and name, where they are not the field's own.
const std::map<std::string, std::pair<std::string, std::string>> kMembers{
    {"budget_seconds", {"std::optional<Seconds>", "budget"}},
    {"elapsed_seconds", {"Seconds", "elapsed"}},
    {"exported", {"std::string", "document"}},
    {"kernel_time_seconds", {"Seconds", "kernel_time"}},
    {"lease_seconds", {"Seconds", "lease"}},
    {"max_age_seconds", {"std::optional<Seconds>", "max_age"}}};

std::string comment_on(const auto& part) {
  google::protobuf::SourceLocation place;
  part.GetSourceLocation(&place);
  return fmt::format("/*{}*/\n", place.leading_comments + place.trailing_comments);
}

// From INT_LIST, "IntList"; or with a separator, "int_list". From CacheSource, "cache_source".
std::string respelt(const std::string& name, bool snake) {
  std::string words;
  for (size_t i = 0; i < name.size(); ++i) {
    const bool hump = i > 0 && std::isupper(name[i]) != 0 && std::islower(name[i - 1]) != 0;
    const bool capital = !snake && (i == 0 || name[i - 1] == '_');
    words.append(hump ? "_" : "")
        .append(snake || name[i] != '_' ? 1 : 0,
                capital ? name[i] : static_cast<char>(std::tolower(name[i])));
  }
  return words;
}

class StructWriter {
 public:
  std::string text;

  std::string declare(const google::protobuf::EnumDescriptor& numbers) {
    std::string name = kEnums.contains(numbers.name()) ? kEnums.at(numbers.name()) : numbers.name();
    if (name == "DType" || !declared_.insert(name).second) {
      return name;
    }
    std::string values;
    std::string cases;
    for (int i = 0; i < numbers.value_count(); ++i) {
      const auto& value = *numbers.value(i);
      const bool unspecified = value.name().ends_with("UNSPECIFIED");
      const std::string spelt = unspecified ? "Unspecified" : respelt(value.name(), false);
      if (!unspecified || name == "Reason") {
        values += fmt::format("{}k{} = {},\n", comment_on(value), spelt, value.number());
        cases += fmt::format("case {}::k{}: return \"{}\";\n", name, spelt,
                             name == "Reason" ? value.name() : respelt(value.name(), true));
      }
    }
    text += fmt::format(R"({0}enum class {1} {{
{2}}};
inline std::string_view {3}_name({1} value) {{
switch (value) {{ {4} }}
return "unknown";  // A newer server may send others.
}}
inline std::string_view enum_name({1} value) {{ return {3}_name(value); }}
)",
                        comment_on(numbers), name, values, respelt(name, true), cases);
    return name;
  }

  std::string declare(const Descriptor& message) {
    std::string name = kRoots.contains(message.name()) ? kRoots.at(message.name()) : message.name();
    if (kWrittenByHand.contains(name) || !declared_.insert(name).second) {
      return kWrittenByHand.contains(name) ? kWrittenByHand.at(name) : name;
    }
    std::string members =
        name == "Trial" ? "bool ok() const { return status == TrialStatus::kOk; }\n" : "";
    std::string visits;
    for (int i = 0; i < message.field_count(); ++i) {
      // What to run or compile is an argument of its own.
      if (const FieldDescriptor& field = *message.field(i);
          field.real_containing_oneof() == nullptr &&
          (field.message_type() == nullptr || field.message_type()->name() != "RunRequest")) {
        members +=
            fmt::format("{}{} {}{{}};\n", comment_on(field), type_of(field), member_name(field));
        visits += fmt::format("visit(\"{}\", plain.{});\n", field.name(), member_name(field));
      }
    }
    text += fmt::format(
        "{0}struct {1} {{\n{2}}};\ntemplate <class Visit>\n"
        "void each_field(const {1}& plain, Visit visit) {{\n{3}}}\n",
        comment_on(message), name, members, visits);
    return name;
  }

 private:
  std::string element_of(const FieldDescriptor& field) {
    const std::string name = field.cpp_type_name();
    if (name == "message" || name == "enum") {
      return name == "enum" ? declare(*field.enum_type()) : declare(*field.message_type());
    }
    return name == "string" ? "std::string" : name + (std::isdigit(name.back()) != 0 ? "_t" : "");
  }

  std::string type_of(const FieldDescriptor& field) {
    if (kMembers.contains(field.name())) {
      return kMembers.at(field.name()).first;
    }
    if (field.is_map()) {
      return fmt::format("std::map<std::string, {}>",
                         element_of(*field.message_type()->map_value()));
    }
    const std::string element = element_of(field);
    const bool optional =
        field.has_optional_keyword() || element == "DType" || kSometimesAbsent.contains(element);
    return field.is_repeated() || optional
               ? fmt::format("std::{}<{}>", field.is_repeated() ? "vector" : "optional", element)
               : element;
  }

  std::set<std::string> declared_;
};

}  // namespace

std::string member_name(const FieldDescriptor& field) {
  return kMembers.contains(field.name()) ? kMembers.at(field.name()).second : field.name();
}

std::string plain_structs(const DescriptorPool& schema) {
  StructWriter writer;
  for (const auto& [message, name] : kRoots) {
    writer.declare(*schema.FindMessageTypeByName("kiln.v1." + message));
  }
  return fmt::format(R"(#include <map>
#include <optional>

#include "kiln/tensor.h"
#include "kiln/value.h"

namespace kiln::client {{
{}}}
)",
                     writer.text);
}

}  // namespace kiln::mirror
