#include "jit/emulator/ptx/lexer.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <limits>
#include <memory>

namespace kiln::emulator {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool starts_name(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '$' || c == '%';
}

bool in_word(char c) { return starts_name(c) || is_digit(c) || c == '.'; }

template <class T, class... Base>
bool parse_all(std::string_view text, T& value, Base... base) {
  const char* end = std::to_address(text.end());
  const auto result = std::from_chars(std::to_address(text.begin()), end, value, base...);
  return result.ec == std::errc{} && result.ptr == end;
}

std::optional<Operand> parse_number(std::string_view text) {
  Operand number{.form = Operand::Form::kInteger};
  const int prefix = text.size() > 2 && text[0] == '0' ? text[1] | 0x20 : 0;
  bool good = false;
  if (prefix == 'f' || prefix == 'd') {
    number.form = prefix == 'f' ? Operand::Form::kSingle : Operand::Form::kDouble;
    good = text.size() == (prefix == 'f' ? 10 : 18) && parse_all(text.substr(2), number.value, 16);
  } else if (prefix != 'x' && text.find_first_of(".eE") != std::string_view::npos) {
    double value = 0;
    good = parse_all(text, value);
    number = {.form = Operand::Form::kDouble, .value = std::bit_cast<uint64_t>(value)};
  } else {
    text.remove_suffix(text.ends_with('U') ? 1 : 0);
    good = prefix == 'x' || prefix == 'b'
               ? parse_all(text.substr(2), number.value, prefix == 'x' ? 16 : 2)
               : parse_all(text, number.value, text[0] == '0' ? 8 : 10);
  }
  return good ? std::optional(number) : std::nullopt;
}

}  // namespace

Error malformed_ptx(uint32_t line, std::string_view complaint) {
  return error(Code::kInvalidArgument, Reason::kCompileFailed, "line {} of the PTX: {}", line,
               complaint);
}

Lexer::Lexer(std::string_view text) : rest_(text) {
  while (rest_.ends_with('\0')) {
    rest_.remove_suffix(1);
  }
  advance();
}

void Lexer::skip_blanks() {
  while (!rest_.empty()) {
    size_t length = 1;
    if (rest_.starts_with("//")) {
      length = std::min(rest_.find('\n'), rest_.size());
    } else if (rest_.starts_with("/*")) {
      length = rest_.find("*/", 2);
      if (length == std::string_view::npos) {
        throw malformed_ptx(line_, "a comment never ends");
      }
      length += 2;
    } else if (rest_[0] != ' ' && (rest_[0] < '\t' || rest_[0] > '\r')) {
      return;
    }
    line_ += std::ranges::count(rest_.substr(0, length), '\n');
    rest_.remove_prefix(length);
  }
}

size_t Lexer::token_length() const {
  if (rest_[0] == '"') {
    const size_t close = rest_.find_first_of("\"\n", 1);
    if (close == std::string_view::npos || rest_[close] != '"') {
      throw malformed_ptx(line_, "a string never ends");
    }
    return close + 1;
  }
  size_t length = 1;
  while (in_word(rest_[0]) && length < rest_.size()) {
    const char c = rest_[length];
    const bool exponent_sign = (c == '-' || c == '+') && is_digit(rest_[0]) &&
                               (rest_[length - 1] | 0x20) == 'e' &&
                               rest_.find_first_not_of("0123456789.") == length - 1;
    if (rest_.substr(length).starts_with("::")) {
      length += 2;
    } else if ((in_word(c) && (c != '%') && (c != '.' || rest_[0] != '.')) || exponent_sign) {
      ++length;  // Directives may run together, as in ".reg.b32", so a dot ends one.
    } else {
      break;
    }
  }
  return length;
}

void Lexer::advance() {
  skip_blanks();
  token_ = rest_.substr(0, rest_.empty() ? 0 : token_length());
  rest_.remove_prefix(token_.size());
}

bool Lexer::at_number() const { return !token_.empty() && is_digit(token_[0]); }

std::string_view Lexer::next() {
  if (token_.empty()) {
    throw unexpected("more");
  }
  const std::string_view token = token_;
  advance();
  return token;
}

bool Lexer::accept(std::string_view token) {
  if (token_ != token) {
    return false;
  }
  advance();
  return true;
}

void Lexer::expect(std::string_view token) {
  if (!accept(token)) {
    throw unexpected(fmt::format("'{}'", token));
  }
}

std::string_view Lexer::name() {
  if (token_.empty() || !starts_name(token_[0])) {
    throw unexpected("a name");
  }
  return next();
}

Operand Lexer::number() {
  std::optional<Operand> number = at_number() ? parse_number(token_) : std::nullopt;
  if (!number) {
    throw unexpected("a number");
  }
  advance();
  return std::move(*number);
}

uint32_t Lexer::count() {
  const std::optional<Operand> number = at_number() ? parse_number(token_) : std::nullopt;
  if (!number || number->form != Operand::Form::kInteger ||
      number->value > std::numeric_limits<uint32_t>::max()) {
    throw unexpected("a whole number of at most 32 bits");
  }
  advance();
  return static_cast<uint32_t>(number->value);
}

Error Lexer::unexpected(std::string_view wanted) const {
  std::string found(token_.substr(0, 60));
  std::ranges::replace_if(found, [](char c) { return c < ' ' || c > '~'; }, '?');
  return malformed_ptx(line_, fmt::format("expected {}, found {}", wanted,
                                          found.empty() ? "the end" : "'" + found + "'"));
}

}  // namespace kiln::emulator
