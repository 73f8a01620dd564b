#include "client/cli/commands.h"

#include <unistd.h>

#include <filesystem>
#include <ranges>

#include "base/file_descriptor.h"
#include "client/cli/arguments/target.h"
#include "client/cli/output/progress_line.h"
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
    case Command::kTune:
    case Command::kInfo:
      return true;
    case Command::kExport:
      return invocation.archs.empty() || invocation.require_gpu || !invocation.untuned;
    case Command::kCompile:
      // A call's winner is that of the device that it would run on.
      return invocation.compile.arch.empty() || invocation.require_gpu ||
             (target_kind(invocation) != TargetKind::kSource && !invocation.untuned);
    default:
      return false;
  }
}

Client open_client(const Invocation& invocation, const std::stop_token& stop) {
  const ConnectOptions& connect = invocation.connect;
  if (invocation.server.empty()) {
    if (connect.allow_insecure_token ||
        !(connect.token + connect.token_file + connect.tls_ca + connect.tls_cert + connect.tls_key +
          connect.tls_server_name)
             .empty()) {
      throw bad_input(
          "the token and TLS flags are for a running server; give --server, or set KILN_SERVER");
    }
    return Client::start_private({.device = needs_device(invocation) ? invocation.device : "cpu",
                                  .cache_dir = invocation.cache_dir,
                                  .stop = stop,
                                  .retries = connect.retries});
  }
  const Command command = invocation.command;
  const bool changes_cache = command == Command::kCachePrune || command == Command::kCacheClear ||
                             command == Command::kWinnersImport ||
                             command == Command::kWinnersShare ||
                             command == Command::kWinnersForget;
  if (changes_cache && !invocation.cache_dir.empty()) {
    throw bad_input(
        "--cache-dir names one cache, and the server at {} has its own; leave out "
        "--cache-dir, or --server and KILN_SERVER",
        invocation.server);
  }
  return Client::connect(invocation.server, connect);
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
    const fs::path path = numbered_file(first, files.size());
    replace_file(path, {std::as_bytes(std::span(image.cubin))});
    files.push_back(path);
  }
  return files;
}

// The message holds the compiler's whole log, where a server's has only the start.
Error not_compiled(const std::string& target, ErrorDetail detail) {
  const std::string& log = detail.compile_log;
  const std::string message = fmt::format("{} does not compile:\n{}", target,
                                          log.substr(0, log.find_last_not_of(" \n") + 1));
  detail.subject = target;
  return {Code::kInvalidArgument, message, std::move(detail)};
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
      case Command::kTune:
        return sweeps();
      case Command::kExport:
        return CallExportAnswer{
            asked_.output_dir.value(),
            client_.export_call(call(), asked_.output_dir.value(), asked_.archs, limits_)};
      case Command::kWinnersList:
        return list_winners(client_, asked_, limits_);
      case Command::kWinnersExport:
        return export_winners(client_, asked_, limits_);
      case Command::kWinnersImport:
        return import_winners(client_, asked_, limits_);
      case Command::kWinnersShare:
        return ShareAnswer{client_.share_winners(asked_.shared_ids, limits_)};
      case Command::kWinnersForget:
        return client_.forget_tuning(asked_.forget, limits_);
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
  Call call() const { return call(asked_); }
  Call call(const Invocation& asked) const {
    return target_call(asked, [this](const auto& op) { return client_.describe_op(op, limits_); });
  }

  Answer sweeps() const {
    const std::vector<Invocation> each = at_each_size(asked_);
    std::vector<Call> calls;
    for (const Invocation& one : each) {
      calls.push_back(call(one));
      check_files(one);
    }
    // The last size is refused before the first is tuned.
    for (const Call& later : calls | std::views::drop(1)) {
      client_.plan(later, limits_);
    }
    std::vector<TuneAnswer> answers;
    answers.reserve(each.size());
    for (const Invocation& one : each) {
      answers.push_back({target(), tune(client_, calls[answers.size()], one, with_progress()),
                         one.tune.warm_l2, one.report_file, one.csv_file});
    }
    return asked_.sizes.empty() ? Answer(answers.front()) : SweepsAnswer{asked_.sizes, answers};
  }

  Target target() const { return {asked_.target, target_kind(asked_) == TargetKind::kJob}; }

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
    return {target(), client_.bench(call(), asked_.bench, with_progress()), asked_.bench.warm_l2};
  }

  RunAnswer run() const {
    const Call request = call();
    if (asked_.output_dir) {
      prepare_output_folder(*asked_.output_dir);
    }
    RunAnswer answer = {target(), client_.run(request, with_progress())};
    if (asked_.output_dir) {
      for (const auto& [name, tensor] : answer.result.outputs) {
        answer.files[name] = write_output(*asked_.output_dir, name, tensor);
      }
    }
    return answer;
  }

  CompileAnswer compile() const {
    CompileAnswer answer = {target_kind(asked_) == TargetKind::kSource
                                ? client_.compile(target_source(asked_), asked_.compile, limits_)
                                : client_.compile(call(), asked_.compile, limits_)};
    if (!answer.result.ok) {
      // As a job that does not compile fails a run.
      throw Error(Code::kInvalidArgument, "it does not compile",
                  {.reason = Reason::kCompileFailed,
                   .diagnostics = answer.result.diagnostics,
                   .compile_log = answer.result.error_log});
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
  try {
    deliver(commands.answer());
  } catch (const Error& error) {
    if (!error.detail().compile_log.empty()) {
      throw not_compiled(invocation.target, error.detail());
    }
    throw;
  }
}

}  // namespace kiln::cli
