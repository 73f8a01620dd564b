// Keeps the toolkit's larger headers, such as CUB, precompiled. NVRTC can use such a file only in
// the process that made it.
#pragma once

#include <filesystem>
#include <list>
#include <optional>

#include "jit/compile/compile_job.h"

namespace kiln {

// For one thread. A file is NVRTC's memory, and may hold any source that the process has seen. A
// source can #include whatever it can name, so the names are random and no log shows them.
class PrecompiledHeaders {
 public:
  // NVRTC makes no file that is larger than its heap for them. CuTe takes half of this.
  static constexpr size_t kHeapBytes = size_t{512} << 20;

  PrecompiledHeaders(std::filesystem::path folder, std::filesystem::path toolkit)
      : folder_(std::move(folder)), toolkit_(std::move(toolkit)) {}

  // Nothing if they would not pay for this job, or if they failed it.
  std::optional<Compilation> compile(const CompileJob& job, const CompileOnce& compile);

 private:
  Digest key_of(const CompileJob& job) const;
  void drop(std::list<std::pair<Digest, std::filesystem::path>>::iterator file);

  std::filesystem::path folder_;
  std::filesystem::path toolkit_;
  std::list<std::pair<Digest, std::filesystem::path>> files_;  // the latest used first
};

}  // namespace kiln
