// A compiler's folder for precompiled headers. It is locked while it is in use, so that those of a
// server that was killed can be told from the rest, and removed.
#pragma once

#include <filesystem>

#include "base/file_descriptor.h"

namespace kiln {

class HeaderFolder {
 public:
  HeaderFolder();
  HeaderFolder(const HeaderFolder&) = delete;
  HeaderFolder& operator=(const HeaderFolder&) = delete;
  ~HeaderFolder();

  // Empty if it could not be made, or not where the workers are kept out.
  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  FileDescriptor lock_;
};

}  // namespace kiln
