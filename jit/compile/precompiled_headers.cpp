#include "jit/compile/precompiled_headers.h"

#include <fmt/format.h>
#include <sys/random.h>

#include <algorithm>

#include "base/text.h"
#include "jit/source/supplied.h"

namespace kiln {
namespace {

// Each takes 100 to 300 MB.
constexpr size_t kMostFiles = 2;

// Making a file adds a third to a compile that takes a second, and saves later ones most of it.
bool is_slow_to_read(std::string_view includes) {
  return std::ranges::any_of(
      std::array{"<cub/", "<cuda/", "<cooperative_groups", "<curand", "<cute/", "<cutlass/"},
      [&](const char* start) { return includes.find(start) != kNone; });
}

// Only what the main file includes ahead of this pragma can be precompiled, and it may have no
// #line.
CompileJob with_stop(CompileJob job) {
  constexpr const char* kSourceFile = "kiln_source.h";
  std::erase_if(job.options, [](const auto& one) { return one.starts_with(kPreIncludeOption); });
  job.headers[kSourceFile] = fmt::format("#line 1 \"{}\"\n{}", job.name, job.source);
  job.source = fmt::format("#include <{}>\n#pragma nv_hdrstop\n#include <{}>\n#include <{}>\n",
                           kToolkitFile, kSuppliedFile, kSourceFile);
  job.options.emplace_back("--pch-messages=false");
  return job;
}

}  // namespace

// NVRTC does not notice that a header in memory has changed.
Digest PrecompiledHeaders::key_of(const CompileJob& job) const {
  Hasher hasher;
  hasher.add(job.arch).add(job.options.size());
  for (const std::string& option : job.options) {
    hasher.add(option);
  }
  for (const auto& [name, text] : job.headers) {
    std::error_code ignored;
    hasher.add(name).add(name == kToolkitFile || exists(toolkit_ / name, ignored) ? text : "");
  }
  return hasher.finish();
}

void PrecompiledHeaders::drop(std::list<std::pair<Digest, std::filesystem::path>>::iterator file) {
  std::error_code ignored;
  std::filesystem::remove(file->second, ignored);
  files_.erase(file);
}

std::optional<Compilation> PrecompiledHeaders::compile(const CompileJob& job,
                                                       const CompileOnce& compile) {
  const auto includes = job.headers.find(std::string(kToolkitFile));
  if (includes == job.headers.end() || !is_slow_to_read(includes->second) ||
      std::ranges::count(job.options, std::string(kFrontEndOnly)) > 0) {
    return std::nullopt;
  }
  const Digest key = key_of(job);
  const auto found = std::ranges::find(files_, key, [](const auto& file) { return file.first; });
  const bool is_new = found == files_.end();
  if (!is_new) {
    files_.splice(files_.begin(), files_, found);
  } else if (Digest name; getentropy(name.bytes.data(), name.bytes.size()) == 0) {
    files_.emplace_front(key, folder_ / (name.hex() + ".pch"));
  } else {
    return std::nullopt;
  }
  if (files_.size() > kMostFiles) {
    drop(std::prev(files_.end()));
  }

  const std::filesystem::path file = files_.front().second;
  CompileJob stopped = with_stop(job);
  stopped.options.push_back(fmt::format("--{}-pch={}", is_new ? "create" : "use", file.string()));
  Compilation made = compile(stopped);
  // As when the disk is full. A source can say the same, and then loses only speed.
  const bool is_blamed =
      std::ranges::any_of(std::array<std::string, 4>{file.stem().string().substr(0, 8), "PCH",
                                                     "precompiled header", "Catastrophic"},
                          [&](const std::string& word) { return made.log.find(word) != kNone; });
  if (std::error_code ignored; is_blamed || !exists(file, ignored)) {
    drop(files_.begin());
  }
  return is_blamed ? std::nullopt : std::optional(std::move(made));
}

}  // namespace kiln
