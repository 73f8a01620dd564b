// The cache key of an image: a digest of everything that could change the compiler's output.
#pragma once

#include <string>

#include "jit/core/specialisation.h"

namespace kiln {

struct CompilerIdentity {
  std::string nvrtc_build;
  Digest headers;
};

// Takes the source's digest, not its text, so it costs the same for any source.
Digest image_key(const Specialisation& specialisation, const std::string& arch,
                 const CompilerIdentity& compiler);

}  // namespace kiln
