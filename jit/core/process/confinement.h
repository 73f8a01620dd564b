// Confines a child process that handles clients' code. NVRTC opens any path that an #include names
// and quotes it in its log, and a kernel may take over the worker that runs it.
#pragma once

#include <filesystem>
#include <vector>

namespace kiln {

// A path is a file, or a folder and all below it. One that does not exist is passed over.
struct Confinement {
  std::vector<std::filesystem::path> readable;
  std::vector<std::filesystem::path> writable;  // also devices to control, and sockets to reach
  // Out of reach even inside the above, as is whatever is made later in the folders around them.
  // These must be canonical.
  std::vector<std::filesystem::path> withheld;
  bool abstract_sockets = false;
  // With one, it may do anything in this folder, and run any program that it can read.
  std::filesystem::path scratch;
  bool counters = false;  // it keeps CAP_PERFMON, if it has that
};

// Whether this kernel has Landlock, and lets this process use it.
bool landlock_available();

// From here on the calling thread, and threads it starts, may open only what is `allowed`. They
// cannot run a program, nor look into another process. As far as the kernel can withhold them, they
// have no network, sockets or signals either. Throws if Landlock cannot be entered.
void confine_to(const Confinement& allowed);

// For a process that runs others' programs. It and its children can make no socket but a Unix one,
// which Landlock cannot see to for UDP, and cannot leave their process group, which can thus be
// killed whole.
void forbid_network_and_new_groups();

}  // namespace kiln
