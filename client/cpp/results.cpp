#include "kiln/results.h"

#include "client/cpp/bad_input.h"

namespace kiln::client {

std::string_view cache_source_name(CacheSource source) {
  switch (source) {
    case CacheSource::kCompiled:
      return "compiled";
    case CacheSource::kMemory:
      return "memory";
    case CacheSource::kDisk:
      return "disk";
    case CacheSource::kShared:
      return "shared";
  }
  return "unknown";
}

Tensor RunResult::output(const std::string& name) const {
  std::vector<std::string> names;
  for (const auto& [key, tensor] : outputs) {
    if (key == name) {
      return tensor;
    }
    names.push_back(key);
  }
  throw unknown_name("the result has no output", name, names);
}

}  // namespace kiln::client
