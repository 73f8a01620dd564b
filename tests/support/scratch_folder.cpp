#include "tests/support/scratch_folder.h"

#include <cstdlib>
#include <fstream>
#include <sstream>

namespace kiln {

namespace fs = std::filesystem;

std::string file_content(const fs::path& path) {
  std::ostringstream content;
  content << std::ifstream(path).rdbuf();
  return content.str();
}

ScratchFolder::ScratchFolder() {
  std::string pattern = fs::temp_directory_path() / "kiln-test-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) {
    throw std::runtime_error("cannot make " + pattern);
  }
  root_ = pattern;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(root_, ignored);
}

std::string ScratchFolder::write(const std::string& name, const std::string& content) const {
  fs::create_directories((root_ / name).parent_path());
  fs::remove(root_ / name);
  std::ofstream(root_ / name) << content;
  return path(name);
}

}  // namespace kiln
