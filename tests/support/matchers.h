// Matchers for the server side's Error.
#pragma once

#include <gmock/gmock.h>

#include "jit/core/error.h"

namespace kiln {

// Matches a function that throws `code` with `words` in the message.
inline auto Fails(Code code, const std::string& words) {
  return testing::Throws<Error>(
      testing::AllOf(testing::Property(&Error::code, code),
                     testing::Property(&Error::what, testing::HasSubstr(words))));
}

inline auto Refuses(const std::string& words) { return Fails(Code::kInvalidArgument, words); }

}  // namespace kiln
