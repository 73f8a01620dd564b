// Finds NVRTC and the CUDA headers, and identifies them for cache keys.
#pragma once

#include <filesystem>
#include <string>

#include "jit/core/digest.h"

namespace kiln {

struct Toolkit {
  std::filesystem::path nvrtc;
  std::filesystem::path builtins;  // libnvrtc-builtins, which NVRTC loads by name
  std::filesystem::path headers;
  std::string version;  // "13.0"
};

// `nvrtc` is the library or a folder that has it; when empty, the usual places are searched.
// Throws FAILED_PRECONDITION, naming where it looked.
Toolkit find_toolkit(const std::filesystem::path& nvrtc = {});

// The CUPTI library that came with this NVRTC, or an empty path.
std::filesystem::path find_cupti(const Toolkit& toolkit);

// The GNU build ids of both libraries. NVRTC itself tells only its major and minor version, and
// patch releases generate different code.
std::string nvrtc_build(const Toolkit& toolkit);

// One digest of every header's name and content, since NVRTC cannot say which it used. The build
// lists them in SHA256SUMS.
Digest headers_digest(const std::filesystem::path& headers);

}  // namespace kiln
