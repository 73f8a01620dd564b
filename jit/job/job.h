// A user's kernels, buffers and steps, as data. kiln.v1.Job says what each field means.
#pragma once

#include "jit/core/plan.h"
#include "jit/core/program.h"

namespace kiln {

// Bytes, with the pointers that go into them: a place, by its offset.
struct JobBytes {
  std::string bytes;
  std::map<uint32_t, std::string> pointers;
};

struct JobTexture {
  std::string buffer;
  TextureFormat format;  // but for what the buffer says
};

struct JobTensorMap {
  std::string place;
  std::vector<std::string> box;
  std::string swizzle;
  std::vector<std::string> shape;
  std::vector<std::string> strides;
};

struct JobBuffer {
  std::vector<std::string> shape;
  std::optional<DType> dtype;
  std::optional<Generator> init;
  bool output = false;
  std::string variable;
  uint32_t misalignment = 0;
  std::optional<JobBytes> contents;
};

// The string is an expression or a place.
using JobArgument = std::variant<Untyped, std::string, JobBytes, JobTexture, JobTensorMap>;

struct JobLaunch {
  std::string kernel;
  std::vector<std::string> grid;
  std::vector<std::string> block;
  std::vector<std::string> cluster;
  std::string shared;
  std::vector<JobArgument> arguments;
};

struct JobFill {
  std::string place;
  JobArgument value;
  std::string count;
};

struct JobCopy {
  std::string from;
  std::string to;
  std::string count;
};

struct JobSet {
  std::string variable;
  JobArgument value;
  std::string count;
};

using JobStep = std::variant<JobLaunch, JobFill, JobCopy, JobSet>;

struct Job {
  Specialisation source;  // its constants are the defines
  std::map<std::string, std::string> sizes;
  std::vector<Tunable> tunables;
  std::vector<std::string> restrictions;
  std::map<std::string, JobBuffer> buffers;
  std::vector<JobStep> steps;
  bool unchecked = false;
};

// Which of the specialisations of a job's plan is the user's source.
constexpr uint32_t kJobSource = 0;

}  // namespace kiln
