#include "client/cpp/files/input_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "client/cpp/bad_input.h"

namespace kiln::client {
namespace {

constexpr size_t kPage = 4096;
// Below this, how memory is got makes no difference.
constexpr size_t kLarge = 4 << 20;

Error unreadable() {
  if (errno == ENOENT) {
    return {Code::kNotFound, "no such file", {.reason = Reason::kBadArgument}};
  }
  return bad_input("cannot be read: {}", errno == 0 ? "it shrank meanwhile" : errno_text());
}

FileDescriptor drain(const FileDescriptor& pipe) {
  FileDescriptor memory(memfd_create("kiln-input", MFD_CLOEXEC));
  const Buffer chunk(1 << 16);
  while (memory) {
    const ssize_t count = ::read(pipe.get(), chunk.bytes.data(), chunk.bytes.size());
    if (count == 0) {
      return memory;
    }
    if (count < 0 ? errno != EINTR : !write_all(memory.get(), chunk.bytes.first(count))) {
      break;
    }
  }
  throw unreadable();
}

}  // namespace

Buffer::Buffer(size_t size) : owner(new(std::nothrow) std::byte[size]), bytes(owner.get(), size) {
  if (!owner) {
    throw Error(Code::kResourceExhausted,
                fmt::format("there is not enough memory to hold {} bytes", size));
  }
  // Filling fresh memory is mostly page faults unless the pages are huge.
  if (size >= kLarge) {
    const size_t skipped = -reinterpret_cast<uintptr_t>(bytes.data()) % kPage;
    madvise(&bytes[skipped], (size - skipped) / kPage * kPage, MADV_HUGEPAGE);
  }
}

InputFile::InputFile(const std::filesystem::path& path)
    : fd_(open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
  struct stat facts = {};
  if (!fd_ || fstat(fd_.get(), &facts) != 0) {
    throw unreadable();
  }
  if (S_ISFIFO(facts.st_mode)) {
    fd_ = drain(fd_);
  } else if (!S_ISREG(facts.st_mode)) {
    throw bad_input("is a {}, not a file", S_ISDIR(facts.st_mode) ? "folder" : "device");
  }
  size_ = static_cast<uint64_t>(std::max<off_t>(lseek(fd_.get(), 0, SEEK_END), 0));
}

void InputFile::read(uint64_t offset, std::span<std::byte> into) const {
  if (lseek(fd_.get(), static_cast<off_t>(offset), SEEK_SET) < 0 || !read_all(fd_.get(), into)) {
    throw unreadable();
  }
}

Buffer InputFile::read(uint64_t offset, uint64_t count) const {
  Buffer buffer(count);
  read(offset, buffer.bytes);
  return buffer;
}

std::optional<Tensor> InputFile::map(uint64_t offset, DType dtype, const Shape& shape) const {
  const size_t count = byte_count(dtype, shape);
  if (count < kLarge || offset % dtype_size(dtype) != 0 || offset + count > size_) {
    return std::nullopt;
  }
  const size_t length = offset + count;
  void* start = mmap(nullptr, length, PROT_READ, MAP_PRIVATE, fd_.get(), 0);
  if (start == MAP_FAILED) {
    return std::nullopt;
  }
  const std::shared_ptr<void> owner(start, [length](void* mapped) { munmap(mapped, length); });
  return Tensor(dtype, shape, {static_cast<const std::byte*>(start) + offset, count}, owner);
}

std::string InputFile::head(uint64_t count) const {
  return std::string(as_text(read(0, std::min(count, size_)).bytes));
}

Error truncated(std::string_view part, uint64_t needed, uint64_t present) {
  return bad_input("truncated: {} needs {} bytes, but there are only {}; save or copy it again",
                   part, needed, present);
}

}  // namespace kiln::client
