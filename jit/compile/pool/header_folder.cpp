#include "jit/compile/pool/header_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

namespace kiln {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = "kiln-headers-";

FileDescriptor locked(const fs::path& path) {
  FileDescriptor folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  struct stat facts{};
  const bool is_ours = folder && fstat(folder.get(), &facts) == 0 && facts.st_uid == geteuid() &&
                       flock(folder.get(), LOCK_EX | LOCK_NB) == 0;
  return is_ours ? std::move(folder) : FileDescriptor();
}

}  // namespace

HeaderFolder::HeaderFolder() {
  std::error_code failure;
  std::string name = fs::canonical(fs::temp_directory_path(failure), failure) / kPrefix;
  name += "XXXXXX";
  // A GPU's worker may read and write all of /dev/shm.
  if (!failure && !name.starts_with("/dev/shm/") && mkdtemp(name.data()) != nullptr) {
    path_ = name;
    lock_ = locked(path_);
  }
}

HeaderFolder::~HeaderFolder() {
  if (path_.empty()) {
    return;
  }
  std::error_code ignored;
  fs::remove_all(path_, ignored);
  for (fs::directory_iterator other(path_.parent_path(), ignored), end; other != end;
       other.increment(ignored)) {
    // An empty one may be about to be locked.
    if (other->path().filename().string().starts_with(kPrefix) && !fs::is_empty(*other, ignored) &&
        locked(*other)) {
      fs::remove_all(*other, ignored);
    }
  }
}

}  // namespace kiln
