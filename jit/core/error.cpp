#include "jit/core/error.h"

#include <cerrno>
#include <new>

#include "base/file_descriptor.h"
#include "base/nearest_name.h"

namespace kiln {

Error unknown_name(std::string_view complaint, std::string_view given,
                   const std::vector<std::string>& known, Code code) {
  return {code,
          fmt::format("{} '{:.200}'; {}", complaint, given, name_advice(given, known)),
          {.reason = Reason::kUnknownName,
           .subject = std::string(given),
           .suggestion = nearest_name(given, known)}};
}

Error system_failure(std::string_view action) {
  const bool exhausted = errno == ENOMEM || errno == EMFILE || errno == ENFILE || errno == ENOSPC;
  return error(exhausted ? Code::kResourceExhausted : Code::kInternal, "{}: {}", action,
               errno_text());
}

Error current_error() {
  try {
    throw;
  } catch (const Error& known) {
    return known;
  } catch (const std::bad_alloc&) {
    return error(Code::kResourceExhausted, Reason::kOutOfMemory, "out of host memory");
  } catch (const std::exception& other) {
    return error(Code::kInternal, "internal error: {}", other.what());
  }
}

}  // namespace kiln
