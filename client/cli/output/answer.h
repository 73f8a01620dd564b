// What each command found out, ready to be shown as text or as JSON.
#pragma once

#include <map>
#include <string>
#include <variant>
#include <vector>

#include "kiln/error.h"
#include "kiln/messages.h"
#include "kiln/results.h"

namespace kiln::cli {

struct VersionAnswer {
  std::string version;
};

// What was run.
struct Target {
  std::string name;  // Of the op, or of the job file.
  bool is_job = false;
};

struct RunAnswer {
  Target target;
  client::RunResult result;
  std::map<std::string, std::string> files;  // Where each output was written.
};

struct BenchAnswer {
  Target target;
  client::BenchResult result;
  bool warm_l2 = false;

  double gigabytes_per_second() const {
    return result.median_us > 0 ? static_cast<double>(result.bytes_moved) / result.median_us / 1e3
                                : 0;
  }
};

struct TuneAnswer {
  Target target;
  client::TuneResult result;
  bool warm_l2 = false;
  std::string report_file;  // These two are empty unless they were written.
  std::string csv_file;
};

struct SweepsAnswer {
  std::vector<std::string> sizes;  // As each --at gave them.
  std::vector<TuneAnswer> sweeps;
};

struct CallExportAnswer {
  std::string folder;
  client::ExportResult result;
};

struct WinnersAnswer {
  std::string program;  // Empty for all.
  std::vector<client::Winner> winners;
};

struct ShareAnswer {
  std::vector<client::Winner> winners;  // The shared copies.
};

struct ExportAnswer {
  client::WinnerExport exported;
  std::string file;  // Empty if the document is to be printed.
};

struct CompileAnswer {
  client::CompileResult result;
  std::vector<std::string> cubin_files;  // One for each image, if asked for.
};

// In these two, `server` is empty for a private one, whose history says nothing.
struct CacheAnswer {
  std::string server;
  client::CacheStats stats;
};

struct InfoAnswer {
  std::string server;
  client::ServerInfo info;
};

using Answer =
    std::variant<VersionAnswer, std::vector<client::OpDescription>, client::OpDescription,
                 RunAnswer, BenchAnswer, CompileAnswer, CacheAnswer, client::CacheRemoval,
                 InfoAnswer, TuneAnswer, SweepsAnswer, CallExportAnswer, WinnersAnswer, ShareAnswer,
                 ExportAnswer, client::WinnerImport, client::TuningRemoval>;

// What goes to each stream.
struct Printout {
  std::string out;
  std::string err;
};

Printout as_text(const Answer& answer);
Printout as_text(const client::Error& error);

// Each is one object on one line.
std::string as_json(const Answer& answer);
std::string as_json(const client::Error& error);

}  // namespace kiln::cli
