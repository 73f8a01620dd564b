#include "jit/worker/worker.h"

namespace kiln {
namespace {

// After this long without work, pooled memory goes back to the GPU's other users.
constexpr std::chrono::seconds kIdleBeforeTrim{2};

}  // namespace

void Worker::serve(Channel& channel, Staging* staging) {
  while (auto message = channel.receive()) {
    Exchange exchange;
    if (staging != nullptr) {
      exchange.staging = staging->bytes;
      exchange.cancellation = Cancellation([staging] { return staging->cancel.load(); });
    }
    try {
      std::visit([&](const auto& request) { handle(request, exchange); },
                 decode_request(std::move(message->bytes)));
    } catch (const std::exception&) {
      exchange.reply.failure = Failure::of(current_error());
      exchange.reply.poisoned = device_.backend().poisoned();
    }
    if (staging != nullptr) {
      last_work_ = Clock::now();
    }
    channel.send(encode(exchange.reply));
  }
}

BufferPtr Worker::find(BufferId id) {
  const std::lock_guard lock(mutex_);
  return buffers_.at(id);
}

void Worker::handle(const PingRequest& /*request*/, Exchange& /*exchange*/) {
  if (Clock::now() - last_work_.load() > kIdleBeforeTrim) {
    device_.backend().trim();
  }
}

void Worker::handle(const UsageRequest& /*request*/, Exchange& exchange) {
  exchange.reply.usage = device_.usage();
}

void Worker::handle(const AllocateRequest& request, Exchange& exchange) {
  BufferPtr buffer = device_.allocate(request.bytes, exchange.cancellation);
  const std::lock_guard lock(mutex_);
  buffers_[request.buffer] = std::move(buffer);
}

void Worker::handle(const ReleaseRequest& request, Exchange& /*exchange*/) {
  std::unique_lock lock(mutex_);
  const auto released = buffers_.extract(request.buffer);
  lock.unlock();
}

void Worker::handle(const TransferRequest& request, Exchange& exchange) {
  const std::span<std::byte> bytes = exchange.staging.first(request.bytes);
  if (request.to_device) {
    device_.write(*find(request.buffer), request.offset, bytes, exchange.cancellation);
  } else {
    device_.read(bytes, *find(request.buffer), request.offset, exchange.cancellation);
  }
}

void Worker::handle(const ExecuteRequest& request, Exchange& exchange) {
  std::vector<LoadedImagePtr> images;
  for (const Image& image : request.images) {
    if (!images.emplace_back(device_.load(image))) {
      exchange.reply.needs_code = true;
      return;
    }
  }
  Execution execution{.plan = request.plan, .timing = request.timing};
  for (size_t i = 0; i < request.bindings.size(); ++i) {
    const StagedBinding& staged = request.bindings[i];
    const auto slice = [&](bool used) {
      return exchange.staging.subspan(staged.offset,
                                      used ? request.plan.buffers[i].spec.bytes() : 0);
    };
    execution.bindings.push_back({.resident = staged.buffer != 0 ? find(staged.buffer) : nullptr,
                                  .source = slice(staged.copy_in),
                                  .sink = slice(staged.copy_out)});
  }
  exchange.reply.times_us = device_.run_loaded(execution, images, exchange.cancellation);
}

}  // namespace kiln
