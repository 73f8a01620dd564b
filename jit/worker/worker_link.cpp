#include "jit/worker/worker_link.h"

#include "base/spinning.h"
#include "jit/core/process/confinement.h"
#include "jit/core/process/install_prefix.h"

namespace kiln {
namespace {

constexpr size_t kLines = 4;

// Long enough to destroy a context, which tools such as compute-sanitizer wait for.
constexpr std::chrono::seconds kExitGrace{5};

// In this time a kernel that was nearly done ends, and the emulator hands over what was printed.
constexpr std::chrono::milliseconds kStopGrace{100};

// Long enough for a small call, and for a client's turn between two of them.
constexpr std::chrono::microseconds kSpin{500};

// There may be many job workers, and a stray write by a job's kernel could reach a mailbox.
std::chrono::microseconds spin_for(const WorkerOptions& options) {
  return !options.for_jobs && has_cores_to_spin() ? kSpin : std::chrono::microseconds(0);
}

ChildOptions child_for(const WorkerOptions& options) {
  ChildOptions child{.program = child_program("kiln-worker"), .variables = {""}};
  if (options.unconfined) {
    return child;
  }
  // Those of the driver, the loader and the sanitizers.
  child.variables = {
      "CUDA_", "__CUDA_", "LD_", "GLIBC_TUNABLES=", "ASAN_", "LSAN_", "TSAN_", "UBSAN_"};
  if (landlock_available()) {
    child.arguments = {kConfineArgument};
    // Resolved for each worker, since a link to a secret is pointed elsewhere to replace it.
    for (const std::filesystem::path& secret : options.secrets) {
      std::error_code failure;
      const std::filesystem::path whole = std::filesystem::absolute(secret);
      const std::filesystem::path resolved = std::filesystem::weakly_canonical(whole, failure);
      child.arguments.push_back(failure ? whole : resolved);
    }
  }
  return child;
}

}  // namespace

WorkerLink::WorkerLink(Spawner& spawner, const WorkerOptions& options,
                       const Cancellation& cancellation)
    : patience_(options.patience),
      for_jobs_(options.for_jobs),
      spin_(spin_for(options)),
      shared_(kLines * sizeof(Staging)),
      lines_(kLines,
             [this] {
               const std::lock_guard lock(unused_mutex_);
               std::unique_ptr<Line> line = std::move(unused_lines_.back());
               unused_lines_.pop_back();
               return line;
             }),
      process_(spawner.spawn(child_for(options))) {
  std::vector<Channel> far_ends;
  std::vector<int> descriptors{shared_.descriptor()};
  for (size_t i = 0; i < kLines; ++i) {
    auto [ours, theirs] = Channel::pair();
    descriptors.push_back(far_ends.emplace_back(std::move(theirs)).descriptor());
    unused_lines_.push_back(std::make_unique<Line>(
        Line{std::move(ours), reinterpret_cast<Staging*>(shared_.bytes().data()) + i}));
  }
  Channel& control = process_->channel();
  control.send(
      encode(WorkerSetup{options.device, options.module_bytes, options.for_jobs,
                         static_cast<uint32_t>(spin_.count()), options.cupti, options.for_owner}),
      descriptors);
  hello_ = decode<WorkerHello>(await(control, nullptr, cancellation));
  if (hello_.failure) {
    hello_.failure->raise();
  }
}

WorkerLink::~WorkerLink() {
  unused_lines_.clear();
  lines_.clear();
  process_->end(kExitGrace);
}

void WorkerLink::end_with(const Error& cause) {
  if (const std::lock_guard lock(cause_mutex_); for_jobs_ && cause_.empty()) {
    cause_ = cause.what();
  }
  process_->end();
  throw cause;
}

void WorkerLink::report_death() {
  if (const std::lock_guard lock(cause_mutex_); !cause_.empty()) {
    throw error(Code::kUnavailable, Reason::kWorkerDied,
                "the worker process was ended by an earlier failure: {}", cause_);
  }
  throw error(Code::kUnavailable, Reason::kWorkerDied, "the worker process {}{}",
              process_->end(std::chrono::milliseconds(200)),
              for_jobs_ ? "" : "; it is being replaced, so the call can be made again");
}

// Once a request is sent its reply must be read, even by a caller who no longer wants it. A data
// channel's request may take as long as it needs until it is cancelled.
std::string WorkerLink::await(Channel& channel, Staging* staging,
                              const Cancellation& cancellation) {
  auto deadline = staging != nullptr ? Clock::time_point::max() : Clock::now() + patience_;
  while (!channel.wait_readable(Cancellation::kPollInterval)) {
    if (staging == nullptr) {
      cancellation.check();
    } else if (cancellation.fired() && !staging->cancel.exchange(true)) {
      deadline = Clock::now() + patience_;
    }
    if (Clock::now() > deadline) {
      process_->end();
      throw error(Code::kUnavailable, Reason::kWorkerDied,
                  "the worker process did not answer for {:g} s and was killed",
                  std::chrono::duration<double>(patience_).count());
    }
  }
  auto message = channel.receive();
  if (!message) {
    report_death();
  }
  return std::move(message->bytes);
}

WorkerReply WorkerLink::checked(WorkerReply reply) {
  if (reply.failure) {
    if (reply.poisoned) {
      end_with({reply.failure->code, reply.failure->message, reply.failure->detail});
    }
    reply.failure->raise();
  }
  return reply;
}

std::optional<std::string> WorkerLink::send(Line& line, const WorkerRequest& request,
                                            const Cancellation& cancellation,
                                            std::span<const int> descriptors) {
  cancellation.check();
  const std::string bytes = encode_request(request);
  Staging& staging = *line.staging;
  staging.cancel = false;
  const bool spins = spin_.count() > 0;
  if (spins) {
    staging.replies.open();
  }
  if (!descriptors.empty()) {
    staging.requests.pass_over();
  }
  if (!(spins && staging.requests.post(bytes)) && !line.channel.send(bytes, descriptors)) {
    report_death();
  }
  return spins ? staging.replies.collect(spin_) : std::nullopt;
}

WorkerReply WorkerLink::exchange(Line& line, const WorkerRequest& request,
                                 const Cancellation& cancellation,
                                 std::span<const int> descriptors) {
  std::optional<std::string> reply = send(line, request, cancellation, descriptors);
  try {
    return checked(decode<WorkerReply>(reply ? *std::move(reply)
                                             : await(line.channel, line.staging, cancellation)));
  } catch (const Error& failure) {
    if (failure.code() == Code::kCancelled) {
      cancellation.check();  // Only this side knows whether it was the deadline.
    }
    throw;
  }
}

WorkerReply WorkerLink::exchange_or_kill(Line& line, const WorkerRequest& request,
                                         std::chrono::duration<double> limit,
                                         const Cancellation& cancellation) {
  if (auto reply = send(line, request, cancellation, {})) {
    return checked(decode<WorkerReply>(*std::move(reply)));
  }
  const auto start = Clock::now();
  bool answered = false;
  do {
    answered = line.channel.wait_readable(Cancellation::kPollInterval);
  } while (!answered && !cancellation.fired() && Clock::now() - start < limit);
  line.staging->cancel = !answered;

  ErrorDetail detail;
  if (line.channel.wait_readable(kStopGrace)) {
    auto reply = decode<WorkerReply>(await(line.channel, line.staging, {}));
    if (!reply.failure || reply.failure->code != Code::kCancelled) {
      return checked(std::move(reply));
    }
    detail.printed = std::move(reply.failure->detail.printed);
  }
  try {
    cancellation.check();
  } catch (const Error& cause) {
    end_with({cause.code(), fmt::format("{} while its kernel ran", cause.what()), detail});
  }
  detail.reason = Reason::kKernelTimeout;
  end_with({Code::kDeadlineExceeded,
            fmt::format("a kernel was stopped at the time limit of {:g} s", limit.count()),
            detail});
}

WorkerReply WorkerLink::exchange_control(const WorkerRequest& request) {
  const std::lock_guard lock(control_mutex_);
  if (!process_->channel().send(encode_request(request))) {
    report_death();
  }
  return checked(decode<WorkerReply>(await(process_->channel(), nullptr, {})));
}

}  // namespace kiln
