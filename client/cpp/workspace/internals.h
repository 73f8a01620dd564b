// What Resident and SharedArray hold, for the rest of the library.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "kiln/resident.h"

namespace kiln::client {

class Meter;
class Session;
class SharedMemory;

// A tensor or a region on the server, freed with this object.
class OwnedHandle {
 public:
  OwnedHandle(std::shared_ptr<Session> session, uint64_t value)
      : session_(std::move(session)), value_(value), owned_(value != 0) {}
  ~OwnedHandle();

  const std::shared_ptr<Session>& session() const { return session_; }
  uint64_t value() const { return value_; }
  bool owned() const { return owned_; }
  // Returns whether it was still owned.
  bool disown() { return owned_.exchange(false); }

 private:
  std::shared_ptr<Session> session_;
  uint64_t value_;
  std::atomic<bool> owned_;
};

struct Resident::State {
  OwnedHandle handle;
  DType dtype;
  Shape shape;
};

struct SharedArray::State {
  OwnedHandle region;  // 0 if the server cannot see the memory.
  std::span<std::byte> bytes;
  Tensor view;
};

struct Internals {
  static Resident resident(const std::shared_ptr<Session>& session, uint64_t handle, DType dtype,
                           Shape shape);
  static SharedArray shared_array(const std::shared_ptr<Session>& session, uint64_t region,
                                  DType dtype, Shape shape,
                                  const std::shared_ptr<SharedMemory>& memory);

  static const OwnedHandle& handle(const Resident& tensor) { return tensor.state_->handle; }
  static const OwnedHandle& region(const SharedArray& array) { return array.state_->region; }
};

// The array's region if `session` has it, and otherwise 0.
uint64_t region_in(const Session& session, const SharedArray& array);
// Throws unless `session` holds the tensor.
void check_held(const Session& session, const Resident& tensor);

Tensor download(const Resident& tensor, Meter& meter);
void download(const Resident& tensor, const SharedArray& into, Meter& meter);

}  // namespace kiln::client
