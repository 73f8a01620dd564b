// A temporary folder for one test.
#pragma once

#include <filesystem>
#include <string>

namespace kiln {

std::string file_content(const std::filesystem::path& path);

class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  std::string path(const std::string& name = "") const { return root_ / name; }
  // Returns the new file's path.
  std::string write(const std::string& name, const std::string& content) const;

 private:
  std::filesystem::path root_;
};

}  // namespace kiln
