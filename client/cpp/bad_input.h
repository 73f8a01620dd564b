// Makes the errors for mistakes that the client finds without asking a server.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/nearest_name.h"
#include "kiln/error.h"

namespace kiln::client {

template <typename... Parts>
Error bad_input(fmt::format_string<Parts...> format, Parts&&... parts) {
  return {Code::kInvalidArgument,
          fmt::format(format, std::forward<Parts>(parts)...),
          {.reason = Reason::kBadArgument}};
}

// "<lead> 'given'; did you mean 'near'? (known: ...)"
inline Error unknown_name(std::string_view lead, std::string_view given,
                          const std::vector<std::string>& known) {
  return {Code::kInvalidArgument,
          fmt::format("{} '{}'; {}", lead, given, name_advice(given, known)),
          {.reason = Reason::kUnknownName,
           .subject = std::string(given),
           .suggestion = nearest_name(given, known)}};
}

// The same error, its message led by what it is about.
inline Error about(std::string_view subject, const Error& error) {
  ErrorDetail detail = error.detail();
  if (detail.subject.empty()) {
    detail.subject = subject;
  }
  return {error.code(), fmt::format("{}: {}", subject, error.what()), std::move(detail)};
}

}  // namespace kiln::client
