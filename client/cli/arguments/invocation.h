// What the user asked for: the command line and the environment, read once.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "kiln/options.h"
#include "kiln/results.h"

namespace kiln::cli {

enum class Command {
  kHelp,
  kVersion,
  kServe,
  kOps,
  kRun,
  kBench,
  kTune,
  kWinnersList,
  kWinnersExport,
  kWinnersImport,
  kWinnersShare,
  kWinnersForget,
  kCompile,
  kExport,
  kCacheStats,
  kCachePrune,
  kCacheClear,
  kInfo,
};

// --expect and its kin, as they were given.
struct ExpectFlags {
  std::vector<std::string> outputs;
  std::string op;
  std::vector<std::string> op_inputs;
  std::vector<std::string> op_attributes;
  std::string op_output;
  std::optional<double> rtol;
  std::optional<double> atol;
};

struct Invocation {
  Command command = Command::kHelp;
  std::string help;
  bool json = false;

  std::string server;  // Empty: start a private one.
  std::string device;
  std::string cache_dir;
  std::optional<client::Seconds> timeout;
  client::ConnectOptions connect;

  std::string target;              // An op's name, a job file, or a file to compile.
  std::vector<std::string> words;  // Each NAME=VALUE; for serve, the server's arguments.
  uint64_t seed = 0;
  std::vector<std::string> extra_outputs;
  bool require_gpu = false;
  std::optional<std::string> output_dir;
  client::BenchOptions bench;
  ExpectFlags expect;
  std::optional<client::Seconds> kernel_time;
  bool unchecked = false;
  bool untuned = false;

  client::TuneOptions tune;
  std::vector<std::string> sizes;  // Each has further NAME=VALUE words, for a sweep of its own.
  std::string report_file;
  std::string csv_file;
  std::string winners_file;  // "-" is a standard stream.
  std::vector<std::string> shared_ids;
  client::ForgetOptions forget;

  client::CompileOptions compile;
  std::vector<std::string> defines;
  std::vector<std::string> include_dirs;
  std::vector<std::string> compiler_options;
  std::vector<std::string> kernels;
  std::string cubin_file;
  std::vector<std::string> archs;

  client::PruneOptions prune;
};

// The variables that stand in for flags.
struct Environment {
  std::string server;
  std::string device;
};

// `arguments` leaves out the program's name. Bad usage throws client::Error.
Invocation parse_invocation(const std::vector<std::string>& arguments,
                            const Environment& environment);

}  // namespace kiln::cli
