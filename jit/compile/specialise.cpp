#include "jit/compile/specialise.h"

#include <algorithm>
#include <set>
#include <span>

#include "jit/compile/source_tokens.h"
#include "jit/core/error.h"

namespace kiln {
namespace {

using Tokens = std::span<const Token>;

bool is_one_line(std::string_view text) {
  return text.find_first_of(std::string_view("\n\r\0", 3)) == std::string_view::npos &&
         !text.ends_with('\\');
}

void check_names(const Specialisation& specialisation) {
  for (const auto& [name, value] : specialisation.constants) {
    const std::vector<Token> tokens = tokenise(name);
    if (tokens.size() != 1 || tokens[0].kind != Token::Kind::kWord || tokens[0].text != name) {
      throw bad_argument(name, "the define '{:.200}' is not named by a C identifier", name);
    }
    if (!is_one_line(value)) {
      throw bad_argument(name, "the value of the define {} must be a single line", name);
    }
  }
  const std::string& name = specialisation.source->name();
  if (!is_one_line(name) || name.find_first_of("\"\\") != std::string::npos) {
    throw bad_argument("name", "a source's name cannot hold a quote, backslash or line break");
  }
}

// How many tokens, from the first, are the body of a macro.
size_t macro_body_length(Tokens tokens) {
  return static_cast<size_t>(std::ranges::find_if(tokens, &Token::starts_line) - tokens.begin());
}

// How many tokens, from the first, are the initialiser of a variable; 0 if the variable turns out
// to be a parameter with a default.
size_t initialiser_length(Tokens tokens) {
  int depth = 0;
  size_t length = 0;
  for (size_t i = 0; i < tokens.size() && depth >= 0; ++i) {
    const std::string_view text = tokens[i].text;
    if (depth == 0 && text == ";") {
      return length > 0 ? length : i;
    }
    // A comma starts the next declarator only before "NAME =": it may be in a template's arguments.
    if (depth == 0 && length == 0 && text == "," && i + 2 < tokens.size() &&
        tokens[i + 2].text == "=") {
      length = i;
    }
    depth += static_cast<int>(text == "(" || text == "[" || text == "{");
    depth -= static_cast<int>(text == ")" || text == "]" || text == "}");
  }
  return 0;
}

class Overrider {
 public:
  explicit Overrider(const Constants& constants) : constants_(constants) {}

  std::string rewrite(std::string_view name, std::string_view text) {
    if (text.find('\0') != std::string_view::npos) {
      throw bad_argument(name, "{} holds NUL bytes; if it is UTF-16, save it as UTF-8", name);
    }
    text.remove_prefix(text.starts_with("\xEF\xBB\xBF") ? 3 : 0);
    const std::vector<Token> tokens = tokenise(text);
    std::string result;
    const char* copied = text.data();
    bool constant_declaration = false;
    for (size_t i = 0; i < tokens.size(); ++i) {
      const std::string_view word = tokens[i].text;
      if (word == "const" || word == "constexpr") {
        constant_declaration = i == 0 || (tokens[i - 1].text != "<" && tokens[i - 1].text != ",");
      } else if (word == ";" || word == "{") {
        constant_declaration = false;
      }
      const auto constant = tokens[i].kind == Token::Kind::kWord
                                ? constants_.find(std::string(word))
                                : constants_.end();
      if (constant == constants_.end()) {
        continue;
      }
      const Tokens rest = Tokens(tokens).subspan(i + 1);
      size_t first = i + 1;  // of the tokens to replace
      size_t count = 0;
      if (i >= 2 && tokens[i - 1].text == "define" && tokens[i - 2].text == "#") {
        count = macro_body_length(rest);
      } else if (constant_declaration && rest.size() > 2 && rest[0].text == "=" &&
                 rest[1].text != "=" && initialiser_length(rest.subspan(1)) > 0) {
        count = initialiser_length(rest.subspan(1));
        ++first;
        variables_.insert(constant->first);
      } else {
        continue;
      }
      const char* from = tokens[first - 1].text.end();
      i = first + count - 1;
      result.append(copied, from).append(" ").append(constant->second);
      copied = tokens[i].text.end();
      for (auto lines = std::count(from, copied, '\n'); lines > 0; --lines) {
        result += " \\\n";
      }
    }
    return result.append(copied, text.end());
  }

  // The macros for every constant that did not turn out to be a variable.
  std::string prelude() const {
    std::string text;
    for (const auto& [name, value] : constants_) {
      if (!variables_.contains(name)) {
        text += fmt::format("#define {} {}\n", name, value);
      }
    }
    return text;
  }

 private:
  const Constants& constants_;
  std::set<std::string> variables_;
};

}  // namespace

CompileJob specialise(const Specialisation& specialisation, const std::string& arch) {
  check_names(specialisation);
  const Source& source = *specialisation.source;
  CompileJob job{.name = source.name(),
                 .arch = arch,
                 .options = specialisation.options,
                 .kernels = specialisation.kernels};
  Overrider overrider(specialisation.constants);
  for (const auto& [name, text] : source.headers()) {
    job.headers[name] = overrider.rewrite(name, text);
  }
  const std::string body = overrider.rewrite(source.name(), source.text());
  job.source = fmt::format("{}#line 1 \"{}\"\n{}", overrider.prelude(), source.name(), body);
  if (arch.starts_with("compute_")) {
    job.options.emplace_back("-lineinfo");  // The emulator names the source line of a fault.
  }
  return job;
}

void check_arch_name(const std::string& arch) {
  std::string_view number = arch;
  number.remove_prefix(arch.starts_with("sm_") || arch.starts_with("compute_") ? arch.find('_') + 1
                                                                               : arch.size());
  number.remove_suffix(number.ends_with('a') || number.ends_with('f') ? 1 : 0);
  if (number.size() < 2 || number.size() > 3 ||
      number.find_first_not_of("0123456789") != std::string_view::npos) {
    throw bad_argument("arch", "arch is '{:.40}'; expected a name such as sm_90 or compute_80",
                       arch);
  }
}

}  // namespace kiln
