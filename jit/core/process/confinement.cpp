#include "jit/core/process/confinement.h"

#include <fcntl.h>
#include <linux/audit.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/file_descriptor.h"
#include "jit/core/error.h"

namespace kiln {
namespace {

// The system's header may be older than these.
constexpr uint64_t kTruncateRight = 1U << 14;
constexpr uint64_t kDeviceControlRight = 1U << 15;
constexpr uint64_t kUnixSocketRight = 1U << 16;
constexpr uint64_t kAbstractSocketScope = 1;
constexpr uint64_t kSignalScope = 2;

constexpr uint64_t kReadRights = LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR;
constexpr uint64_t kFileRights = LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_WRITE_FILE |
                                 kTruncateRight | kDeviceControlRight | kUnixSocketRight;
constexpr uint64_t kWriteRights = kReadRights | kFileRights | LANDLOCK_ACCESS_FS_MAKE_REG |
                                  LANDLOCK_ACCESS_FS_MAKE_FIFO | LANDLOCK_ACCESS_FS_MAKE_SOCK |
                                  LANDLOCK_ACCESS_FS_REMOVE_FILE;

long landlock_abi() {
  return syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION);
}

// The kernel's struct as of ABI 6. An older kernel takes it as long as the fields that it does not
// know are zero.
struct LandlockRights {
  uint64_t files = 0;
  uint64_t network = 0;
  uint64_t scopes = 0;
};

// The rights that this ABI can withhold. Each version adds to the low bits of the one before.
LandlockRights rights_of_abi(long abi) {
  const int file_rights = 13 + int{abi >= 2} + int{abi >= 3} + int{abi >= 5} + int{abi >= 9};
  return {.files = (uint64_t{1} << file_rights) - 1,
          .network = abi >= 4 ? 3U : 0U,  // TCP bind and connect
          .scopes = abi >= 6 ? kAbstractSocketScope | kSignalScope : 0};
}

bool is_at_or_below(const std::filesystem::path& path, const std::filesystem::path& top) {
  return std::mismatch(top.begin(), top.end(), path.begin(), path.end()).first == top.end();
}

class Ruleset {
 public:
  explicit Ruleset(const Confinement& allowed)
      : withheld_(allowed.withheld), handled_(rights_of_abi(landlock_abi())) {
    handled_.scopes &= allowed.abstract_sockets ? ~kAbstractSocketScope : ~uint64_t{0};
    ruleset_ = FileDescriptor(
        static_cast<int>(syscall(SYS_landlock_create_ruleset, &handled_, sizeof handled_, 0)));
    if (!ruleset_) {
      throw system_failure("creating a Landlock ruleset");
    }
  }

  // Landlock can only allow. So a folder that holds a secret is allowed entry by entry.
  void allow(const std::filesystem::path& given, uint64_t rights) const {
    std::error_code failure;
    const std::filesystem::path path = std::filesystem::canonical(given, failure);
    // A rule binds to a file and not to its name, so another link to a secret would give it away.
    if (failure || std::ranges::any_of(withheld_, [&](const auto& secret) {
          return is_at_or_below(path, secret) || std::filesystem::equivalent(path, secret, failure);
        })) {
      return;
    }
    if (std::ranges::none_of(withheld_,
                             [&](const auto& secret) { return is_at_or_below(secret, path); })) {
      return add_rule(path, rights);
    }
    for (const auto& entry : std::filesystem::directory_iterator(path, failure)) {
      if (!entry.is_symlink(failure)) {
        allow(entry.path(), rights);
      }
    }
  }

  void enter() const {
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        syscall(SYS_landlock_restrict_self, ruleset_.get(), 0) != 0) {
      throw system_failure("entering the Landlock sandbox");
    }
  }

