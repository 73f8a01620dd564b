#include "jit/worker/worker_confinement.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/file_descriptor.h"
#include "jit/core/process/confinement.h"
#include "jit/worker/worker_options.h"

namespace kiln {
namespace {

namespace fs = std::filesystem;

// How the names in /dev start: of cards, of WSL's, and of Tegra's.
constexpr auto kGpuDevices = std::to_array<std::string_view>(
    {"nvidia", "dxg", "dri", "host1x", "nvgpu", "nvhost", "nvmap", "nvsci"});

// After a boot, the first cuInit has a setuid program load the kernel's modules and make their
// device files. A confined process cannot run that, so one that sees no client's code does.
void have_device_files_made(void* driver) {
  const auto init = reinterpret_cast<int (*)(unsigned)>(dlsym(driver, "cuInit"));
  const auto exists = [](const char* path) { return access(path, F_OK) == 0; };
  if (init == nullptr || exists("/dev/dxg") ||
      (exists("/dev/nvidiactl") && exists("/dev/nvidia-uvm"))) {
    return;
  }
  if (const pid_t child = fork(); child == 0) {
    close_range(STDERR_FILENO + 1, ~0U, 0);  // The server must see the worker's end when it comes.
    _exit(init(0));
  } else if (child > 0) {
    TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
  }
}

// NVIDIA does not document what its driver opens, so this errs towards what holds no secret.
void allow_driver(void* driver, Confinement& allowed) {
  // Of another process, Landlock leaves in /proc only what every account can see.
  allowed.readable.insert(
      allowed.readable.end(),
      {"/proc", "/sys", "/lib", "/lib64", "/usr/lib", "/usr/lib64", "/etc/ld.so.cache",
       "/etc/localtime", "/etc/nvidia", "/usr/share/nvidia", "/dev/random", "/dev/urandom"});
  // It loads more libraries from beside itself when it needs them.
  if (link_map* library = nullptr;
      dlinfo(driver, RTLD_DI_LINKMAP, static_cast<void*>(&library)) == 0) {
    std::error_code ignored;
    allowed.readable.push_back(fs::path(library->l_name).parent_path());
    allowed.readable.push_back(fs::canonical(library->l_name, ignored).parent_path());
  }

  // cuInit fails unless it can name its threads, in /proc/self. CUDA IPC goes through /dev/shm.
  const char* mps = std::getenv("CUDA_MPS_PIPE_DIRECTORY");
  allowed.writable = {"/proc/self",
                      "/dev/shm",
                      "/dev/null",
                      "/dev/zero",
                      "/run/nvidia-persistenced",
                      "/run/nvidia-fabricmanager",
                      mps != nullptr ? mps : "/tmp/nvidia-mps"};
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator("/dev", ignored)) {
    const std::string name = entry.path().filename();
    if (std::ranges::any_of(kGpuDevices, [&](auto start) { return name.starts_with(start); })) {
      allowed.writable.push_back(entry.path());
    }
  }
  allowed.abstract_sockets = true;  // It passes descriptors between processes over these.

  // It would keep PTX that it has compiled in the home folder, and is only ever given cubins.
  setenv("CUDA_CACHE_DISABLE", "1", 1);
}

void allow_counters(const WorkerSetup& setup, Confinement& allowed) {
  if (const fs::path cupti = setup.cupti; !cupti.empty()) {
    allowed.readable.insert(allowed.readable.end(),
                            {cupti, cupti.parent_path() / "libnvperf_host.so",
                             cupti.parent_path() / "libnvperf_target.so"});
    allowed.counters = setup.for_owner;
  }
}

// Through the server's terminal, a worker could read what its owner types, and type commands.
void leave_terminal() {
  if (const FileDescriptor own(open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NONBLOCK)); own) {
    ioctl(own.get(), TIOCNOTTY);
  }
  if (isatty(STDERR_FILENO) != 0) {
    const FileDescriptor output(open("/proc/self/fd/2", O_WRONLY | O_NOCTTY | O_CLOEXEC));
    const FileDescriptor nowhere(open("/dev/null", O_WRONLY | O_CLOEXEC));
    dup2((output ? output : nowhere).get(), STDERR_FILENO);
  }
}

}  // namespace

void confine_worker(const WorkerSetup& setup, const std::vector<fs::path>& secrets) {
  const bool wants_gpu = !is_emulator(setup.device);
  // The C library counts cores and finds its stack in these.
  Confinement allowed{.readable = {"/proc/self", "/sys/devices/system/cpu"}, .withheld = secrets};
  // Loading the driver starts no thread; cuInit does.
  if (void* driver = wants_gpu ? dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL) : nullptr) {
    have_device_files_made(driver);
    allow_driver(driver, allowed);
    allow_counters(setup, allowed);
  }
  leave_terminal();
  // Never closed. The kernel may drop a folder of /proc that nobody holds, and its rule with it.
  open("/proc/self", O_PATH | O_CLOEXEC);
  confine_to(allowed);
}

}  // namespace kiln
