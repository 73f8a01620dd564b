#include "tests/client/fixtures.h"

#include <map>

namespace kiln::client {

std::string fixture(const std::string& name) {
  using std::string_literals::operator""s;
  const std::map<std::string, std::string> files = {
#include "fixtures.inc"
  };
  return files.at(name);
}

}  // namespace kiln::client
