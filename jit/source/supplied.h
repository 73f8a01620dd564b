// Stands in for the host's headers, which NVRTC lacks. The files in supplied/ declare what device
// code takes from the C and C++ libraries and from PyTorch, and a compile gets only those
// declarations that its source names.
#pragma once

#include <filesystem>
#include <set>

#include "jit/source/mentions.h"

namespace kiln {

struct SupplyOptions {
  std::set<std::string, std::less<>> missed;  // names that a compile found undefined
  bool all_included = false;                  // with the toolkit's headers that seem unused
  bool bare_halves = false;  // without operators or conversions, as PyTorch builds them
};

constexpr std::string_view kToolkitFile = "kiln_toolkit.h";  // includes the toolkit's headers
constexpr std::string_view kSuppliedFile = "kiln_supplied.h";

// Those two, to read in that order before `source`, whose kept declarations are `kept` and mention
// `mentions`. With them come any headers that stand in for the toolkit's.
Headers supplied_headers(const Outline& source, const std::vector<bool>& kept, Mentions mentions,
                         const std::filesystem::path& toolkit, const SupplyOptions& options);

const Words& supplied_names();
bool is_supplied_namespace(std::string_view name);

}  // namespace kiln
