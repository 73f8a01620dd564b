#include "jit/compile/user_options.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "jit/core/error.h"

namespace kiln {
namespace {

// Without their leading dashes, of which nvcc takes one or two. "=" ends those that take a value.
constexpr std::array<std::string_view, 12> kPassed{"use_fast_math",
                                                   "ftz=",
                                                   "prec-div=",
                                                   "prec-sqrt=",
                                                   "fmad=",
                                                   "maxrregcount=",
                                                   "std=",
                                                   "restrict",
                                                   "disable-warnings",
                                                   "extra-device-vectorization",
                                                   "diag-suppress=",
                                                   "generate-line-info"};
constexpr std::array<std::string_view, 8> kIgnored{"O0",
                                                   "O1",
                                                   "O2",
                                                   "O3",
                                                   "expt-relaxed-constexpr",
                                                   "expt-extended-lambda",
                                                   "extended-lambda",
                                                   "ptxas-options=-v"};

bool is_plain(std::string_view value) {
  return !value.empty() && value.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789+,") ==
                               std::string_view::npos;
}

}  // namespace

std::vector<std::string> filter_user_options(const std::vector<std::string>& options) {
  std::vector<std::string> kept;
  for (const std::string& option : options) {
    std::string name = option.substr(std::min(option.find_first_not_of('-'), option.size()));
    if (name == "lineinfo") {
      name = "generate-line-info";
    }
    const auto matches = [&](std::string_view allowed) {
      return allowed.ends_with('=')
                 ? name.starts_with(allowed) && is_plain(name.substr(allowed.size()))
                 : name == allowed;
    };
    if (std::ranges::any_of(kPassed, matches)) {
      kept.push_back("--" + name);
    } else if (!std::ranges::any_of(kIgnored, matches)) {
      std::vector<std::string> known(kPassed.size());
      std::ranges::transform(kPassed, known.begin(),
                             [](std::string_view allowed) { return "--" + std::string(allowed); });
      throw unknown_name("Kiln does not allow the compiler option", option, known);
    }
  }
  return kept;
}

}  // namespace kiln
