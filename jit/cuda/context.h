// Owns a GPU's primary context, and the driver through which it is reached.
#pragma once

#include "jit/cuda/driver.h"

namespace kiln::cuda {

class Context {
 public:
  explicit Context(int ordinal);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  // The driver, with this context current on the calling thread.
  const Driver& enter() const noexcept;
  CUdevice device() const { return device_; }

 private:
  Driver driver_;
  CUdevice device_ = 0;
  CUcontext context_ = nullptr;
};

}  // namespace kiln::cuda
