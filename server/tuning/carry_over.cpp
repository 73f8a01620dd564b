#include "server/tuning/carry_over.h"

#include "jit/tune/trial_log.h"
#include "server/tuning/candidates.h"

namespace kiln {
namespace {

// Nothing if it cannot be told, as when the default fails too.
std::optional<Trial> trial_of(const Invocation& call, const Winner& winner, Trial trial) {
  Request request = call.request;
  request.expectation = Expectation{.rtol = winner.kinship.rtol, .atol = winner.kinship.atol};
  try {
    Candidates candidates(call.engine, request, request.call.config, true, call.context);
    candidates.compile(trial, call.context.cancellation);
    if (trial.ok()) {
      candidates.check(trial);
    }
    // Any kernel makes zeros of zeros, and a program's first call is often such a warm-up.
    return trial.by_chance || (trial.ok() && !candidates.saw_values()) ? std::nullopt
                                                                       : std::optional(trial);
  } catch (const Error&) {
    call.context.cancellation.check();
    return std::nullopt;
  }
}

}  // namespace

Planned plan_with_data(const Invocation& call) {
  Planned planned = plan(call);
  if (!planned.unchecked || planned.report.device.exclusive ||
      !call.engine.winners.may_check(planned.unchecked->winner)) {
    return planned;
  }
  const auto& [winner, key] = *planned.unchecked;
  const std::optional<Trial> trial = trial_of(call, winner, {.config = winner.config, .key = key});
  if (!trial) {
    return planned;
  }
  TrialLog(call.engine.store.records(), false, call.request.caller).keep(*trial);
  if (trial->ok()) {
    return plan(call);
  }
  planned.report.warnings.push_back(
      fmt::format("the defaults are used, since the winner for {} fails at this size: {}",
                  winner.call, trial->message));
  return planned;
}

}  // namespace kiln
