// Splits PTX text into tokens: words (dots and all), numbers, strings and single marks.
#pragma once

#include <cstdint>
#include <string_view>

#include "jit/core/error.h"
#include "jit/emulator/ptx/syntax.h"

namespace kiln::emulator {

Error malformed_ptx(uint32_t line, std::string_view complaint);

class Lexer {
 public:
  explicit Lexer(std::string_view text);

  // Empty at the end of the text.
  std::string_view peek() const { return token_; }
  uint32_t line() const { return line_; }
  bool at_number() const;
  bool at_directive() const { return token_.starts_with('.'); }

  std::string_view next();
  bool accept(std::string_view token);
  void expect(std::string_view token);
  std::string_view name();
  Operand number();
  uint32_t count();  // a whole number that fits 32 bits

  Error unexpected(std::string_view wanted) const;

 private:
  void skip_blanks();
  size_t token_length() const;
  void advance();

  std::string_view rest_;
  std::string_view token_;
  uint32_t line_ = 1;
};

}  // namespace kiln::emulator
