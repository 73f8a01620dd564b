// Carries out the commands that talk to a server.
#pragma once

#include <functional>
#include <stop_token>

#include "client/cli/answer.h"
#include "client/cli/invocation.h"

namespace kiln::cli {

// `deliver` gets the answer before a private server is shut down, so that nobody waits for that.
void carry_out(const Invocation& invocation, const std::stop_token& stop,
               const std::function<void(const Answer&)>& deliver);

}  // namespace kiln::cli
