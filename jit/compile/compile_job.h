// Everything that NVRTC is given for one compile.
#pragma once

#include <string>
#include <vector>

#include "jit/core/specialisation.h"

namespace kiln {

struct CompileJob {
  std::string name = "kernel.cu";
  std::string source;
  Headers headers;
  std::string arch;  // sm_NN for a cubin, compute_NN for PTX
  std::vector<std::string> options;
  std::vector<std::string> kernels;
};

}  // namespace kiln
