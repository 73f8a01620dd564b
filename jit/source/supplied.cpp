#include "jit/source/supplied.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "base/text.h"
#include "jit/source/includes.h"

namespace kiln {

EmbeddedFiles supplied_files();

namespace {

using Kind = Declaration::Kind;

const Outline& library() {
  static const std::string text = [] {
    std::string all;
    for (const char* name : {"traits", "integers", "math", "limits", "utility", "torch_halves",
                             "torch", "cub", "complex", "complex_functions"}) {
      all += supplied_files().at(name + std::string(".cuh"));
    }
    return all;
  }();
  static const Outline outline("supplied", text, {});
  return outline;
}

// A namespace is declared only for code that names it: a source may have a function called `at`.
bool is_in_named_scope(const Declaration& declaration, const Mentions& mentions) {
  const std::string_view scope = declaration.outermost_scope();
  const auto named = [&](std::string_view name) { return mentions.scopes.contains(name); };
  if (is_one_of(scope, {"c10", "at", "torch"})) {
    return named("c10") || named("at") || named("torch");
  }
  return scope.empty() || scope == "kiln_supplied" || named(scope);
}

std::string text_of(const Declaration& declaration) {
  std::string text;
  for (size_t at = declaration.first; at < declaration.end; ++at) {
    const std::string_view token = library().text(at);
    text.append(library().text(at - 1).end() == token.begin() ? "" : " ").append(token);
  }
  return declaration.scope.empty() ? text + "\n"
                                   : fmt::format("namespace {} {{{} }}\n", declaration.scope, text);
}

// "int half = n / 2" is no reason to read the half types.
bool has_number_named_half(const Outline& source) {
  for (size_t at = 1; at < source.expansion.tokens.size(); ++at) {
    if (source.text(at) == "half" &&
        is_one_of(source.text(at - 1), {"int", "unsigned", "long", "size_t", "int64_t", "uint32_t",
                                        "float", "double", "auto", "scalar_t"})) {
      return true;
    }
  }
  return false;
}

// NVRTC has a pow(float, int) and a pow(double, int) of C++03, which no overload can outrank, so
// the name is given to another set.
constexpr std::string_view kStandardPow = R"(
inline float kiln_pow(float x, float y) { return pow(x, y); }
inline double kiln_pow(double x, double y) { return pow(x, y); }
#define pow kiln_pow
)";

// A kernel or a variable has to keep the name that callers know it by.
bool has_symbol_named_pow(const Outline& source) {
  return std::ranges::any_of(source.declarations, [&](const Declaration& declaration) {
    return !declaration.parent && declaration.device &&
           std::ranges::count(declaration.names, "pow") > 0 &&
           (source.head_has(declaration, "__global__") || declaration.kind == Kind::kVariable);
  });
}

bool makes_int64_long_long(const Outline& source, const std::vector<bool>& kept) {
  for (size_t i = 0; i < kept.size(); i = source.declarations[i].next) {
    const Declaration& alias = source.declarations[i];
    if (kept[i] && alias.kind == Kind::kAlias && alias.scope.empty() && !alias.names.empty() &&
        is_one_of(alias.names.front(), {"int64_t", "uint64_t"})) {
      for (size_t at = alias.first; at < alias.end; ++at) {
        if (source.text(at) == "long" && source.text(at + 1) == "long") {
          return true;
        }
      }
    }
  }
  return false;
}

// What the source declares for itself, as (scope, name). It may have been written for bare NVRTC.
// The value is false for a plain function, which can stand beside supplied templates of its name.
using OwnNames = std::map<std::pair<std::string_view, std::string_view>, bool>;

OwnNames own_names(const Outline& source, const std::vector<bool>& kept) {
  OwnNames own;
  for (size_t i = 0; i < kept.size(); i = source.declarations[i].next) {
    const Declaration& declaration = source.declarations[i];
    const bool borrows = declaration.kind == Kind::kUsingNamespace || !declaration.owner.empty();
    if (kept[i] && !declaration.specialisation && !borrows) {
      for (const std::string_view name : declaration.names) {
        own[{declaration.scope, name}] |=
            declaration.kind != Kind::kFunction || source.text(declaration.first) == "template";
      }
    }
  }
  return own;
}

std::string needed_declarations(const OwnNames& own, Mentions& mentions) {
  const std::vector<Declaration>& declarations = library().declarations;
  std::vector<bool> wanted(declarations.size());
  std::vector<bool> eligible(declarations.size());
  std::vector<bool> needed;
  // Or every use of std::abs would bring them in, with functions called `real` and `norm`.
  const auto complex_numbers =
      std::ranges::find_if(declarations, [](const Declaration& declaration) {
        return std::ranges::count(declaration.names, "kiln_with_real") > 0;
      });
  const size_t offered = mentions.words.contains("complex")
                             ? declarations.size()
                             : complex_numbers - declarations.begin();
  // What is supplied for one namespace may name another.
  for (size_t scopes = SIZE_MAX;
       std::exchange(scopes, mentions.scopes.size()) != mentions.scopes.size();) {
    for (size_t i = 0; i < offered; ++i) {
      const Declaration& declaration = declarations[i];
      eligible[i] =
          declaration.parent ||
          (is_in_named_scope(declaration, mentions) &&
           std::ranges::none_of(declaration.names, [&](std::string_view name) {
             const auto found = own.find({declaration.scope, name});
             return found != own.end() && (found->second || declaration.kind != Kind::kFunction);
           }));
      wanted[i] = eligible[i] && declaration.kind == Kind::kUsingNamespace;
    }
    needed = reach(library(), wanted, eligible, mentions);
  }
  std::string text = "namespace kiln_supplied {}\n";
  for (size_t i = 0; i < declarations.size(); i = declarations[i].next) {
    text += needed[i] ? text_of(declarations[i]) : "";
  }
  return text;
}

// One that the source defines too is left to it, unless that has been seen to fail: its definition
// may be in a branch that is not taken.
std::string needed_macros(const Outline& source, const OwnNames& own, const Mentions& mentions,
                          const SupplyOptions& options) {
  std::map<std::string_view, std::string_view> needed;
  const std::vector<SpeltToken>& tokens = library().spelling.tokens;
  for (const auto& [name, definitions] : library().spelling.macros) {
    if (!mentions.words.contains(name) || name.starts_with("KILN_") || own.contains({"", name}) ||
        (!options.missed.contains(name) && source.spelling.macros.contains(name))) {
      continue;
    }
    const TokenRange range = definitions.front().directive;
    needed[name] = {tokens[range.from].text.begin(), tokens[range.to - 1].text.end()};
  }
  std::string text;
  for (const auto& [name, definition] : needed) {
    text += fmt::format("#ifndef {}\n{}\n#endif\n", name, definition);
  }
  return text;
}

}  // namespace

