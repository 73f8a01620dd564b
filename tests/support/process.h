// Runs the kiln program as a user would.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "tests/support/scratch_folder.h"

namespace kiln {

using Words = std::vector<std::string>;

// A program in ../bin from this test.
std::string program_path(const std::string& name);

struct Outcome {
  int status = 0;  // The exit status, or minus the signal that ended it.
  std::string out;
  std::string err;
};

class KilnProcess {
 public:
  // It works in `folder`, keeps its cache there, and sees none of the user's KILN_SERVER.
  // Each of `variables` is NAME=VALUE.
  KilnProcess(const ScratchFolder& folder, const Words& arguments, const Words& variables = {});
  KilnProcess(const KilnProcess&) = delete;
  KilnProcess& operator=(const KilnProcess&) = delete;
  ~KilnProcess();

  void signal(int number) const;
  std::string out_so_far() const { return file_content(streams_.path("out")); }
  std::string err_so_far() const { return file_content(streams_.path("err")); }
  pid_t pid() const { return pid_; }
  Outcome wait();

 private:
  ScratchFolder streams_;
  pid_t pid_ = 0;
};

}  // namespace kiln
