#include "jit/compile/confinement.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file_descriptor.h"
#include "jit/core/error.h"

namespace kiln {
namespace {

long landlock_abi() {
  return syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION);
}

// The kernel's struct as of ABI 6; the system's header may be older. An older kernel takes it as
// long as the fields that it does not know are zero.
struct Ruleset {
  uint64_t files = 0;
  uint64_t network = 0;
  uint64_t scopes = 0;
};

// Every right that this ABI can withhold. Each version adds to the low bits of the one before.
Ruleset everything(long abi) {
  const int file_rights = 13 + int{abi >= 2} + int{abi >= 3} + int{abi >= 5};
  return {.files = (uint64_t{1} << file_rights) - 1,
          .network = abi >= 4 ? 3U : 0U,  // TCP bind and connect
          .scopes = abi >= 6 ? 3U : 0U};  // abstract sockets and signals
}

}  // namespace

bool landlock_available() { return landlock_abi() >= 1; }

void confine_to(const std::vector<std::filesystem::path>& readable) {
  const Ruleset withheld = everything(landlock_abi());
  const FileDescriptor ruleset(
      static_cast<int>(syscall(SYS_landlock_create_ruleset, &withheld, sizeof withheld, 0)));
  if (!ruleset) {
    throw system_failure("creating a Landlock ruleset");
  }
  for (const std::filesystem::path& path : readable) {
    const FileDescriptor place(open(path.c_str(), O_PATH | O_CLOEXEC));
    landlock_path_beneath_attr rule{.allowed_access = LANDLOCK_ACCESS_FS_READ_FILE,
                                    .parent_fd = place.get()};
    if (std::filesystem::is_directory(path)) {
      rule.allowed_access |= LANDLOCK_ACCESS_FS_READ_DIR;
    }
    if (syscall(SYS_landlock_add_rule, ruleset.get(), LANDLOCK_RULE_PATH_BENEATH, &rule, 0) != 0) {
      throw system_failure("letting the compiler read " + path.string());
    }
  }
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      syscall(SYS_landlock_restrict_self, ruleset.get(), 0) != 0) {
    throw system_failure("entering the Landlock sandbox");
  }
}

}  // namespace kiln
