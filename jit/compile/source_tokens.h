// Splits CUDA C++ into tokens, well enough to edit declarations without parsing them.
#pragma once

#include <string_view>
#include <vector>

namespace kiln {

struct Token {
  enum class Kind { kWord, kLiteral, kSymbol };

  Kind kind = Kind::kSymbol;
  std::string_view text;     // within the source; a symbol is one character
  bool starts_line = false;  // of the logical lines that the preprocessor sees
};

// Drops comments and white space. Never fails: what is not closed runs to the end of its line or
// of the source.
std::vector<Token> tokenise(std::string_view source);

}  // namespace kiln
