#include "jit/core/whole_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file_descriptor.h"

namespace kiln {

std::optional<std::string> read_whole_file(const std::filesystem::path& path) {
  // O_NONBLOCK keeps a FIFO from hanging the open.
  const FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) {
    return std::nullopt;
  }
  std::string content(static_cast<size_t>(status.st_size), '\0');
  if (!read_all(file.get(), std::as_writable_bytes(std::span(content)))) {
    return std::nullopt;
  }
  return content;
}

}  // namespace kiln
