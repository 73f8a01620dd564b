// Moves bytes between this process and a resident tensor, several pieces at a time.
#pragma once

#include <cstdint>
#include <span>

#include "client/cpp/workspace/session.h"

namespace kiln::client {

// Tells a call's progress callback of all that the call moves in one direction.
class Meter {
 public:
  Meter(const Deadline& deadline, Direction direction, uint64_t total_bytes)
      : deadline_(deadline), progress_{.direction = direction, .total_bytes = total_bytes} {}

  const Deadline& deadline() const { return deadline_; }
  void add(uint64_t bytes);

 private:
  const Deadline& deadline_;
  Progress progress_;
};

// `region` is the handle of the shared memory that the bytes fill, or 0 for ordinary memory.
void write_bytes(Session& session, uint64_t handle, const Tensor& from, uint64_t region,
                 Meter& meter);
void read_bytes(Session& session, uint64_t handle, std::span<std::byte> into, uint64_t region,
                Meter& meter);

// The most bytes of tensors to put in one request, and in one output of a response.
uint64_t inline_input_bytes(const Session& session);
uint64_t inline_output_bytes(const Session& session);

}  // namespace kiln::client
