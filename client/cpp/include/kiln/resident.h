// Tensors that belong to a Workspace: on its device, or in memory shared with its server.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>

#include "kiln/options.h"
#include "kiln/tensor.h"

namespace kiln::client {

class SharedArray;

// A tensor on a workspace's device. Copies name the same tensor, which is freed with the last of
// them. Each keeps the workspace open.
class Resident {
 public:
  DType dtype() const;
  const Shape& shape() const;
  // Its name in the protocol.
  uint64_t handle() const;

  Tensor download(const CallOptions& limits = {}) const;

  // These need the same dtype and shape on both sides. If they throw, part may have been moved.
  void download(const SharedArray& into, const CallOptions& limits = {}) const;
  void write(const Tensor& elements, const CallOptions& limits = {}) const;
  void write(const SharedArray& elements, const CallOptions& limits = {}) const;

  // Frees it now, for every copy. Doing so again does nothing.
  void free(const CallOptions& limits = {}) const;

 private:
  friend struct Internals;
  struct State;
  explicit Resident(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

// A writable array in this process, which a server on the same host reads and writes in place.
// Leave it alone while a call uses it. Copies share the elements, and each keeps the workspace
// open.
class SharedArray {
 public:
  DType dtype() const;
  const Shape& shape() const;
  // False if the server cannot see it. It works all the same: the elements then travel in chunks.
  bool is_shared() const;

  std::span<std::byte> bytes() const;
  // Throws unless T is the array's dtype.
  template <Element T>
  std::span<T> elements() const {
    const std::span<const T> view = tensor().elements<T>();
    return {const_cast<T*>(view.data()), view.size()};
  }
  // A view of the same memory, which may outlive the array and the workspace.
  Tensor tensor() const;

 private:
  friend struct Internals;
  struct State;
  explicit SharedArray(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

}  // namespace kiln::client
