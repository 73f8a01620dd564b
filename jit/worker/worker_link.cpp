#include "jit/worker/worker_link.h"

#include "jit/core/install_prefix.h"

namespace kiln {
namespace {

constexpr size_t kLines = 4;

// Long enough to destroy a context, which tools such as compute-sanitizer wait for.
constexpr std::chrono::seconds kExitGrace{5};

}  // namespace

WorkerLink::WorkerLink(Spawner& spawner, const WorkerOptions& options,
                       const Cancellation& cancellation)
    : patience_(options.patience),
      shared_(kLines * sizeof(Staging)),
      lines_(kLines,
             [this] {
               const std::lock_guard lock(unused_mutex_);
               std::unique_ptr<Line> line = std::move(unused_lines_.back());
               unused_lines_.pop_back();
               return line;
             }),
      process_(spawner.spawn({.program = child_program("kiln-worker")})) {
  std::vector<Channel> far_ends;
  std::vector<int> descriptors{shared_.descriptor()};
  for (size_t i = 0; i < kLines; ++i) {
    auto [ours, theirs] = Channel::pair();
    descriptors.push_back(far_ends.emplace_back(std::move(theirs)).descriptor());
    unused_lines_.push_back(std::make_unique<Line>(
        Line{std::move(ours), reinterpret_cast<Staging*>(shared_.bytes().data()) + i}));
  }
  Channel& control = process_->channel();
  control.send(encode(WorkerSetup{options.device, options.module_bytes}), descriptors);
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

void WorkerLink::report_death() {
  throw error(Code::kUnavailable, Reason::kWorkerDied,
              "the worker process {}; it is being replaced, so the call can be made again",
              process_->end(std::chrono::milliseconds(200)));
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

WorkerReply WorkerLink::checked(std::string bytes) {
  auto reply = decode<WorkerReply>(std::move(bytes));
  if (reply.poisoned) {
    process_->end();
  }
  if (reply.failure) {
    reply.failure->raise();
  }
  return reply;
}

WorkerReply WorkerLink::exchange(Line& line, const WorkerRequest& request,
                                 const Cancellation& cancellation,
                                 std::span<const int> descriptors) {
  cancellation.check();
  line.staging->cancel = false;
  if (!line.channel.send(encode_request(request), descriptors)) {
    report_death();
  }
  try {
    return checked(await(line.channel, line.staging, cancellation));
  } catch (const Error& failure) {
    if (failure.code() == Code::kCancelled) {
      cancellation.check();  // Only this side knows whether it was the deadline.
    }
    throw;
  }
}

WorkerReply WorkerLink::exchange_control(const WorkerRequest& request) {
  const std::lock_guard lock(control_mutex_);
  if (!process_->channel().send(encode_request(request))) {
    report_death();
  }
  return checked(await(process_->channel(), nullptr, {}));
}

}  // namespace kiln
