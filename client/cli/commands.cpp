#include "client/cli/commands.h"

#include <unistd.h>

#include <filesystem>

#include "base/file_descriptor.h"
#include "client/cli/call_arguments.h"
#include "client/cli/progress_line.h"
#include "client/cli/source_files.h"
#include "client/cpp/bad_input.h"
#include "client/cpp/files/output_file.h"
#include "kiln/client.h"
#include "kiln/tensor_file.h"

namespace kiln::cli {
namespace {

namespace fs = std::filesystem;
using namespace client;

// Making a CUDA context takes a third of a second, so a private server skips it when it can.
bool needs_device(const Invocation& invocation) {
  switch (invocation.command) {
    case Command::kRun:
    case Command::kBench:
    case Command::kInfo:
      return true;
    case Command::kCompile:
      return invocation.compile.arch.empty() || invocation.require_gpu;
    default:
      return false;
  }
}

Client open_client(const Invocation& invocation, const std::stop_token& stop) {
  if (invocation.server.empty()) {
    return Client::start_private({.device = needs_device(invocation) ? invocation.device : "cpu",
                                  .cache_dir = invocation.cache_dir,
                                  .stop = stop});
  }
  const bool removes =
      invocation.command == Command::kCachePrune || invocation.command == Command::kCacheClear;
  if (removes && !invocation.cache_dir.empty()) {
    throw bad_input(
        "--cache-dir names one cache, and the server at {} has its own; leave out "
        "--cache-dir, or --server and KILN_SERVER",
        invocation.server);
  }
  return Client::connect(invocation.server);
}

void prepare_output_folder(const std::string& folder) {
  std::error_code failure;
  fs::create_directories(folder, failure);
  if (failure || access(folder.c_str(), W_OK | X_OK) != 0) {
    throw bad_input("-o {}: cannot write to it as a folder: {}", folder,
                    failure ? failure.message() : errno_text());
  }
}

std::string write_output(const fs::path& folder, const std::string& name, const Tensor& tensor) {
  if (name.find('/') != std::string::npos) {
    throw Error(Code::kInternal, fmt::format("the output '{}' has no name fit for a file", name));
  }
  const bool fits_npy = tensor.dtype() != DType::kBFloat16;
  const fs::path path = folder / (name + (fits_npy ? ".npy" : ".safetensors"));
  if (fits_npy) {
    write_npy(path, tensor);
  } else {
    write_safetensors(path, {{name, tensor}});
  }
  return path;
}

std::vector<std::string> write_cubins(const fs::path& first, const CompileResult& result) {
  std::vector<std::string> files;
  for (const CompiledImage& image : result.images) {
    if (image.cubin.empty()) {
      throw bad_input("{} gives PTX but no cubin; choose an --arch such as sm_90", result.arch);
    }
    fs::path path = first;
    if (!files.empty()) {
      path.replace_extension(fmt::format(".{}{}", files.size() + 1, first.extension().string()));
    }
    replace_file(path, {std::as_bytes(std::span(image.cubin))});
    files.push_back(path);
  }
  return files;
}

// No op has a dot or a slash in its name.
bool names_a_file(const Invocation& invocation) {
  std::error_code ignored;
  return invocation.target.find_first_of("./") != std::string::npos ||
         (invocation.words.empty() && fs::is_regular_file(invocation.target, ignored));
}

Source source_to_compile(const Invocation& invocation) {
  if (!invocation.words.empty()) {
    const std::string& word = invocation.words.front();
    throw word.find('=') == std::string::npos
        ? bad_input("compile takes one file, and '{}' is a second", word)
        : bad_input("a file takes no NAME=VALUE; to define a macro, write -D {}", word);
  }
  Source source = gather_source(invocation.target, invocation.include_dirs);
  for (const std::string& define : invocation.defines) {
    const size_t equals = define.find('=');
    source.defines[define.substr(0, equals)] =
        equals == std::string::npos ? "1" : define.substr(equals + 1);
  }
  source.options = invocation.compiler_options;
  source.kernels = invocation.kernels;
  return source;
}

class Commands {
 public:
  Commands(const Invocation& invocation, const std::stop_token& stop)
      : asked_(invocation),
        limits_{.timeout = invocation.timeout, .stop = stop},
        client_(open_client(invocation, stop)) {}