 private:
  void add_rule(const std::filesystem::path& path, uint64_t rights) const {
    const FileDescriptor place(open(path.c_str(), O_PATH | O_CLOEXEC));
    std::error_code ignored;
    const bool folder = std::filesystem::is_directory(path, ignored);
    const landlock_path_beneath_attr rule{
        .allowed_access = rights & handled_.files & (folder ? rights : kFileRights),
        .parent_fd = place.get()};
    if (place &&
        syscall(SYS_landlock_add_rule, ruleset_.get(), LANDLOCK_RULE_PATH_BENEATH, &rule, 0) != 0) {
      throw system_failure("letting a confined process use " + path.string());
    }
  }

  std::vector<std::filesystem::path> withheld_;
  LandlockRights handled_;
  FileDescriptor ruleset_;
};

// Root has ways around Landlock, such as loading a module. It keeps only its way past files'
// permissions, without which it might not read a toolkit that is in someone's home.
void drop_capabilities(bool but_for_counters) {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> held{};
  syscall(SYS_capget, &header, held.data());
  const uint32_t kept = held[0].effective & CAP_TO_MASK(CAP_DAC_OVERRIDE);
  static_assert(CAP_TO_INDEX(CAP_PERFMON) == 1);
  const uint32_t more = but_for_counters ? held[1].effective & CAP_TO_MASK(CAP_PERFMON) : 0;
  held = {{{.effective = kept, .permitted = kept}, {.effective = more, .permitted = more}}};
  if (syscall(SYS_capset, &header, held.data()) != 0) {
    throw system_failure("giving up capabilities");
  }
}

}  // namespace

bool landlock_available() { return landlock_abi() >= 1; }

void confine_to(const Confinement& allowed) {
  const Ruleset ruleset(allowed);
  for (const std::filesystem::path& path : allowed.readable) {
    ruleset.allow(path, kReadRights | (allowed.scratch.empty() ? 0 : LANDLOCK_ACCESS_FS_EXECUTE));
  }
  ruleset.allow(allowed.scratch, ~uint64_t{0});
  for (const std::filesystem::path& path : allowed.writable) {
    ruleset.allow(path, kWriteRights);
  }
  ruleset.enter();
  drop_capabilities(allowed.counters);
}

void forbid_network_and_new_groups() {
#ifdef __x86_64__
  constexpr uint32_t kArchitecture = AUDIT_ARCH_X86_64;
#else
  constexpr uint32_t kArchitecture = AUDIT_ARCH_AARCH64;
#endif
  constexpr uint32_t kFirstX32Call = 1U << 30;
  constexpr uint32_t kRefuse = SECCOMP_RET_ERRNO | EACCES;
  constexpr uint32_t kPretend = SECCOMP_RET_ERRNO;
  std::vector<sock_filter> filter;
  const auto load = [&](uint32_t offset) {
    filter.push_back({BPF_LD | BPF_W | BPF_ABS, 0, 0, offset});
  };
  const auto answer_if = [&](uint16_t test, bool holds, uint32_t value, uint32_t answer) {
    filter.push_back(
        {static_cast<uint16_t>(BPF_JMP | test), uint8_t{!holds}, uint8_t{holds}, value});
    filter.push_back({BPF_RET, 0, 0, answer});
  };
  load(offsetof(seccomp_data, arch));
  answer_if(BPF_JEQ, false, kArchitecture, kRefuse);
  load(offsetof(seccomp_data, nr));
  answer_if(BPF_JGE, true, kFirstX32Call, kRefuse);
  answer_if(BPF_JEQ, true, SYS_io_uring_setup, kRefuse);  // A ring makes sockets unseen.
  answer_if(BPF_JEQ, true, SYS_setsid, kPretend);
  answer_if(BPF_JEQ, true, SYS_setpgid, kPretend);
  answer_if(BPF_JEQ, false, SYS_socket, SECCOMP_RET_ALLOW);
  load(offsetof(seccomp_data, args));
  answer_if(BPF_JEQ, true, AF_UNIX, SECCOMP_RET_ALLOW);
  filter.push_back({BPF_RET, 0, 0, kRefuse});
  const sock_fprog program{static_cast<uint16_t>(filter.size()), filter.data()};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0) {
    throw system_failure("forbidding the network");
  }
}

}  // namespace kiln
