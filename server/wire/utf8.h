// Makes text safe for a protobuf string, which a client will not parse unless it is UTF-8.
#pragma once

#include <string>
#include <string_view>

namespace kiln {

// `text` with "?" for each byte that is not part of a well-formed character, cut short with "..."
// after `most_bytes`.
std::string valid_utf8(std::string_view text, size_t most_bytes = std::string::npos);

}  // namespace kiln
