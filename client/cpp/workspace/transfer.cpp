#include "client/cpp/workspace/transfer.h"

#include <algorithm>
#include <cstring>

#include "client/cpp/encode.h"

namespace kiln::client {
namespace {

constexpr uint64_t kMiB = 1 << 20;
constexpr uint64_t kChunkBytes = kMiB;
constexpr uint64_t kChunksInFlight = 16;
constexpr uint64_t kSlotBytes = 4 * kMiB;
constexpr uint64_t kSlots = 4;
// Shared arrays are split only so that progress shows and a stop is prompt.
constexpr uint64_t kInPlaceBytes = 256 * kMiB;
// What a message holds beside a chunk's bytes.
constexpr uint64_t kChunkOverhead = 64;

// How one transfer's bytes travel on one stream.
struct Route {
  uint64_t piece_bytes = 0;
  uint64_t in_flight = 0;
  uint64_t region = 0;           // 0: inside the messages.
  std::span<std::byte> staging;  // Empty unless the region is the stream's staging memory.

  uint64_t region_offset(uint64_t offset) const {
    return staging.empty() ? offset : offset / piece_bytes % in_flight * piece_bytes;
  }
  std::byte* slot(uint64_t offset) const { return &staging[region_offset(offset)]; }
};

void prepare_staging(Session& session, Staging& staging, const Deadline& deadline) {
  if (staging.memory || !session.may_share()) {
    return;
  }
  std::unique_ptr<SharedMemory> memory;
  try {
    memory = std::make_unique<SharedMemory>(kSlots * kSlotBytes);
  } catch (const Error&) {
    return;  // Chunks need no shared memory.
  }
  if (const uint64_t region = session.share(*memory, deadline)) {
    staging = {std::move(memory), region};
  }
}

Route choose_route(Session& session, Attachment& attachment, uint64_t bytes, uint64_t region,
                   const Deadline& deadline) {
  if (region != 0) {
    return {.piece_bytes = kInPlaceBytes, .in_flight = 2, .region = region};
  }
  Staging& staging = attachment.staging();
  // Setting up the memory costs more than sending a few chunks.
  if (bytes > kSlotBytes) {
    prepare_staging(session, staging, deadline);
  }
  if (staging.memory) {
    return {kSlotBytes, kSlots, staging.region, staging.memory->bytes()};
  }
  const uint64_t message = std::max(session.opened().max_message_bytes(), 2 * kChunkOverhead);
  return {.piece_bytes = std::min(kChunkBytes, message - kChunkOverhead),
          .in_flight = kChunksInFlight};
}

WireRequest copy_request(Direction direction, uint64_t handle, const Route& route, uint64_t offset,
                         uint64_t bytes) {
  v1::WorkspaceRequest request;
  v1::CopyBytes& copy = *request.mutable_copy();
  const bool up = direction == Direction::kUpload;
  v1::ResidentPlace& resident =
      *(up ? copy.mutable_target() : copy.mutable_source())->mutable_resident();
  resident.set_handle(handle);
  resident.set_offset(offset);
  v1::SharedMemory& shared =
      *(up ? copy.mutable_source() : copy.mutable_target())->mutable_shared_memory();
  shared.set_region(route.region);
  shared.set_offset(route.region_offset(offset));
  copy.set_bytes(bytes);
  return whole(request);
}

// Starts pieces ahead and finishes them in order. On a new stream it goes on from the first piece
// that was not answered.
template <typename Start, typename Finish>
void pipeline(Session& session, uint64_t total, uint64_t region, Meter& meter, Start start,
              Finish finish) {
  uint64_t done = 0;
  session.repeating(meter.deadline(), [&](Attachment& attachment) {
    const Route route = choose_route(session, attachment, total - done, region, meter.deadline());
    const auto piece_at = [&](uint64_t at) { return std::min(route.piece_bytes, total - at); };
    for (uint64_t started = done; done < total;) {
      while (started < total && started - done < route.in_flight * route.piece_bytes) {
        attachment.send(start(route, started, piece_at(started)));
        started += piece_at(started);
      }
      const uint64_t bytes = piece_at(done);
      finish(attachment, route, done, bytes);
      done += bytes;
      meter.add(bytes);
    }
  });
}

}  // namespace

void Meter::add(uint64_t bytes) {
  progress_.done_bytes += bytes;
  if (const auto& report = deadline_.options().progress) {
    report(progress_);
  }
}

void write_bytes(Session& session, uint64_t handle, const Tensor& from, uint64_t region,
                 Meter& meter) {
  const auto start = [&](const Route& route, uint64_t offset, uint64_t bytes) {
    const std::span<const std::byte> piece = from.bytes().subspan(offset, bytes);
    if (route.region == 0) {
      return encode_write(handle, offset,
                          {DType::kUInt8, {static_cast<int64_t>(bytes)}, piece, from.owner()});
    }
    if (!route.staging.empty()) {
      std::memcpy(route.slot(offset), piece.data(), bytes);
    }
    return copy_request(Direction::kUpload, handle, route, offset, bytes);
  };
  const auto finish = [&](Attachment& attachment, const Route&, uint64_t, uint64_t) {
    attachment.receive(meter.deadline());
  };
  pipeline(session, from.bytes().size(), region, meter, start, finish);
}

void read_bytes(Session& session, uint64_t handle, std::span<std::byte> into, uint64_t region,
                Meter& meter) {
  const auto start = [&](const Route& route, uint64_t offset, uint64_t bytes) {
    if (route.region != 0) {
      return copy_request(Direction::kDownload, handle, route, offset, bytes);
    }
    v1::WorkspaceRequest request;
    request.mutable_read()->set_handle(handle);
    request.mutable_read()->set_offset(offset);
    request.mutable_read()->set_bytes(bytes);
    return whole(request);
  };
  const auto finish = [&](Attachment& attachment, const Route& route, uint64_t offset,
                          uint64_t bytes) {
    const std::span<std::byte> piece = into.subspan(offset, bytes);
    attachment.receive(meter.deadline(), route.region == 0 ? piece : std::span<std::byte>());
    if (!route.staging.empty()) {
      std::memcpy(piece.data(), route.slot(offset), bytes);
    }
  };
  pipeline(session, into.size(), region, meter, start, finish);
}

// The fractions leave room for the rest of the request, and for a response's other outputs.
uint64_t inline_input_bytes(const Session& session) {
  return std::min(session.channel().options().inline_bytes,
                  session.opened().max_message_bytes() / 2);
}

uint64_t inline_output_bytes(const Session& session) {
  return std::max<uint64_t>(1, std::min(session.channel().options().inline_bytes,
                                        session.opened().max_message_bytes() / 16));
}

}  // namespace kiln::client
