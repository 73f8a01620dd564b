// Parses a tensor written out on the command line: 2.0, 0.1,0.5 or [[1,2],[3,4]]:int32.
#pragma once

#include <optional>
#include <string_view>

#include "kiln/call.h"

namespace kiln::cli {

// None if the text does not begin as a literal does. Throws if it begins so and then goes wrong.
std::optional<client::Literal> parse_literal(std::string_view text);

}  // namespace kiln::cli
