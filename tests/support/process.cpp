#include "tests/support/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <utility>

namespace kiln {

std::string program_path(const std::string& name) {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path() / "bin" / name;
}

KilnProcess::KilnProcess(const ScratchFolder& folder, const Words& arguments,
                         const Words& variables) {
  Words words = {"env", "-C", folder.path(),
                 "KILN_SERVER=", "KILN_CACHE_DIR=" + folder.path("cache")};
  words.insert(words.end(), variables.begin(), variables.end());
  words.push_back(program_path("kiln"));
  words.insert(words.end(), arguments.begin(), arguments.end());
  std::vector<char*> argv(words.size() + 1);
  std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  for (const auto& [fd, name] : {std::pair(STDOUT_FILENO, "out"), {STDERR_FILENO, "err"}}) {
    posix_spawn_file_actions_addopen(&files, fd, streams_.write(name, "").c_str(), O_WRONLY, 0);
  }
  const int failure = posix_spawnp(&pid_, argv[0], &files, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&files);
  if (failure != 0) {
    throw std::system_error(failure, std::generic_category(), "cannot run kiln");
  }
}

KilnProcess::~KilnProcess() {
  if (pid_ != 0) {
    signal(SIGTERM);
    waitpid(pid_, nullptr, 0);
  }
}

void KilnProcess::signal(int number) const {
  if (pid_ != 0) {
    kill(pid_, number);
  }
}

Outcome KilnProcess::wait() {
  int status = 0;
  waitpid(std::exchange(pid_, 0), &status, 0);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status), out_so_far(), err_so_far()};
}

}  // namespace kiln
