#include "kiln/resident.h"

#include "client/cpp/bad_input.h"
#include "client/cpp/encode.h"
#include "client/cpp/files/input_file.h"
#include "client/cpp/workspace/internals.h"
#include "client/cpp/workspace/transfer.h"

namespace kiln::client {
namespace {

Session& session_of(const Resident& tensor) {
  Session& session = *Internals::handle(tensor).session();
  check_held(session, tensor);
  return session;
}

void check_alike(const Resident& resident, const Tensor& local) {
  if (resident.dtype() != local.dtype() || resident.shape() != local.shape()) {
    throw bad_input(
        "the resident tensor is {} {}, and the one in this process {} {}; they must "
        "be alike",
        dtype_name(resident.dtype()), shape_text(resident.shape()), dtype_name(local.dtype()),
        shape_text(local.shape()));
  }
}

void overwrite(const Resident& tensor, const Tensor& from, uint64_t region,
               const CallOptions& limits) {
  check_alike(tensor, from);
  const Deadline deadline(limits);
  Meter meter(deadline, Direction::kUpload, from.bytes().size());
  write_bytes(session_of(tensor), tensor.handle(), from, region, meter);
}

}  // namespace

OwnedHandle::~OwnedHandle() {
  if (owned_) {
    session_->discard(value_);
  }
}

Resident Internals::resident(const std::shared_ptr<Session>& session, uint64_t handle, DType dtype,
                             Shape shape) {
  // NOLINTNEXTLINE(modernize-make-shared): the handle cannot be moved into place.
  return Resident(std::shared_ptr<Resident::State>(
      new Resident::State{{session, handle}, dtype, std::move(shape)}));
}

SharedArray Internals::shared_array(const std::shared_ptr<Session>& session, uint64_t region,
                                    DType dtype, Shape shape,
                                    const std::shared_ptr<SharedMemory>& memory) {
  // NOLINTNEXTLINE(modernize-make-shared): as above.
  return SharedArray(std::shared_ptr<SharedArray::State>(new SharedArray::State{
      {session, region}, memory->bytes(), {dtype, std::move(shape), memory->bytes(), memory}}));
}

uint64_t region_in(const Session& session, const SharedArray& array) {
  const OwnedHandle& region = Internals::region(array);
  return region.session().get() == &session ? region.value() : 0;
}

void check_held(const Session& session, const Resident& tensor) {
  const OwnedHandle& handle = Internals::handle(tensor);
  const bool foreign = handle.session().get() != &session;
  if (foreign || !handle.owned()) {
    throw Error(Code::kNotFound,
                foreign ? "the resident tensor belongs to another workspace; download it from there"
                        : "the resident tensor was freed",
                {.reason = Reason::kUnknownHandle});
  }
}

Tensor download(const Resident& tensor, Meter& meter) {
  Session& session = session_of(tensor);
  const Buffer buffer(byte_count(tensor.dtype(), tensor.shape()));
  read_bytes(session, tensor.handle(), buffer.bytes, 0, meter);
  return {tensor.dtype(), tensor.shape(), buffer.bytes, buffer.owner};
}

void download(const Resident& tensor, const SharedArray& into, Meter& meter) {
  check_alike(tensor, into.tensor());
  Session& session = session_of(tensor);
  read_bytes(session, tensor.handle(), into.bytes(), region_in(session, into), meter);
}

DType Resident::dtype() const { return state_->dtype; }

const Shape& Resident::shape() const { return state_->shape; }

uint64_t Resident::handle() const { return state_->handle.value(); }

Tensor Resident::download(const CallOptions& limits) const {
  const Deadline deadline(limits);
  Meter meter(deadline, Direction::kDownload, byte_count(dtype(), shape()));
  return client::download(*this, meter);
}

void Resident::download(const SharedArray& into, const CallOptions& limits) const {
  const Deadline deadline(limits);
  Meter meter(deadline, Direction::kDownload, into.bytes().size());
  client::download(*this, into, meter);
}

void Resident::write(const Tensor& elements, const CallOptions& limits) const {
  overwrite(*this, elements, 0, limits);
}

void Resident::write(const SharedArray& elements, const CallOptions& limits) const {
  overwrite(*this, elements.tensor(), region_in(session_of(*this), elements), limits);
}

void Resident::free(const CallOptions& limits) const {
  if (!state_->handle.disown()) {
    return;
  }
  Session& session = *state_->handle.session();
  try {
    session.ask(encode_free({handle()}), Deadline(limits));
  } catch (const Error& error) {
    // It is gone already if the workspace is, or if only the answer to a first try was lost.
    if (error.code() != Code::kNotFound) {
      session.discard(handle());
      throw;
    }
  }
}

DType SharedArray::dtype() const { return state_->view.dtype(); }

const Shape& SharedArray::shape() const { return state_->view.shape(); }

bool SharedArray::is_shared() const { return state_->region.value() != 0; }

std::span<std::byte> SharedArray::bytes() const { return state_->bytes; }

Tensor SharedArray::tensor() const { return state_->view; }

}  // namespace kiln::client
