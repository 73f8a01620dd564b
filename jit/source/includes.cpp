#include "jit/source/includes.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "jit/core/process/whole_file.h"

namespace kiln {
namespace {

using Names = std::initializer_list<std::string_view>;

bool begins_with_any(std::string_view text, Names prefixes) {
  return std::ranges::any_of(prefixes, [&](auto prefix) { return text.starts_with(prefix); });
}

bool is_path(std::string_view name) {
  return name.starts_with('/') || name.find("..") != std::string_view::npos;
}

bool is_built_in(std::string_view name) {
  if (name.ends_with(".h")) {
    name.remove_suffix(2);
  }
  const Names c_headers{"math",   "float",  "stdint", "limits",   "stdio",  "assert",
                        "stddef", "stdlib", "string", "inttypes", "stdbool"};
  return is_one_of(name, c_headers) ||
         (name.starts_with('c') && is_one_of(name.substr(1), c_headers)) ||
         is_one_of(name, {"algorithm", "type_traits", "utility", "array", "functional", "cuda",
                          "initializer_list", "cuda_runtime", "cuda_runtime_api", "cub/cub.cuh",
                          "device_launch_parameters", "device_functions", "math_functions",
                          "device_atomic_functions", "vector_types", "vector_functions",
                          "builtin_types", "driver_types"});
}

// Those under device/ launch kernels from the host, and util/ is no part of the library.
bool is_cutlass(std::string_view name) {
  return begins_with_any(name, {"cute/", "cutlass/"}) && !name.starts_with("cutlass/util/") &&
         name.find("/device/") == kNone;
}

// "BlockRadixSort" is in cub/block/block_radix_sort.cuh.
std::string cub_header_for(std::string_view word) {
  std::string name = word.starts_with("Block") ? "cub/block/" : "cub/warp/";
  for (size_t i = 0; i < word.size(); ++i) {
    const auto letter = static_cast<unsigned char>(word[i]);
    name.append(i > 0 && std::isupper(letter) != 0 ? "_" : "");
    name.push_back(static_cast<char>(std::tolower(letter)));
  }
  return name + ".cuh";
}

std::vector<std::string> implied_by_word(std::string_view word, bool uses_cub) {
  const auto is_about = [&](std::string_view type) {
    return begins_with_any(word, {"__", "nv_", "make_"}) && word.find(type) != std::string::npos;
  };
  if (is_about("fp8") || is_about("fp6") || is_about("fp4")) {
    return {"cuda_" + std::string(word.substr(word.find("fp"), 3)) + ".h"};
  }
  if (is_about("bfloat16")) {
    return {"cuda_bf16.h"};
  }
  if (word == "half" || word == "half2" || is_about("half")) {
    return {"cuda_fp16.h"};
  }
  if (word.starts_with("CUDART_") && word != "CUDART_VERSION") {
    return {"math_constants.h"};
  }
  if (begins_with_any(word, {"cuComplex", "cuFloatComplex", "cuDoubleComplex", "make_cu"})) {
    return {"cuComplex.h"};
  }
  if (word.starts_with("__pipeline_")) {
    return {"cuda_pipeline.h"};
  }
  if (word.starts_with("curand")) {
    return {"curand_kernel.h"};
  }
  if (uses_cub && begins_with_any(word, {"Block", "Warp"})) {
    return {cub_header_for(word)};
  }
  return {};
}

// Whether code that includes this header could be using it, other than by a word that implies it.
bool may_use(std::string_view header, const Mentions& mentions) {
  const std::string_view library = header.substr(0, header.find_first_of("/."));
  if (is_one_of(library, {"cuda", "cub", "cooperative_groups"})) {
    return mentions.scopes.contains(library);
  }
  return is_cutlass(header) || library == "nv" || library.starts_with("cuda_awbarrier");
}

}  // namespace

bool is_device_header(std::string_view name) {
  return is_cutlass(name) ||
         begins_with_any(name, {"cuda/", "cub/block/", "cub/warp/", "cub/thread/", "cub/iterator/",
                                "cooperative_groups", "cuda_fp", "cuda_bf16", "cuda_pipeline",
                                "cuda_awbarrier", "nv/"}) ||
         is_one_of(name, {"mma.h", "math_constants.h", "cuComplex.h", "curand_kernel.h",
                          "cub/util_type.cuh", "cub/util_ptx.cuh"});
}

IncludeKind kind_of(const OutsideInclude& include) {
  const std::string_view name = include.name;
  if (is_path(name)) {
    return IncludeKind::kMissing;
  }
  if (is_built_in(name) || is_device_header(name)) {
    return IncludeKind::kSupplied;
  }
  const bool standard = name.find_first_of("./") == std::string_view::npos;
  if (standard ||
      begins_with_any(
          name,
          {"torch/",   "ATen/",         "c10/",         "THC/",  "TH/",    "pybind11/",  "Python.h",
           "thrust/",  "cub/",          "cublas",       "cudnn", "cufft",  "curand",     "cusparse",
           "cusolver", "cuda_profiler", "cudaTypedefs", "nccl",  "nvtx3/", "nvToolsExt", "sys/",
           "unistd.h", "time.h",        "omp.h",        "mpi.h", "hip/",   "cutlass/"})) {
    return IncludeKind::kHost;
  }
  return include.angled ? IncludeKind::kUnknown : IncludeKind::kMissing;
}

std::vector<std::string> toolkit_includes(const Spelling& spelling, const Mentions& mentions,
                                          const std::filesystem::path& toolkit, bool all_included) {
  std::vector<std::string> headers;
  const bool uses_cub = mentions.scopes.contains("cub");
  for (const std::string_view word : mentions.words) {
    std::ranges::move(implied_by_word(word, uses_cub), std::back_inserter(headers));
  }
  if (uses_cub) {
    headers.insert(headers.end(),
                   {"cub/util_type.cuh", "cub/util_ptx.cuh", "cub/thread/thread_operators.cuh"});
    if (mentions.words.contains("ThreadLoad") || mentions.words.contains("ThreadStore")) {
      headers.insert(headers.end(), {"cub/thread/thread_load.cuh", "cub/thread/thread_store.cuh"});
    }
  }
  if (mentions.scopes.contains("wmma") || mentions.scopes.contains("nvcuda")) {
    headers.emplace_back("mma.h");
  }
  if (mentions.scopes.contains("cooperative_groups")) {
    headers.emplace_back("cooperative_groups.h");
  }
  for (const OutsideInclude& include : spelling.includes) {
    if (!is_path(include.name) && is_device_header(include.name) &&
        (all_included || may_use(include.name, mentions))) {
      headers.emplace_back(include.name);
    }
  }
  // The half types come first, as other headers look whether they are there. CuTe's depend on the
  // order that the source gives them.
  std::ranges::stable_sort(headers, {}, [](const std::string& name) {
    return std::pair(int{!begins_with_any(name, {"cuda_fp", "cuda_bf"})} + int{is_cutlass(name)},
                     is_cutlass(name) ? std::string_view() : name);
  });
  headers.erase(std::unique(headers.begin(), headers.end()), headers.end());
  std::erase_if(headers, [&](const std::string& name) {
    std::error_code ignored;
    return !std::filesystem::is_regular_file(toolkit / name, ignored);
  });
  return headers;
}

bool leaves_integers_undefined(std::string_view header) {
  return begins_with_any(header, {"cuda_fp", "cuda_bf16", "mma.h", "math_constants", "cuComplex"});
}

Headers with_nvccs_integers(const std::filesystem::path& toolkit) {
  Headers mended;
  for (const char* name :
       {"cuda/std/cstdint", "cuda_awbarrier_helpers.h", "cuda_pipeline_helpers.h"}) {
    const std::optional<std::string> text = read_whole_file(toolkit / name);
    if (!text) {
      continue;
    }
    for (const std::string_view original : lines_of(*text)) {
      std::string line(original);
      const auto erase = [&](std::string_view found, size_t count) {
        if (const size_t at = line.find(found); at != kNone) {
          line.erase(at, count);
        }
      };
      if (line.find("int64_t") != kNone || line.find("INT64_M") != kNone) {
        erase("long long", std::size("long"));
        erase("LLONG_M", 1);
      }
      mended[name].append(line).push_back('\n');
    }
  }
  return mended;
}

}  // namespace kiln
