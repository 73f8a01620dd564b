// Turns the NAME=VALUE words of a command line into a call.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "kiln/call.h"
#include "kiln/op_description.h"

namespace kiln::cli {

// A literal, a generator, or FILE[:KEY], which is read.
client::Input parse_tensor(const std::string& text, uint64_t seed);

// The op's description says whether each NAME is an input, an attribute or a tunable.
client::Call build_call(const client::OpDescription& op, const std::vector<std::string>& words,
                        uint64_t seed);

}  // namespace kiln::cli
