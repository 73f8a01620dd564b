// Everything that NVRTC is given for one compile, and what it gives back.
#pragma once

#include <functional>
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
  bool from_user = false;
};

// An option that saves time where symbols are all that is wanted. An old NVRTC is not given it.
constexpr const char* kFrontEndOnly = "--fdevice-syntax-only";

// Leaves out the declarations of the runtime and of textures. It is ignored before CUDA 12.4.
constexpr const char* kMinimal = "--minimal";

constexpr std::string_view kPreIncludeOption = "--pre-include=";

struct Compilation {
  bool succeeded = false;
  std::string log;  // with the assembler's verbose lines
  std::string ptx;
  std::string cubin;                           // empty for compute_NN
  std::map<std::string, std::string> symbols;  // by the name in CompileJob::kernels
};

using CompileOnce = std::function<Compilation(const CompileJob&)>;

}  // namespace kiln
