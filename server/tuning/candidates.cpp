#include "server/tuning/candidates.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "jit/compile/diagnostics.h"
#include "jit/tune/plan_digest.h"

namespace kiln {
namespace {

using Seconds = std::chrono::duration<double>;

// Once one candidate has passed, another that takes this many times as long is taken to hang.
constexpr double kHangFactor = 30;
constexpr Seconds kLeastTimeLimit{2};
constexpr size_t kMostMessageBytes = 1000;

std::string first_error_in(const Error& failure) {
  if (failure.detail().reason == Reason::kCompileFailed) {
    for (const Diagnostic& diagnostic : parse_diagnostics(failure.what())) {
      if (diagnostic.severity == Diagnostic::Severity::kError) {
        return diagnostic.line == 0
                   ? diagnostic.message
                   : fmt::format("{}:{}: {}", diagnostic.file, diagnostic.line, diagnostic.message);
      }
    }
  }
  return failure.what();
}

void fail(Trial& trial, TrialStatus status, const std::string& message) {
  trial.status = status;
  trial.message = message.substr(0, kMostMessageBytes);
  trial.time_us = trial.spread_us = trial.noise_us = trial.samples = 0;
}

// Values on both sides of any that the tensor has, so that an in-place kernel has work to do.
Generator other_values(DType dtype, double largest) {
  if (is_float(dtype)) {
    const double reach = std::clamp(2 * largest, 1.0, 3e4);
    return {Distribution::kRand, 1, -reach, reach};
  }
  const double most = dtype == DType::kBool
                          ? 2
                          : std::ldexp(1, std::min(8 * static_cast<int>(size_of(dtype)) - 1, 52));
  const double reach = std::min(2 * largest + 2, most);
  const bool has_sign = name_of(dtype).starts_with("int");
  return {Distribution::kRandint, 1, has_sign ? -reach : 0, reach};
}

// A sweep keeps its tensors on the host, but for those that it can generate again.
MemoryAccount::Charge charge_for_copies(Engine& engine, const Request& request, const Plan& plan,
                                        const RequestContext& context) {
  uint64_t bytes = plan.bytes_of(BufferRole::kOutput) + plan.bytes_of(BufferRole::kInPlace);
  for (const auto& [name, storage] : request.storage) {
    bytes += std::holds_alternative<Generator>(storage) ? 0 : request.call.inputs.at(name).bytes();
  }
  return engine.quotas.sweep_memory(context.cancellation.caller())
      ->charge("the host's copies of the sweep's tensors", bytes);
}

}  // namespace

Candidates::Candidates(Engine& engine, const Request& request, const Config& first, bool warm_l2,
                       const RequestContext& context)
    : engine_(engine),
      request_(request),
      context_(context),
      device_(request.placement->facts()),
      first_(first),
      first_plan_(request.plan_with(first, device_)),
      warm_l2_(warm_l2),
      host_copies_(charge_for_copies(engine, request, first_plan_, context)),
      rig_(engine, request, first_plan_, context),
      time_limit_(time_limit_of(request, engine.config, device_)) {
  const Expectation none;
  const Expectation& expectation = request.expectation ? *request.expectation : none;
  Hasher hasher;
  hasher.add(device_.name).add(device_.sm_count).add(rig_.digest().view()).add(uint64_t{warm_l2});
  hasher.add(fmt::format("{:a} {:a} {:a}", expectation.rtol.value_or(NAN),
                         expectation.atol.value_or(NAN), time_limit_.count()));
  std::optional<Reference> reference;
  if (!expectation.is_empty()) {
    reference.emplace(request, expectation, first_plan_, device_);
    add_plan(hasher, reference->op_plan());
    hasher.add(expectation.op_output);
    for (const auto& [input, buffer] : reference->op_inputs()) {
      hasher.add(input).add(buffer);
    }
  }
  for (size_t i = 0; i < first_plan_.buffers.size(); ++i) {
    if (first_plan_.buffers[i].is_output() && !(reference && reference->covers(i))) {
      unexpected_.push_back(i);
    }
  }
  if (!unexpected_.empty()) {
    add_plan(hasher, first_plan_);
  } else if (!reference) {
    throw bad_argument("output",
                       "the job has no output, so a wrong candidate could not be told from a right "
                       "one; set output = true on a buffer");
  }
  circumstances_ = hasher.finish();
}

void Candidates::add_plan(Hasher& hasher, const Plan& plan) const {
  hasher.add(plan_digest(plan).view());
  for (const PlanBuffer& buffer : plan.buffers) {
    hasher.add(static_cast<uint64_t>(buffer.role)).add(static_cast<uint64_t>(buffer.start));
  }
  hasher.add(plan_digest({.steps = plan.before}).view());
  for (const auto& [buffer, bytes] : plan.misalignments) {
    hasher.add(buffer).add(bytes);
  }
  for (const Specialisation& specialisation : plan.specialisations) {
    hasher.add(image_key(specialisation, device_.arch(), engine_.jit.identity()).view());
  }
}

Digest Candidates::key_of(const Config& config) const {
  Hasher hasher;
  hasher.add(circumstances_.view());
  for (const auto& [name, value] : config) {
    hasher.add(name).add(value);
  }
  add_plan(hasher, request_.plan_with(config, device_));
  return hasher.finish();
}

std::string Candidates::reference() const {
  std::vector<std::string> parts;
  if (const auto& expectation = request_.expectation) {
    if (!expectation->outputs.empty()) {
      parts.emplace_back("the tensors given");
    }
    if (expectation->op != nullptr) {
      parts.push_back("the op " + expectation->op->signature().name);
    }
  }
  if (!unexpected_.empty()) {
    parts.emplace_back("the default configuration's outputs");
  }
  return fmt::format("{}", fmt::join(parts, " and "));
}

void Candidates::compile(Trial& trial, const Cancellation& cancellation) const {
  try {
    const RequestContext context{context_.log, cancellation};
    const Invocation call{engine_, context, request_};
    const Linked linked = link(
        call, kiln::compile(call, {request_.plan_with(trial.config, device_), {.device = device_}},
                            Urgency::kSweep));
    trial.compile_ms = linked.report.compile_ms;
    for (const Step& step : linked.plan.steps) {
      if (const auto* launch = std::get_if<Launch>(&step)) {
        const ImageKernel& kernel = linked.images[launch->specialisation]->kernel(launch->kernel);
        trial.registers = std::max(trial.registers, kernel.registers);
        trial.spill_bytes = std::max(trial.spill_bytes, kernel.spill_bytes);
        const uint32_t shared =
            device_.emulated ? 0 : kernel.shared_bytes + launch->geometry.shared_bytes;
        trial.shared_bytes = std::max(trial.shared_bytes, shared);
      }
    }
  } catch (const Error& failure) {
    if (failure.code() != Code::kInvalidArgument && failure.code() != Code::kResourceExhausted) {
      throw;
    }
    fail(trial, TrialStatus::kCompileError, first_error_in(failure));
    trial.by_chance =
        failure.code() == Code::kResourceExhausted && failure.detail().reason != Reason::kTooLarge;
  }
}

void Candidates::expect_outputs_of_first() {
  Request request = rig_.request_for(first_);
  request.expectation.reset();
  request.kernel_time_seconds = time_limit_.count();
  std::map<size_t, std::vector<std::byte>> outputs;
  try {
    Delivery delivery;
    for (const size_t buffer : unexpected_) {
      outputs[buffer].resize(first_plan_.buffers[buffer].spec.bytes());
      delivery.sinks[buffer] = outputs[buffer];
    }
    const Invocation call{engine_, context_, request};
    const auto changed = execute(call, made_ready(call), delivery).report.changed_inputs;
    if (!changed.empty()) {
      throw bad_argument(changed[0], "it changes the read-only input {}", changed[0]);
    }
  } catch (const Error& failure) {
    context_.cancellation.check();
    if (failure.detail().reason == Reason::kCompileFailed) {
      throw;
    }
    throw Error(
        failure.code(),
        fmt::format(
            "the default configuration, whose outputs the others are checked against, fails: {}",
            failure.what()),
        failure.detail());
  }
  for (auto& [buffer, bytes] : outputs) {
    rig_.expect(first_plan_.buffers[buffer].name,
                {first_plan_.buffers[buffer].spec, std::move(bytes)});
  }
}

// Nothing if it fails, which its trial will report.
std::optional<Report> Candidates::check_first() {
  Request request = rig_.request_for(first_);
  request.kernel_time_seconds = time_limit_.count();
  try {
    const Invocation call{engine_, context_, request};
    if (const Timer timer(call, made_ready(call)); timer.report().verdict.value().passed) {
      return timer.report();
    }
  } catch (const Error&) {
    context_.cancellation.check();
  }
  rig_.spoil();
  return std::nullopt;
}

// An output that starts as the default leaves it, as after a launch, would pass any candidate.
void Candidates::make_work_show() {
  std::optional<Report> report = check_first();
  bool replaced = false;
  for (size_t i = 0; report && i < report->held.size(); ++i) {
    if (const HeldOutput& output = report->held[i]; output.implied && !output.use.read) {
      const TensorSpec& spec = first_plan_.buffers[output.buffer].spec;
      rig_.replace_input(output.name,
                         std::vector(spec.bytes(), std::byte{poison_for(is_float(spec.dtype))}));
      replaced = true;
    }
  }
  if (replaced) {
    expect_outputs_of_first();
    report = check_first();
  }
  if (!report || report->shows_work) {
    return;
  }
  std::vector<std::string> names;
  for (const HeldOutput& output : report->held) {
    if (output.use.read && output.use.written) {
      rig_.replace_input(
          output.name, other_values(first_plan_.buffers[output.buffer].spec.dtype, output.largest));
      names.push_back(output.name);
    }
  }
  if (names.empty()) {
    return;
  }
  warnings_.push_back(
      fmt::format("the default leaves {} unchanged, so the candidates got random values there, and "
                  "were checked against the default",
                  fmt::join(names, " and ")));
  rig_.drop_expectation();
  unexpected_.clear();
  for (size_t i = 0; i < first_plan_.buffers.size(); ++i) {
    if (first_plan_.buffers[i].is_output()) {
      unexpected_.push_back(i);
    }
  }
  try {
    expect_outputs_of_first();
  } catch (const Error&) {
    context_.cancellation.check();
    throw bad_argument(
        names[0],
        "the default configuration leaves {0} unchanged, so a candidate that skips its work could "
        "not be told from a right one; start {0} from values that the kernel changes",
        fmt::join(names, " and "));
  }
}

void Candidates::check_and_time(Trial& trial, const SamplingRule& rule) {
  Request request = rig_.request_for(trial.config);
  request.kernel_time_seconds = time_limit_.count();
  const Invocation call{engine_, context_, request};
  const Clock::time_point start = Clock::now();
  Timer timer(call, made_ready(call));
  if (const Verdict& verdict = timer.report().verdict.value(); !verdict.passed) {
    rig_.spoil();
    return fail(trial, TrialStatus::kMismatch, verdict.failures);
  }
  trial.check_seconds = Seconds(Clock::now() - start).count();
  for (const Comparison& comparison : timer.report().verdict.value().comparisons) {
    saw_values_ = saw_values_ || comparison.max_expected > 0;
  }
  if (rule.most == 0) {
    return;
  }
  const Measurement measurement = timer.time(rule, !warm_l2_);
  if (!std::exchange(any_passed_, true)) {
    std::ranges::copy(timer.report().warnings, std::back_inserter(warnings_));
  }
  trial.time_us = measurement.median_us;
  trial.spread_us = measurement.spread_us;
  trial.noise_us = measurement.noise_us;
  trial.samples = measurement.samples_us.size();
  trial.dropped_early = measurement.gave_up;
}

void Candidates::note_passed(const Trial& trial) {
  time_limit_ =
      std::min(time_limit_, std::max(kLeastTimeLimit, Seconds(kHangFactor * trial.check_seconds)));
}

void Candidates::run(Trial& trial, const SamplingRule& rule) {
  if (!has_reference_) {
    if (!unexpected_.empty()) {
      expect_outputs_of_first();
    }
    if (first_plan_.bytes_of(BufferRole::kInPlace) > 0) {
      make_work_show();
    }
    has_reference_ = true;
  }
  // A worker that was killed from outside is no fault of the candidate's, so it gets a second try.
  for (const bool last_try : {false, true}) {
    try {
      return check_and_time(trial, rule);
    } catch (const Error& failure) {
      context_.cancellation.check();
      rig_.spoil();
      const Reason reason = failure.detail().reason;
      if (reason == Reason::kKernelTimeout) {
        return fail(trial, TrialStatus::kTimeout, failure.what());
      }
      if (reason == Reason::kWorkerDied && !last_try) {
        continue;
      }
      trial.by_chance = reason == Reason::kWorkerDied || reason == Reason::kOutOfMemory;
      if (reason == Reason::kKernelFault || trial.by_chance) {
        const std::string& printed = failure.detail().printed;
        return fail(trial, TrialStatus::kFault,
                    failure.what() + (printed.empty() ? "" : "\n" + printed));
      }
      // What the device or the emulator cannot launch, or what does not fit in its memory. An
      // operator's limit may be raised, so passing it is not remembered.
      trial.by_chance = reason == Reason::kOverLimit;
      if (trial.by_chance || reason == Reason::kBadArgument || reason == Reason::kTooLarge ||
          failure.code() == Code::kUnimplemented) {
        return fail(trial, TrialStatus::kCompileError, failure.what());
      }
      throw;
    }
  }
}

}  // namespace kiln
