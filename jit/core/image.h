// The result of compiling one specialisation for one architecture.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "jit/core/digest.h"

namespace kiln {

// The resources are those of the machine code, so a PTX image has zeros.
struct ImageKernel {
  std::string name;  // as the specialisation named it, else demangled
  std::string symbol;
  uint32_t registers = 0;
  uint32_t shared_bytes = 0;
  uint32_t stack_bytes = 0;
  uint32_t spill_bytes = 0;
};

struct Image {
  Digest key;
  std::string arch;
  std::string code;    // what a device loads: a cubin for sm_NN, PTX for compute_NN
  std::string ptx;     // what a cubin was made from; empty when `code` is PTX
  std::string source;  // what NVRTC was given
  std::string log;
  std::vector<ImageKernel> kernels;

  // Throws NOT_FOUND with the nearest name.
  const ImageKernel& kernel(std::string_view name) const;
  uint64_t size_bytes() const { return code.size() + ptx.size() + source.size() + log.size(); }
};

using ImagePtr = std::shared_ptr<const Image>;

}  // namespace kiln
