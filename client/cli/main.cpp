// The kiln command: reads the invocation, carries it out, prints, and chooses the exit status.
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <tuple>

#include "base/file_descriptor.h"
#include "client/cli/commands.h"
#include "client/cli/interrupt.h"
#include "client/cli/output/printable.h"
#include "kiln/client.h"

namespace kiln::cli {
namespace {

using client::Code;
using client::Error;

constexpr int kExitBadRequest = 2;

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

bool write_text(int fd, const std::string& text) {
  const std::string written = isatty(fd) == 1 ? printable(text) : text;
  return write_all(fd, std::as_bytes(std::span(written)));
}

void print(const Printout& printout) {
  if (!write_text(STDOUT_FILENO, printout.out)) {
    throw Error(Code::kDataLoss, "cannot write to standard output: " + errno_text());
  }
  write_text(STDERR_FILENO, printout.err);
}

[[noreturn]] void become_server(std::vector<std::string> arguments) {
  std::string program = client::find_server_program();
  std::vector<char*> argv = {program.data()};
  for (std::string& argument : arguments) {
    argv.push_back(argument.data());
  }
  argv.push_back(nullptr);
  execvp(program.c_str(), argv.data());
  throw Error(Code::kUnavailable, "cannot start " + program + ": " + errno_text());
}

// Large inputs are mapped, and this is how the kernel says that their file no longer holds them.
void report_lost_input(int /*signal*/) {
  constexpr std::string_view kMessage =
      "kiln: an input file shrank or became unreadable while it was being sent\n";
  std::ignore = write(STDERR_FILENO, kMessage.data(), kMessage.size());
  _exit(kExitBadRequest);
}

bool is_mismatch(const Answer& answer) {
  const auto fails = [](const auto* ran) {
    return ran && ran->result.report.verdict && !ran->result.report.verdict->passed;
  };
  return fails(std::get_if<RunAnswer>(&answer)) || fails(std::get_if<BenchAnswer>(&answer));
}

bool lacks_a_winner(const Answer& answer) {
  const auto lacks = [](const TuneAnswer& sweep) { return !sweep.result.winner; };
  const auto* one = std::get_if<TuneAnswer>(&answer);
  const auto* several = std::get_if<SweepsAnswer>(&answer);
  return one != nullptr ? lacks(*one)
                        : several != nullptr && std::ranges::any_of(several->sweeps, lacks);
}

int perform(const std::vector<std::string>& arguments) {
  const Invocation invocation = parse_invocation(
      arguments, {.server = variable("KILN_SERVER"), .device = variable("KILN_DEVICE")});
  int status = EXIT_SUCCESS;
  const auto deliver = [&](const Answer& answer) {
    print(invocation.json ? Printout{as_json(answer)} : as_text(answer));
    if (is_mismatch(answer)) {
      write_text(STDERR_FILENO, "kiln: the results are not as expected\n");
      status = EXIT_FAILURE;
    }
    if (lacks_a_winner(answer)) {
      write_text(STDERR_FILENO, "kiln: no trial of " + invocation.target + " was right\n");
      status = EXIT_FAILURE;
    }
  };
  switch (invocation.command) {
    case Command::kHelp:
      print({invocation.help});
      break;
    case Command::kVersion:
      deliver(VersionAnswer{std::string(client::version())});
      break;
    case Command::kServe:
      become_server(invocation.words);
    default: {
      if (!invocation.server.empty()) {
        // gRPC would log each failed handshake, ahead of the error that explains it.
        setenv("GRPC_VERBOSITY", "NONE", 0);
      }
      std::signal(SIGBUS, report_lost_input);
      const Interrupt interrupt;
      carry_out(invocation, interrupt.token(), deliver);
    }
  }
  return status;
}

int report(const Error& error, const std::vector<std::string>& arguments) {
  // The command line may be what failed, so it cannot be asked.
  const bool json = std::ranges::count(arguments, "--json") > 0;
  const Printout text = as_text(error);
  write_text(STDOUT_FILENO, json ? as_json(error) : text.out);
  write_text(STDERR_FILENO, text.err);
  const bool bad_request =
      error.code() == Code::kInvalidArgument || error.code() == Code::kNotFound ||
      error.reason() == client::Reason::kTooLarge || error.reason() == client::Reason::kOverLimit;
  return bad_request ? kExitBadRequest : EXIT_FAILURE;
}

}  // namespace
}  // namespace kiln::cli

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  try {
    return kiln::cli::perform(arguments);
  } catch (const kiln::client::Error& error) {
    return kiln::cli::report(error, arguments);
  } catch (const std::exception& error) {
    return kiln::cli::report({kiln::client::Code::kInternal, error.what()}, arguments);
  }
}
