#include "client/cpp/workspace/stream.h"

#include <google/protobuf/io/coded_stream.h>
#include <grpcpp/alarm.h>
#include <grpcpp/channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/support/proto_buffer_reader.h>

#include <atomic>
#include <deque>
#include <optional>
#include <utility>

#include "base/spinning.h"
#include "kiln/v1/kiln.pb.h"

namespace kiln::client {
namespace {

// Long enough for a small call to a server on this host.
constexpr std::chrono::microseconds kAnswerSpin{300};

gpr_timespec grpc_time(Deadline::Clock::time_point time) {
  const std::chrono::nanoseconds left = time - Deadline::Clock::now();
  return left.count() <= 0 ? gpr_time_0(GPR_CLOCK_MONOTONIC)
                           : gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC),
                                          gpr_time_from_nanos(left.count(), GPR_TIMESPAN));
}

// Copies a chunk from gRPC's buffers straight to its place. False if the response is anything else.
bool read_chunk(grpc::ByteBuffer& bytes, std::span<std::byte> into, v1::WorkspaceResponse& out) {
  constexpr uint32_t kIdTag = v1::WorkspaceResponse::kRequestIdFieldNumber << 3;
  constexpr uint32_t kChunkTag = v1::WorkspaceResponse::kChunkFieldNumber << 3 | 2;
  grpc::ProtoBufferReader reader(&bytes);
  google::protobuf::io::CodedInputStream input(&reader);
  uint64_t id = 0;
  uint64_t size = 0;
  if (input.ReadTag() != kIdTag || !input.ReadVarint64(&id) || input.ReadTag() != kChunkTag ||
      !input.ReadVarint64(&size) || size != into.size() ||
      !input.ReadRaw(into.data(), static_cast<int>(size))) {
    return false;
  }
  out.set_request_id(id);
  out.mutable_chunk();
  return true;
}

}  // namespace

// gRPC allows one write and one read at a time. Each is tagged with the address of its flag.
struct Stream::State {
  const Channel* channel = nullptr;
  grpc::CompletionQueue queue;
  grpc::ClientContext context;
  Link link;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> rpc;
  std::deque<grpc::ByteBuffer> outbox;
  std::deque<grpc::ByteBuffer> inbox;
  grpc::ByteBuffer arriving;
  bool writing = true;  // Starting the call counts as a write.
  bool reading = true;
  bool read_is_due = false;
  bool finishing = false;
  bool writable = true;
  bool answers_quickly = false;  // The last answer came within a spin.
  grpc::Status status;

  bool ended() const { return !reading && !finishing; }

  void write_next() {
    if (!writing && writable && !outbox.empty()) {
      writing = true;
      rpc->Write(outbox.front(), &writing);
      outbox.pop_front();
    }
  }

  // Handles one event. False if none came in time.
  bool step(gpr_timespec until) {
    // Started as late as can be. Before the next request is written, it would make gRPC send a
    // window update in a packet of its own, and wake the server for it.
    if (std::exchange(read_is_due, false)) {
      rpc->Read(&arriving, &reading);
    }
    void* tag = nullptr;
    bool ok = false;
    if (queue.AsyncNext(&tag, &ok, until) != grpc::CompletionQueue::GOT_EVENT) {
      return false;
    }
    if (tag == &writing) {
      writing = false;
      writable = writable && ok;
      write_next();
    } else if (tag == &reading && ok) {
      inbox.emplace_back().Swap(&arriving);
      read_is_due = true;
    } else if (tag == &reading) {
      reading = writable = false;
      finishing = true;
      rpc->Finish(&status, &finishing);
    } else if (tag == &finishing) {
      finishing = false;
    }
    return true;
  }

  // One thread of the process at a time, so that many callers do not take the server's cores.
  void spin_for_answer(Deadline::Clock::time_point until) {
    static const bool may_spin = has_cores_to_spin();
    static std::atomic<bool> taken = false;
    if (may_spin && answers_quickly && !taken.exchange(true)) {
      const std::shared_ptr<void> held(nullptr, [](void*) { taken = false; });
      while (inbox.empty() && reading && Deadline::Clock::now() < until) {
        step(gpr_time_0(GPR_CLOCK_MONOTONIC));
      }
    }
  }

  [[noreturn]] void throw_ending() const {
    try {
      channel->fail(
          status.ok() ? grpc::Status(grpc::StatusCode::UNAVAILABLE, "it ended the stream") : status,
          "Workspace", link, Deadline({}));
    } catch (const Disconnected&) {
      throw;
    } catch (const Error& error) {
      if (error.code() == Code::kUnavailable || error.code() == Code::kCancelled) {
        throw Disconnected(error.what(), error.detail());
      }
      throw;
    }
  }
};

Stream::Stream(const Channel& channel, const Link& link) : state_(std::make_unique<State>()) {
  State& state = *state_;
  state.channel = &channel;
  channel.authorise(state.context);
  // As for a unary call: lets gRPC notice that an idle connection has closed.
  state.step(gpr_time_0(GPR_CLOCK_MONOTONIC));
  state.link = channel.usable_link(link);
  state.rpc = grpc::GenericStub(state.link)
                  .PrepareCall(&state.context, "/kiln.v1.Kiln/Workspace", &state.queue);
  state.rpc->StartCall(&state.writing);
  state.rpc->Read(&state.arriving, &state.reading);
}

Stream::~Stream() {
  State& state = *state_;
  state.writable = false;
  state.context.TryCancel();
  const gpr_timespec forever = gpr_inf_future(GPR_CLOCK_MONOTONIC);
  while (state.writing || !state.ended()) {
    state.step(forever);
  }
  state.queue.Shutdown();
  while (state.step(forever)) {
  }
}

const Link& Stream::link() const { return state_->link; }

void Stream::send(const WireRequest& request) {
  state_->outbox.push_back(assemble(request));
  state_->write_next();
}

void Stream::flush(Deadline::Clock::time_point until) {
  while (state_->writable && !state_->outbox.empty() && state_->step(grpc_time(until))) {
  }
}

bool Stream::await(Deadline::Clock::time_point until, const std::stop_token& stop) {
  State& state = *state_;
  const auto spin_end = Deadline::Clock::now() + kAnswerSpin;
  state.spin_for_answer(std::min(until, spin_end));
  std::optional<grpc::Alarm> alarm;
  const std::stop_callback wake(
      stop, [&] { alarm.emplace().Set(&state.queue, gpr_time_0(GPR_CLOCK_MONOTONIC), nullptr); });
  while (state.inbox.empty()) {
    if (state.ended()) {
      state.throw_ending();
    }
    // Once the reading has failed, the status is at hand.
    const gpr_timespec limit =
        state.finishing ? gpr_inf_future(GPR_CLOCK_MONOTONIC) : grpc_time(until);
    if (stop.stop_requested() || !state.step(limit)) {
      state.answers_quickly = false;
      return false;
    }
  }
  state.answers_quickly = Deadline::Clock::now() < spin_end;
  return true;
}

v1::WorkspaceResponse Stream::take(std::span<std::byte> chunk) {
  grpc::ByteBuffer bytes;
  bytes.Swap(&state_->inbox.front());
  state_->inbox.pop_front();
  v1::WorkspaceResponse response;
  if (chunk.empty() || !read_chunk(bytes, chunk, response)) {
    parse(bytes, response, state_->channel->address());
  }
  return response;
}

}  // namespace kiln::client