Headers supplied_headers(const Outline& source, const std::vector<bool>& kept, Mentions mentions,
                         const std::filesystem::path& toolkit, const SupplyOptions& options) {
  const OwnNames own = own_names(source, kept);
  const std::string declarations = needed_declarations(own, mentions);
  if (own.contains({"", "half"}) ||
      (!options.missed.contains("half") && has_number_named_half(source))) {
    mentions.words.erase("half");
  }
  std::string text;
  if (options.bare_halves) {
    for (const char* part :
         {"HALF_OPERATORS", "HALF2_OPERATORS", "HALF_CONVERSIONS", "BFLOAT16_CONVERSIONS"}) {
      text += fmt::format("#define __CUDA_NO_{}__ 1\n", part);
    }
  }
  if (mentions.words.contains("pow") && !has_symbol_named_pow(source)) {
    text += kStandardPow;
  }
  const auto includes = toolkit_includes(source.spelling, mentions, toolkit, options.all_included);
  for (const std::string& name : includes) {
    text += fmt::format("#include <{}>\n", name);
  }
  // Source that was written for bare NVRTC may declare int64_t as the toolkit's headers then do.
  const bool toolkit_defines = !std::ranges::all_of(includes, leaves_integers_undefined);
  const bool as_for_nvrtc = toolkit_defines && makes_int64_long_long(source, kept);
  Headers headers = toolkit_defines && !as_for_nvrtc ? with_nvccs_integers(toolkit) : Headers();
  const bool mends_integers = !headers.empty();
  headers[std::string(kToolkitFile)] = std::exchange(text, {});
  if (mends_integers) {
    text += "#undef LONG_MAX\n#undef ULONG_MAX\n";  // libcu++ makes them long long too.
    mentions.words.insert({"LONG_MAX", "ULONG_MAX"});
  }
  text += fmt::format("#define KILN_INT64 {}\n", as_for_nvrtc ? "long long" : "long");
  headers[std::string(kSuppliedFile)] =
      text + needed_macros(source, own, mentions, options) + declarations;
  return headers;
}

const Words& supplied_names() {
  static const Words names = [] {
    Words all{"move", "forward", "initializer_list"};  // NVRTC has these itself.
    all.insert(library().namespaces.begin(), library().namespaces.end());
    for (const Declaration& declaration : library().declarations) {
      if (!declaration.parent) {
        all.insert(declaration.names.begin(), declaration.names.end());
      }
    }
    return all;
  }();
  return names;
}

bool is_supplied_namespace(std::string_view name) {
  return is_one_of(name, {"std", "c10", "at", "torch", "thrust"});
}

}  // namespace kiln
