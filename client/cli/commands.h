// Carries out the commands that talk to a server.
#pragma once

#include <functional>
#include <stop_token>

#include "client/cli/arguments/invocation.h"
#include "client/cli/output/answer.h"
#include "kiln/client.h"

namespace kiln::cli {

// `deliver` gets the answer before a private server is shut down, so that nobody waits for that.
void carry_out(const Invocation& invocation, const std::stop_token& stop,
               const std::function<void(const Answer&)>& deliver);

// From 0: "a.html", "a.2.html".
std::string numbered_file(const std::string& first, size_t index);

// A sweep for each --at, or else the one.
std::vector<Invocation> at_each_size(const Invocation& asked);
// A sweep may take hours, so what would spoil its end is refused at its start.
void check_files(const Invocation& asked);
// Shows its progress on standard error, and writes the files asked for.
client::TuneResult tune(const client::Client& server, const client::Call& call,
                        const Invocation& asked, const client::CallOptions& limits);

WinnersAnswer list_winners(const client::Client& server, const Invocation& asked,
                           const client::CallOptions& limits);
ExportAnswer export_winners(const client::Client& server, const Invocation& asked,
                            const client::CallOptions& limits);
client::WinnerImport import_winners(const client::Client& server, const Invocation& asked,
                                    const client::CallOptions& limits);

}  // namespace kiln::cli
