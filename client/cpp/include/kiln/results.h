// What running, timing and compiling return. kiln.proto comments on each field.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "kiln/call.h"
#include "kiln/resident.h"
#include "kiln/server_info.h"
#include "kiln/tensor.h"

namespace kiln::client {

// Where a compiled image came from, numbered as in kiln.proto.
enum class CacheSource { kCompiled = 1, kMemory = 2, kDisk = 3, kShared = 4 };

// "compiled", "memory", "disk" or "shared".
std::string_view cache_source_name(CacheSource source);

struct RunReport {
  Device device;
  CacheSource cache = CacheSource::kCompiled;
  double compile_ms = 0;
  double kernel_us = 0;  // From the emulator, it is not a GPU's time.
  std::vector<std::string> warnings;
  std::map<std::string, int64_t> config;
  std::string request_id;
};

struct RunResult {
  std::map<std::string, Tensor> outputs;
  RunReport report;

  // The main output, or the one named. Throws if there is no such output.
  Tensor output(const std::string& name = "output") const;
};

struct ResidentResult {
  std::map<std::string, Resident> outputs;
  RunReport report;

  // As in RunResult.
  Resident output(const std::string& name = "output") const;
};

struct PlanResult {
  std::map<std::string, Placeholder> outputs;

  // As in RunResult.
  Placeholder output(const std::string& name = "output") const;
};

struct BenchResult {
  RunReport report;
  std::vector<double> samples_us;
  double median_us = 0;
  double min_us = 0;
  double spread_us = 0;      // The interquartile range.
  uint64_t bytes_moved = 0;  // Each input read once and each output written once.
};

struct KernelResources {
  std::string name;
  std::string lowered_name;
  uint32_t registers = 0;
  uint32_t shared_bytes = 0;
  uint32_t stack_bytes = 0;
  uint32_t spill_bytes = 0;
};

struct CompiledImage {
  std::string name;
  std::string key;
  CacheSource cache = CacheSource::kCompiled;
  double compile_ms = 0;
  std::string log;
  std::vector<KernelResources> kernels;
  std::string source;  // These three are empty unless asked for.
  std::string ptx;
  std::string cubin;
};

// Source that does not compile is a result with `ok` false, not an Error.
struct CompileResult {
  bool ok = false;
  std::string error_log;
  std::string arch;
  std::vector<CompiledImage> images;
};

}  // namespace kiln::client
