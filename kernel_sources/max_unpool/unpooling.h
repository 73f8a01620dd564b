// The geometry of an unpooling, which the op and its backward twin both check.
#pragma once

#include "kernel_sources/common/planes.h"

namespace kiln {

struct Unpooling {
  Planes in;
  Planes out;
  Extents kernel{};
  Extents stride{};
  Extents padding{};

  // Checks `input`, `indices` and the attributes.
  static Unpooling of(const Call& call, size_t rank);
};

std::vector<AttributeSpec> unpooling_attributes();

}  // namespace kiln
