#include "jit/emulator/machine/kernel.h"

#include <fmt/core.h>

namespace kiln::emulator {

std::string Kernel::describe(const Place& place) const {
  const auto known = [&](SourceLine at) { return at.line != 0 && files.contains(at.file); };
  const auto spell = [&](SourceLine at) {
    return fmt::format("{}:{}", files.at(at.file), at.line);
  };
  if (!known(place.source)) {
    return known(place.outermost) ? spell(place.outermost)
                                  : fmt::format("line {} of the PTX", place.ptx_line);
  }
  if (place.source == place.outermost || !known(place.outermost)) {
    return spell(place.source);
  }
  return fmt::format("{} (reached from {})", spell(place.source), spell(place.outermost));
}

}  // namespace kiln::emulator
