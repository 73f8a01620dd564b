#include <unistd.h>

#include <filesystem>
#include <iterator>
#include <sstream>

#include "client/cli/commands.h"
#include "client/cli/output/sweep_display.h"
#include "client/cli/quantity.h"
#include "client/cpp/bad_input.h"
#include "client/cpp/files/input_file.h"
#include "client/cpp/files/output_file.h"

namespace kiln::cli {
namespace {

namespace fs = std::filesystem;
using namespace client;

constexpr std::string_view kStandardStream = "-";

void save(const std::string& file, const std::string& text) {
  if (!file.empty()) {
    replace_file(file, {std::as_bytes(std::span(text))});
  }
}

// A job's winners go by the name of its source.
std::string program_of(const Invocation& asked) {
  const bool is_job_file =
      asked.target.ends_with(".toml") && access(asked.target.c_str(), F_OK) == 0;
  if (!is_job_file) {
    return asked.target;
  }
  const std::string name = Job::from_file(asked.target).source.name;
  return name.empty() ? "kernel.cu" : name;
}

}  // namespace

std::string numbered_file(const std::string& first, size_t index) {
  fs::path path = first;
  if (index > 0 && !first.empty()) {
    path.replace_extension(fmt::format(".{}{}", index + 1, path.extension().string()));
  }
  return path;
}

std::vector<Invocation> at_each_size(const Invocation& asked) {
  std::vector<Invocation> each(std::max<size_t>(1, asked.sizes.size()), asked);
  for (size_t i = 0; i < asked.sizes.size(); ++i) {
    std::istringstream words(asked.sizes[i]);
    std::copy(std::istream_iterator<std::string>(words), {}, std::back_inserter(each[i].words));
    each[i].report_file = numbered_file(asked.report_file, i);
    each[i].csv_file = numbered_file(asked.csv_file, i);
    if (auto& budget = each[i].tune.budget) {
      *budget /= static_cast<double>(each.size());
    }
  }
  return each;
}

void check_files(const Invocation& asked) {
  const auto resolved = [](const std::string& file) {
    std::error_code ignored;
    return fs::weakly_canonical(fs::absolute(file), ignored);
  };
  std::map<fs::path, std::string> taken = {{resolved(asked.target), "the target"}};
  for (const auto& [flag, file] :
       {std::pair("--report", asked.report_file), std::pair("--csv", asked.csv_file)}) {
    if (file.empty()) {
      continue;
    }
    try {
      check_replaceable(file);
    } catch (const Error& error) {
      throw about(flag, error);
    }
    if (const auto [owner, is_free] = taken.emplace(resolved(file), flag); !is_free) {
      throw bad_input("{} and {} both name {}; give it a file of its own", flag, owner->second,
                      file);
    }
  }
}

TuneResult tune(const Client& server, const Call& call, const Invocation& asked,
                const CallOptions& limits) {
  TuneOptions options = asked.tune;
  options.want_html = !asked.report_file.empty();
  options.want_csv = !asked.csv_file.empty();
  std::optional<SweepDisplay> display;
  if (!asked.json || isatty(STDERR_FILENO) == 1) {
    display.emplace(STDERR_FILENO);
  }
  uint64_t done = 0;
  const auto on_progress = [&](const TuneProgress& progress) {
    done = progress.done;
    if (display) {
      display->show(progress);
    }
  };
  TuneResult result;
  try {
    result = server.tune(call, options, on_progress, limits);
  } catch (const Error& error) {
    const Code code = error.code();
    const bool cut_short =
        done > 0 && (code == Code::kDeadlineExceeded || code == Code::kUnavailable);
    if (code != Code::kCancelled && !cut_short) {
      throw;
    }
    throw Error(code,
                fmt::format("{}, after {}; the same command{} resumes from there", error.what(),
                            counted(done, "trial"), options.fresh ? " without --fresh" : ""),
                error.detail());
  }
  save(asked.report_file, result.html);
  save(asked.csv_file, result.csv);
  return result;
}

WinnersAnswer list_winners(const Client& server, const Invocation& asked,
                           const CallOptions& limits) {
  return {asked.target, server.list_winners(program_of(asked), limits)};
}

ExportAnswer export_winners(const Client& server, const Invocation& asked,
                            const CallOptions& limits) {
  ExportAnswer answer = {server.export_winners(program_of(asked), limits),
                         asked.winners_file == kStandardStream ? "" : asked.winners_file};
  save(answer.file, answer.exported.document);
  return answer;
}

WinnerImport import_winners(const Client& server, const Invocation& asked,
                            const CallOptions& limits) {
  const bool piped = asked.winners_file == kStandardStream;
  try {
    const InputFile file(piped ? "/dev/stdin" : asked.winners_file);
    return server.import_winners(file.head(file.size()), limits);
  } catch (const Error& error) {
    if (error.code() == Code::kInvalidArgument || error.code() == Code::kNotFound) {
      throw about(piped ? "standard input" : asked.winners_file, error);
    }
    throw;
  }
}

}  // namespace kiln::cli
