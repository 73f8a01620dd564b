#include <algorithm>

#include "server/engine/stages/bind.h"

namespace kiln {
namespace {

// A batch may be timed more than once, and its runs may be slower than the first.
constexpr double kTimingSlack = 4;

void look_at_held_outputs(Bound& bound, const Execution& execution) {
  Report& report = bound.report;
  report.held = bound.reference->find_held(bound.access, bound.plan, bound.bindings);
  for (HeldOutput& output : report.held) {
    output.use = bound.uses.at(output.buffer);
  }
  report.shows_work =
      find_writes(report.held, report.held.size() < bound.reference->output_count(), execution,
                  bound.call.engine, bound.access, bound.call.context.cancellation);
  for (const HeldOutput& output : report.held) {
    if (!report.shows_work && !output.implied && output.finding == HeldOutput::Finding::kUntold) {
      report.warnings.push_back(
          fmt::format("the kernel found nothing to change in {0}, so the verdict shows little; "
                      "start {0} from other values",
                      output.name));
    }
  }
}

void run_once(Bound& bound) {
  const bool is_job = bound.call.request.job != nullptr;
  const Execution execution{bound.plan, bound.images, bound.bindings, {}, bound.time_limit};
  Report& report = bound.report;
  if (bound.reference) {
    bound.reference->make(bound.access, bound.bindings);
  }
  if (bound.reference && is_job) {
    look_at_held_outputs(bound, execution);
  }
  RunOutcome outcome = bound.access.run(execution);
  report.kernel_us = outcome.times_us.at(0);
  report.printed = std::move(outcome.printed);
  if (report.printed.size() >= kMostPrintedBytes) {
    report.warnings.emplace_back("the kernels printed more than 1 MiB; the rest was dropped");
  }
  if (bound.checks) {
    report.changed_inputs = bound.checks->changed_inputs();
  }
  if (bound.checks && is_job) {  // A built-in op may well leave its scratch unwritten.
    std::ranges::move(bound.checks->warnings(), std::back_inserter(report.warnings));
  }
  if (bound.reference) {
    report.verdict = bound.reference->judge(
        bound.access, bound.bindings,
        [&](size_t buffer) { return bound.checks && bound.checks->poisons(buffer); },
        report.changed_inputs, report.held, report.warnings);
  }
}

}  // namespace

Executed execute(const Invocation& call, Linked linked, const Delivery& delivery) {
  Bound bound(call, std::move(linked), &delivery);
  run_once(bound);
  for (const auto& [buffer, slice] : bound.copies_after) {
    bound.access.copy(slice, bound.bindings[buffer].resident,
                      bound.plan.buffers[buffer].spec.bytes());
  }
  Executed executed{std::move(bound.report)};
  for (const size_t buffer : delivery.resident) {
    // A resident tensor starts where its memory does.
    Slice slice = bound.bindings[buffer].resident;
    if (const auto& [name, role, spec, start] = bound.plan.buffers[buffer]; slice.offset > 0) {
      const Slice misaligned = std::exchange(slice, {bound.access.allocate(name, spec.bytes())});
      bound.access.copy(slice, misaligned, spec.bytes());
    }
    executed.resident[buffer] = slice.buffer;
  }
  return executed;
}

Timer::Timer(const Invocation& call, Linked linked)
    : bound_(std::make_shared<Bound>(call, std::move(linked), nullptr)) {
  if (bound_->time_limit || bound_->reference) {
    run_once(*bound_);
  }
  bound_->plan.before.resize(bound_->plan.before.size() - bound_->checks_before);
  bound_->plan.after.clear();
}

const Report& Timer::report() const { return bound_->report; }

Measurement Timer::time(const SamplingRule& rule, bool flush_l2) {
  Bound& bound = *bound_;
  const double once_us = bound.report.kernel_us;
  bool host_gaps = false;
  Measurement measurement = measure(
      [&](uint32_t samples) {
        auto limit = bound.time_limit;
        if (limit) {
          *limit +=
              std::chrono::duration<double, std::micro>(kTimingSlack * (samples + 1) * once_us);
        }
        RunOutcome outcome = bound.access.run(
            {bound.plan, bound.images, bound.bindings, Timing{samples, flush_l2}, limit});
        host_gaps = host_gaps || outcome.host_gaps;
        return std::move(outcome.times_us);
      },
      rule, once_us);
  bound.report.kernel_us = measurement.median_us;
  if (host_gaps) {
    bound.report.warnings.emplace_back(
        "the GPU could not be held until all of a run's steps were queued, so the times may "
        "include its waits for the host");
  }
  return measurement;
}

Profile Timer::profile(bool flush_l2) {
  // A GPU takes a run for each few counters.
  constexpr int kCostOfCounting = 30;
  constexpr std::chrono::seconds kCostOfStarting{10};
  Bound& bound = *bound_;
  auto limit = bound.time_limit;
  if (limit) {
    *limit += kCostOfStarting +
              std::chrono::duration<double, std::micro>(kCostOfCounting * bound.report.kernel_us);
  }
  const Timing once{.samples = 0, .flush_l2 = flush_l2, .profile = true};
  Profile profile =
      bound.access.run({bound.plan, bound.images, bound.bindings, once, limit}).profile;
  auto unnamed = profile.kernels.begin();
  for (const Step& step : bound.plan.steps) {
    if (const auto* launch = std::get_if<Launch>(&step);
        launch != nullptr && unnamed != profile.kernels.end()) {
      unnamed++->kernel = bound.images.at(launch->specialisation)->kernel(launch->kernel).name;
    }
  }
  profile.kernels.erase(unnamed, profile.kernels.end());
  return profile;
}

}  // namespace kiln