  Answer answer() const {
    switch (asked_.command) {
      case Command::kOps:
        return asked_.target.empty() ? Answer(client_.list_ops(limits_))
                                     : Answer(client_.describe_op(asked_.target, limits_));
      case Command::kRun:
        return run();
      case Command::kBench:
        return bench();
      case Command::kCompile:
        return compile();
      case Command::kCacheStats:
        return CacheAnswer{asked_.server, client_.cache_stats(limits_)};
      case Command::kCachePrune:
        return client_.prune_cache(asked_.prune, limits_);
      case Command::kCacheClear:
        return client_.clear_cache(limits_);
      case Command::kInfo:
        return InfoAnswer{asked_.server, client_.server_info(limits_)};
      case Command::kHelp:
      case Command::kVersion:
      case Command::kServe:
        break;
    }
    throw Error(Code::kInternal, "this command needs no server");
  }

 private:
  Call call() const {
    Call call = build_call(client_.describe_op(asked_.target, limits_), asked_.words, asked_.seed);
    for (const std::string& name : asked_.extra_outputs) {
      call.extra_output(name);
    }
    // A private server has only the device that it was started with.
    call.device(asked_.server.empty() ? "" : asked_.device).require_gpu(asked_.require_gpu);
    return call;
  }

  // The progress line lasts as long as the options do.
  CallOptions with_progress() const {
    CallOptions limits = limits_;
    if (isatty(STDERR_FILENO) == 1) {
      limits.progress = [line = std::make_shared<ProgressLine>(STDERR_FILENO)](
                            const Progress& progress) { line->show(progress); };
    }
    return limits;
  }

  BenchAnswer bench() const {
    return {asked_.target, client_.bench(call(), asked_.bench, with_progress()),
            asked_.bench.warm_l2};
  }

  RunAnswer run() const {
    const Call request = call();
    if (asked_.output_dir) {
      prepare_output_folder(*asked_.output_dir);
    }
    RunAnswer answer = {asked_.target, client_.run(request, with_progress())};
    if (asked_.output_dir) {
      for (const auto& [name, tensor] : answer.result.outputs) {
        answer.files[name] = write_output(*asked_.output_dir, name, tensor);
      }
    }
    return answer;
  }

  CompileResult compile_op() const {
    const Call request = call();
    if (!asked_.defines.empty() || !asked_.include_dirs.empty() || !asked_.kernels.empty() ||
        !asked_.compiler_options.empty()) {
      throw bad_input("-D, -I, --kernel and --option are for files; an op takes NAME=VALUE");
    }
    return client_.compile(request, asked_.compile, limits_);
  }

  CompileAnswer compile() const {
    CompileAnswer answer = {
        names_a_file(asked_) ? client_.compile(source_to_compile(asked_), asked_.compile, limits_)
                             : compile_op()};
    if (!answer.result.ok) {
      const std::string& log = answer.result.error_log;
      throw Error(Code::kInvalidArgument,
                  fmt::format("{} does not compile:\n{}", asked_.target,
                              log.substr(0, log.find_last_not_of(" \n") + 1)),
                  {.reason = Reason::kCompileFailed, .subject = asked_.target});
    }
    if (asked_.compile.want_cubin) {
      answer.cubin_files = write_cubins(asked_.cubin_file, answer.result);
    }
    return answer;
  }

  const Invocation& asked_;
  CallOptions limits_;
  Client client_;
};

}  // namespace

void carry_out(const Invocation& invocation, const std::stop_token& stop,
               const std::function<void(const Answer&)>& deliver) {
  const Commands commands(invocation, stop);
  deliver(commands.answer());
}

}  // namespace kiln::cli
