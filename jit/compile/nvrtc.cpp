#include "jit/compile/nvrtc.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nvrtc.h>

#include <algorithm>
#include <cstdlib>

#include "jit/compile/card_limits.h"
#include "jit/compile/kernel_report.h"
#include "jit/compile/reflection/reflection.h"
#include "jit/core/error.h"

namespace kiln {
namespace {

// Never closed: NVRTC registers exit handlers.
void* open_library(const std::filesystem::path& path) {
  void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (library == nullptr) {
    throw error(Code::kFailedPrecondition, "cannot load NVRTC: {}", dlerror());
  }
  return library;
}

void* find_symbol(void* library, const char* name) {
  void* symbol = dlsym(library, name);
  if (symbol == nullptr) {
    throw error(Code::kFailedPrecondition, "this NVRTC lacks {}; Kiln needs version 12 or 13",
                name);
  }
  return symbol;
}

std::vector<const char*> c_strings(const std::vector<std::string>& strings) {
  std::vector<const char*> pointers(strings.size());
  std::ranges::transform(strings, pointers.begin(), &std::string::c_str);
  return pointers;
}

// The assembler's part of a log has a terminator of its own.
std::string without_terminators(std::string text) {
  std::erase(text, '\0');
  return text;
}

// A header of the toolkit is then named as #include names it, wherever the server is installed.
std::string without_folder(const std::string& log, const std::filesystem::path& folder) {
  const std::string prefix = (folder / "").string();
  std::string shorter;
  size_t from = 0;
  for (size_t at = log.find(prefix); at != std::string::npos; at = log.find(prefix, from)) {
    shorter.append(log, from, at - from);
    from = at + prefix.size();
  }
  return shorter.append(log, from);
}

}  // namespace

struct Nvrtc::Library {
  std::filesystem::path headers;
  void* builtins;  // Loaded first, so that NVRTC finds it without a search path.
  void* nvrtc;

// NOLINTBEGIN(bugprone-macro-parentheses): `member` is a declarator.
#define KILN_BIND(member, function) \
  decltype(&(function)) member =    \
      reinterpret_cast<decltype(&(function))>(find_symbol(nvrtc, #function))
  // NOLINTEND(bugprone-macro-parentheses)
  KILN_BIND(version, nvrtcVersion);
  KILN_BIND(error_string, nvrtcGetErrorString);
  KILN_BIND(arch_count, nvrtcGetNumSupportedArchs);
  KILN_BIND(archs, nvrtcGetSupportedArchs);
  KILN_BIND(create, nvrtcCreateProgram);
  KILN_BIND(destroy, nvrtcDestroyProgram);
  KILN_BIND(add_name, nvrtcAddNameExpression);
  KILN_BIND(lowered_name, nvrtcGetLoweredName);
  KILN_BIND(compile, nvrtcCompileProgram);
  KILN_BIND(log_size, nvrtcGetProgramLogSize);
  KILN_BIND(log, nvrtcGetProgramLog);
  KILN_BIND(ptx_size, nvrtcGetPTXSize);
  KILN_BIND(ptx, nvrtcGetPTX);
  KILN_BIND(cubin_size, nvrtcGetCUBINSize);
  KILN_BIND(cubin, nvrtcGetCUBIN);
#undef KILN_BIND

  void check(nvrtcResult result) const {
    if (result != NVRTC_SUCCESS) {
      throw error(result == NVRTC_ERROR_OUT_OF_MEMORY ? Code::kResourceExhausted : Code::kInternal,
                  "NVRTC failed: {}", error_string(result));
    }
  }

  std::string fetch(nvrtcProgram program, decltype(log_size) size_of, decltype(log) get) const {
    size_t size = 0;
    check(size_of(program, &size));
    std::string content(size, '\0');
    check(get(program, content.data()));
    return content;
  }

  std::pair<int, int> release() const {
    std::pair<int, int> numbers;
    check(version(&numbers.first, &numbers.second));
    return numbers;
  }

  void check_arch(const std::string& arch) const {
    int count = 0;
    check(arch_count(&count));
    std::vector<int> supported(static_cast<size_t>(count));
    check(archs(supported.data()));
    const long number = std::strtol(arch.c_str() + arch.find('_') + 1, nullptr, 10);
    if (std::ranges::find(supported, number) == supported.end()) {
      throw bad_argument("arch", "NVRTC {}.{} cannot compile for {}; it knows sm_{}",
                         release().first, release().second, arch, fmt::join(supported, ", sm_"));
    }
  }

  std::vector<std::string> options_for(const CompileJob& job) const {
    std::vector<std::string> options{"--gpu-architecture=" + job.arch,
                                     "--include-path=" + headers.string()};
    if (release() >= std::pair(12, 9)) {
      // Where there is a driver, NVRTC otherwise keeps a cache of its own, and a hit has no log.
      options.emplace_back("--no-cache");
    }
    if (job.arch.starts_with("sm_")) {
      options.emplace_back("--ptxas-options=-v");
    }
    options.insert(options.end(), job.options.begin(), job.options.end());
    if (release() < std::pair(12, 8)) {
      std::erase(options, kFrontEndOnly);
    }
    if (release() < std::pair(12, 4)) {
      std::erase(options, kMinimal);
    }
    return options;
  }
};

Nvrtc::Nvrtc(const Toolkit& toolkit, const std::filesystem::path& scratch)
    : library_(std::make_unique<Library>(
          Library{toolkit.headers, open_library(toolkit.builtins), open_library(toolkit.nvrtc)})) {
  // It came with CUDA 12.8.
  const auto set_heap_size =
      reinterpret_cast<nvrtcResult (*)(size_t)>(dlsym(library_->nvrtc, "nvrtcSetPCHHeapSize"));
  if (!scratch.empty() && set_heap_size != nullptr &&
      set_heap_size(PrecompiledHeaders::kHeapBytes) == NVRTC_SUCCESS) {
    precompiled_ = std::make_unique<PrecompiledHeaders>(scratch, toolkit.headers);
  }
}

Nvrtc::~Nvrtc() = default;

Image Nvrtc::compile(const CompileJob& job) const {
  library_->check_arch(job.arch);
  if (!job.from_user) {
    return image_of(job, run(job));
  }
  const CompileOnce plainly = [this](const CompileJob& given) { return run(given); };
  const CompileOnce once = [&](const CompileJob& given) {
    std::optional<Compilation> made =
        precompiled_ ? precompiled_->compile(given, plainly) : std::nullopt;
    return made ? *std::move(made) : run(given);
  };
  return compile_and_reflect(job, [&](const CompileJob& probed) {
    const bool for_emulator = probed.arch.starts_with("compute_") &&
                              std::ranges::count(probed.options, std::string(kFrontEndOnly)) == 0;
    return for_emulator ? compile_as_for_a_card(probed, once) : once(probed);
  });
}

Compilation Nvrtc::run(const CompileJob& job) const {
  const Library& api = *library_;
  std::vector<const char*> header_names;
  std::vector<const char*> header_texts;
  for (const auto& [name, text] : job.headers) {
    header_names.push_back(name.c_str());
    header_texts.push_back(text.c_str());
  }
  nvrtcProgram program = nullptr;
  api.check(api.create(&program, job.source.c_str(), job.name.c_str(),
                       static_cast<int>(job.headers.size()), header_texts.data(),
                       header_names.data()));
  const std::unique_ptr<nvrtcProgram, decltype(api.destroy)> owner(&program, api.destroy);
  for (const std::string& kernel : job.kernels) {
    api.check(api.add_name(program, kernel.c_str()));
  }

  const std::vector<std::string> options = api.options_for(job);
  const nvrtcResult result =
      api.compile(program, static_cast<int>(options.size()), c_strings(options).data());
  Compilation made{
      .succeeded = result == NVRTC_SUCCESS,
      .log = without_folder(without_terminators(api.fetch(program, api.log_size, api.log)),
                            api.headers)};
  if (!made.succeeded && result != NVRTC_ERROR_OUT_OF_MEMORY && !made.log.empty()) {
    return made;
  }
  api.check(result);

  made.ptx = without_terminators(api.fetch(program, api.ptx_size, api.ptx));
  if (job.arch.starts_with("sm_")) {
    made.cubin = api.fetch(program, api.cubin_size, api.cubin);
  }
  for (const std::string& name : job.kernels) {
    const char* symbol = nullptr;
    if (api.lowered_name(program, name.c_str(), &symbol) == NVRTC_SUCCESS && symbol != nullptr) {
      made.symbols[name] = symbol;
    }
  }
  return made;
}

}  // namespace kiln
