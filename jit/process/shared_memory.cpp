#include "jit/process/shared_memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "jit/core/error.h"

namespace kiln {
namespace {

FileDescriptor sealed_memfd(uint64_t bytes) {
  FileDescriptor file(memfd_create("kiln", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file || ftruncate(file.get(), static_cast<off_t>(bytes)) != 0 ||
      fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    throw system_failure("making shared memory");
  }
  return file;
}

}  // namespace

SharedMemory::SharedMemory(uint64_t bytes) : SharedMemory(sealed_memfd(bytes)) {}

SharedMemory::SharedMemory(FileDescriptor file) : file_(std::move(file)) {
  const int seals = fcntl(file_.get(), F_GET_SEALS);
  struct stat status{};
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || fstat(file_.get(), &status) != 0 ||
      status.st_size == 0) {
    throw bad_argument("", "shared memory must be a memfd, not empty, sealed with F_SEAL_SHRINK");
  }
  const auto size = static_cast<size_t>(status.st_size);
  void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), 0);
  if (start == MAP_FAILED) {
    throw system_failure("mapping shared memory");
  }
  bytes_ = {static_cast<std::byte*>(start), size};
}

SharedMemory::~SharedMemory() { munmap(bytes_.data(), bytes_.size()); }

}  // namespace kiln
