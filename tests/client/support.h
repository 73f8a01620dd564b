// What the client's tests share: a scratch folder, the fixtures, and a matcher for errors.
#pragma once

#include <gmock/gmock.h>

#include <filesystem>
#include <string>

#include "kiln/error.h"

namespace kiln::client {

// The content of a file in fixtures/.
std::string fixture(const std::string& name);

std::string file_content(const std::filesystem::path& path);

class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  std::string path(const std::string& name = "") const { return root_ / name; }
  // These return the new file's path.
  std::string write(const std::string& name, const std::string& content) const;
  std::string add_fixture(const std::string& name) const { return write(name, fixture(name)); }

 private:
  std::filesystem::path root_;
};

// Matches a function that throws an Error whose message holds `words`.
inline auto Refuses(const std::string& words) {
  return testing::ThrowsMessage<Error>(testing::HasSubstr(words));
}

inline auto FailsWith(Code code) {
  return testing::Throws<Error>(testing::Property(&Error::code, code));
}

}  // namespace kiln::client
