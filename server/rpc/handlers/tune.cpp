// Tune.

#include "base/text.h"
#include "jit/tune/plan_digest.h"
#include "jit/tune/sweep.h"
#include "server/report/report.h"
#include "server/rpc/handlers/handlers.h"
#include "server/rpc/wire/requests.h"
#include "server/rpc/wire/responses.h"
#include "server/tuning/candidates.h"

namespace kiln {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr size_t kLargestTriedWhole = 512;
constexpr double kUsualBudgetSeconds = 60;
constexpr double kLongestBudgetSeconds = 1e8;

SweepOptions options_of(const v1::TuneRequest& message, const Space& space, const Engine& engine,
                        const DeviceFacts& device) {
  double budget =
      std::min(at_least_zero("budget_seconds", message.budget_seconds()), kLongestBudgetSeconds);
  const double most = seconds_in(engine.config.limits.tune_time);
  if (most > 0 && budget > most) {
    throw over_limit("max-tune-time", fmt::format("the budget is {:g} s", budget),
                     fmt::format("{:g} s", most));
  }
  const bool limited = budget > 0 || message.max_trials() > 0;
  if (message.exhaustive() && limited) {
    throw bad_argument("exhaustive", "an exhaustive sweep takes no budget of time or trials");
  }
  if (message.exhaustive() && space.sampled) {
    throw too_large("exhaustive",
                    "the space has more than {} configurations, too many to try them all",
                    Space::kMostExamined);
  }
  if (!limited && !message.exhaustive() && space.points.size() > kLargestTriedWhole) {
    budget = most > 0 ? std::min(most, kUsualBudgetSeconds) : kUsualBudgetSeconds;
  }
  return {.most_trials = std::min<uint64_t>(
              space.points.size(), message.max_trials() > 0 ? message.max_trials() : UINT32_MAX),
          .budget_seconds = budget,
          .cutoff_seconds = most,
          .seed = message.seed(),
          .compilers = engine.config.compilers.processes,
          .emulated = device.emulated};
}

void write_trial(const Trial& trial, const Space& space, v1::Trial& message) {
  write_message(trial, message);
  write_texts(texts_of(space.tunables, trial.config), message);
}

// Candidates all get the same tensors, at aligned addresses, and the same random choices.
Request read_tuned_call(const v1::RunRequest& message, Engine& engine,
                        const RequestContext& context) {
  Request request = resolve(message, engine, context);
  request.call.alignment = Call().alignment;
  request.call.random_seed = 1;
  return request;
}

class Tuning {
 public:
  Tuning(Engine& engine, const RequestContext& context, const v1::TuneRequest& message)
      : engine_(engine),
        context_(context),
        request_(read_tuned_call(message.call(), engine, context)),
        device_(request_.placement->facts()),
        space_(space_of(request_, message, device_, context.cancellation)),
        options_(options_of(message, space_, engine, device_)),
        candidates_(engine, request_, space_.config_of(space_.points[0]), message.warm_l2(),
                    context),
        log_(engine.store.records(), message.fresh(), request_.caller) {}

  v1::TuneResult run(const SendEvent& send) {
    v1::TuneResult result;
    v1::TuneEvent event;
    write_plan(*result.mutable_plan());
    *event.mutable_plan() = result.plan();
    send(event);
    uint64_t done = 0;
    const auto on_trial = [&](const Trial& trial, const Trial* best) {
      event.Clear();
      v1::TuneProgress& progress = *event.mutable_progress();
      write_trial(trial, space_, *progress.mutable_trial());
      if (best != nullptr) {
        write_trial(*best, space_, *progress.mutable_best());
      }
      progress.set_done(++done);
      progress.set_elapsed_seconds(elapsed());
      send(event);
    };
    write_result(run_sweep(space_, options_, candidates_, log_, on_trial, context_.cancellation),
                 result);
    return result;
  }

 private:
  double elapsed() const { return Seconds(Clock::now() - start_).count(); }

  void write_plan(v1::TunePlan& message) const {
    write_message(options_, message);
    message.set_program(request_.program->signature().name);
    write_message(device_, *message.mutable_device());
    write_message(tensors_of(request_.plan_with(space_.config_of(space_.points[0]), device_)),
                  *message.mutable_tensors());
    write_message(space_.tunables, *message.mutable_tunables());
    message.set_candidates(space_.points.size());
    message.set_pruned(space_.pruned);
    message.set_reference(candidates_.reference());
  }

