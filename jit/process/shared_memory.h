// Memory that two processes share, through a memfd whose size cannot change.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/file_descriptor.h"

namespace kiln {

class SharedMemory {
 public:
  // New and zeroed.
  explicit SharedMemory(uint64_t bytes);
  // Another process's. It must be sealed against shrinking, or a reader could be sent SIGBUS.
  explicit SharedMemory(FileDescriptor file);
  SharedMemory(const SharedMemory&) = delete;
  SharedMemory& operator=(const SharedMemory&) = delete;
  ~SharedMemory();

  std::span<std::byte> bytes() const { return bytes_; }
  int descriptor() const { return file_.get(); }

 private:
  FileDescriptor file_;
  std::span<std::byte> bytes_;
};

}  // namespace kiln
