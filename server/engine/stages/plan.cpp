#include "jit/tune/plan_digest.h"
#include "jit/tune/trial_log.h"
#include "server/engine/stages/stages.h"

namespace kiln {
namespace {

bool may_have_winner(const Invocation& call) {
  const Signature& signature = call.request.program->signature();
  return call.request.may_use_winner && !signature.tunables.empty() &&
         call.engine.winners.any_for(signature.name, call.request.caller);
}

Planned planned_as(Plan plan, const Request& request, const DeviceFacts& device,
                   Config config = {}) {
  config.insert(request.call.config.begin(), request.call.config.end());
  Report report{.device = device,
                .warnings = plan.warnings,
                .config = config,
                .config_texts = texts_of(request.program->signature().tunables, config)};
  return {std::move(plan), std::move(report)};
}

Planned planned_with(ChosenWinner chosen, const Request& request, const DeviceFacts& device) {
  Planned planned = planned_as(std::move(chosen.plan), request, device, chosen.winner.config);
  planned.report.winner = std::move(chosen.winner);
  planned.report.winner_is_nearest = chosen.nearest;
  return planned;
}

// A user's kernel can be wrong at a size that no sweep has seen, where a built-in op is not.
Planned carried_over(const Invocation& call, Planned by_default, const Winners::Planner& planner) {
  const auto& [engine, context, request] = call;
  const DeviceFacts& device = by_default.report.device;
  std::optional<ChosenWinner> kin = engine.winners.choose_kin(
      traits_of(request, device), kinship_of(request.job->job(), by_default.plan), planner);
  if (!kin || plan_digest(kin->plan) == plan_digest(by_default.plan)) {
    return by_default;
  }
  const Kinship& kinship = kin->winner.kinship;
  Hasher key;
  key.add(fmt::format("carried to {} {:a} {:a}", device.name, kinship.rtol.value_or(-1),
                      kinship.atol.value_or(-1)));
  key.add(plan_digest(kin->plan).view()).add(plan_digest(by_default.plan).view());
  Trial check{.config = kin->winner.config, .key = key.finish()};
  if (!TrialLog(engine.store.records(), false, request.caller).recall(check)) {
    by_default.unchecked = {std::move(kin->winner), check.key};
  } else if (check.ok()) {
    return planned_with(*std::move(kin), request, device);
  }
  return by_default;
}

}  // namespace

CallTraits traits_of(const Request& request, const DeviceFacts& device) {
  CallTraits traits =
      traits_of(request.program->signature(), request.own_source(), request.call, device);
  traits.owner = request.caller;
  return traits;
}

Planned plan(const Invocation& call, const DeviceFacts& device) {
  const Request& request = call.request;
  const auto planner = [&](const Config& config) { return request.plan_with(config, device); };
  const bool may_be_tuned = may_have_winner(call);
  if (auto chosen = may_be_tuned ? call.engine.winners.choose(traits_of(request, device), planner)
                                 : std::nullopt) {
    return planned_with(*std::move(chosen), request, device);
  }
  Planned planned = planned_as(request.program->plan(request.call, device), request, device);
  return may_be_tuned && request.job ? carried_over(call, std::move(planned), planner)
                                     : std::move(planned);
}

Planned plan(const Invocation& call) {
  const Request& request = call.request;
  const DeviceFacts& device = request.placement->facts();
  const std::optional<Digest> key =
      request.job || request.is_trial || request.expectation || may_have_winner(call)
          ? std::nullopt
          : PlanCache::key_of(request.program->signature(), request.call, device);
  const std::shared_ptr<const KnownPlan> known = key ? call.engine.plans.find(*key) : nullptr;
  Planned planned = known ? planned_as(known->plan, request, device) : plan(call, device);
  planned.known = known;
  // A sweep may have named a winner since the key was made.
  planned.cache_key = planned.report.winner ? std::nullopt : key;
  return planned;
}

}  // namespace kiln