  std::optional<std::string> keep_winner(const Trial& best, double default_us,
                                         v1::Winner& message) {
    const auto planner = [&](const Config& config) { return request_.plan_with(config, device_); };
    const Plan plan = planner(best.config);
    Winner winner{.traits = traits_of(request_, device_),
                  .plan = request_.job ? plan_digest(plan).hex() : "",
                  .call = describe_call(plan, request_.call),
                  .config = best.config,
                  .time_us = best.final_us,
                  .default_us = default_us,
                  .created = Seconds(std::chrono::system_clock::now().time_since_epoch()).count(),
                  .texts = texts_of(space_.tunables, best.config)};
    if (request_.job) {
      winner.kinship = kinship_of(request_.job->job(), plan);
    }
    if (request_.expectation) {
      winner.kinship.rtol = request_.expectation->rtol;
      winner.kinship.atol = request_.expectation->atol;
    }
    write_message(winner, message);
    return engine_.winners.keep(winner, planner);
  }

  // The newest winner counts, even that of a sweep too short or too narrow to have tried the last.
  std::optional<std::string> loss_from_replacing(const std::vector<Trial>& trials,
                                                 const Trial& best) {
    Request plain = request_;
    plain.may_use_winner = true;
    try {
      const Report earlier = plan({engine_, context_, plain}, device_).report;
      if (earlier.winner && !earlier.winner_is_nearest && earlier.winner->time_us < best.final_us &&
          std::ranges::count(trials, earlier.config, &Trial::config) == 0) {
        return fmt::format(
            "this replaces a winner that took {:.4g} us and was not tried here; to have it "
            "back, repeat the sweep that found it",
            earlier.winner->time_us);
      }
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): no winner, and no default either.
    }
    return std::nullopt;
  }

  void write_result(const SweepResult& sweep, v1::TuneResult& result) {
    for (const Trial& trial : sweep.trials) {
      write_trial(trial, space_, *result.add_trials());
    }
    result.set_trials_cached(std::ranges::count_if(sweep.trials, &Trial::cached));
    result.set_trials_run(sweep.trials.size() - result.trials_cached());
    result.set_default_kept(sweep.decision.default_kept);
    result.set_noise_us(sweep.decision.noise_us);
    std::optional<std::string> trouble = log_.trouble();
    if (const auto best = sweep.decision.winner) {
      if (const auto loss = loss_from_replacing(sweep.trials, sweep.trials[*best])) {
        result.add_warnings(*loss);
      }
      const double default_us = space_.has_default() ? sweep.trials[0].final_us : 0;
      trouble =
          std::max(trouble, keep_winner(sweep.trials[*best], default_us, *result.mutable_winner()));
    }
    if (sweep.cut_off) {
      result.add_warnings(
          fmt::format("the sweep stopped after {} of {} trials, at the server's limit of {:g} s "
                      "(--max-tune-time); they are remembered, so repeating it goes on from there",
                      sweep.trials.size(), options_.most_trials, options_.cutoff_seconds));
    }
    if (device_.emulated) {
      result.add_warnings(
          "these times are the emulator's, not a GPU's: each trial's outputs were checked, "
          "but no GPU will use this winner");
    }
    if (!space_.has_default()) {
      result.add_warnings(
          "the default configuration is not allowed, so the first that is stands in for it");
    }
    if (space_.sampled) {
      result.add_warnings(fmt::format(
          "the space is so large that only {} configurations, drawn at random, were considered",
          space_.points.size()));
    }
    if (trouble) {
      result.add_warnings(
          valid_utf8("these results will last only as long as the server: " + *trouble));
    }
    for (const std::string& warning : candidates_.warnings()) {
      result.add_warnings(warning);
    }
    result.set_elapsed_seconds(elapsed());
  }

  Clock::time_point start_ = Clock::now();
  Engine& engine_;
  const RequestContext& context_;
  Request request_;
  const DeviceFacts& device_;
  Space space_;
  SweepOptions options_;
  Candidates candidates_;
  TrialLog log_;
};

}  // namespace

void handle(Engine& engine, const RequestContext& context, const v1::TuneRequest& message,
            const SendEvent& send) {
  v1::TuneEvent event;
  v1::TuneResult& result = *event.mutable_result() = Tuning(engine, context, message).run(send);
  if (message.want_html()) {
    result.set_html(report_html(result));
  }
  if (message.want_csv()) {
    result.set_csv(report_csv(result));
  }
  context.log.info("tuned {} on {}: {} trials run and {} remembered, in {:.1f} s",
                   result.plan().program(), result.plan().device().id(), result.trials_run(),
                   result.trials_cached(), result.elapsed_seconds());
  send(event);
}

}  // namespace kiln
