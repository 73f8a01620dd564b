// Finds the name that someone most likely meant.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kiln {

// The known name nearest to `given`, or "" if none is close.
std::string nearest_name(std::string_view given, const std::vector<std::string>& known);

// How a message about an unknown name ends: "did you mean 'b'? (known: a, b)", or "known: a, b".
std::string name_advice(std::string_view given, const std::vector<std::string>& known);

}  // namespace kiln
