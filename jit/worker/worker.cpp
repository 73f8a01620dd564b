#include "jit/worker/worker.h"

namespace kiln {
namespace {

// After this long without work, pooled memory goes back to the GPU's other users.
constexpr std::chrono::seconds kIdleBeforeTrim{2};

}  // namespace

void Worker::serve(Channel& channel, Staging* staging) {
  while (auto message = channel.receive()) {
    Exchange exchange{.descriptors = std::move(message->descriptors)};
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

void Worker::keep(BufferId id, BufferPtr buffer) {
  const std::lock_guard lock(mutex_);
  buffers_[id] = std::move(buffer);
}

Slice Worker::find(const RemoteSlice& slice) {
  const std::lock_guard lock(mutex_);
  return {slice.buffer != 0 ? buffers_.at(slice.buffer) : nullptr, slice.offset};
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
  keep(request.buffer, device_.allocate(request.bytes, request.start, exchange.cancellation));
}

void Worker::handle(const ImportRequest& request, Exchange& exchange) {
  BufferPtr buffer =
      request.ipc_handle
          ? device_.open_ipc(*request.ipc_handle, exchange.cancellation)
          : device_.map_shared(exchange.descriptors.at(0).get(), exchange.cancellation);
  exchange.reply.imported_bytes = buffer->bytes();
  keep(request.buffer, std::move(buffer));
}

void Worker::handle(const CopyRequest& request, Exchange& exchange) {
  device_.copy(find(request.to), find(request.from), request.bytes, exchange.cancellation);
}

void Worker::handle(const ReleaseRequest& request, Exchange& /*exchange*/) {
  std::unique_lock lock(mutex_);
  const auto released = buffers_.extract(request.buffer);
  lock.unlock();
}

void Worker::handle(const TransferRequest& request, Exchange& exchange) {
  const std::span<std::byte> bytes = exchange.staging.first(request.bytes);
  const auto [buffer, offset] = find(request.place);
  if (request.to_device) {
    device_.write(*buffer, offset, bytes, exchange.cancellation);
  } else {
    device_.read(bytes, *buffer, offset, exchange.cancellation);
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
    execution.bindings.push_back({.resident = find(staged.resident),
                                  .source = slice(staged.copy_in),
                                  .sink = slice(staged.copy_out)});
  }
  exchange.reply.times_us = device_.run_loaded(execution, images, exchange.cancellation);
}

}  // namespace kiln
