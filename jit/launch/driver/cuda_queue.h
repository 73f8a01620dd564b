// A CUDA stream that someone else owns, as a Queue.
#pragma once

#include "jit/launch/driver/driver.h"
#include "jit/launch/queue.h"

namespace kiln::cuda {

// The stream's context must be current in each call.
class CudaQueue final : public Queue {
 public:
  CudaQueue(const Driver& driver, CUstream stream) : driver_(driver), stream_(stream) {}

  void write(DeviceAddress to, std::span<const std::byte> from) override;
  void copy(DeviceAddress to, DeviceAddress from, uint64_t bytes) override;
  void fill(DeviceAddress to, uint8_t value, uint64_t bytes) override;
  TensorMapBytes describe(const TensorMap& map, DType dtype, DeviceAddress start) override;
  void launch(const KernelCall& call, const Cancellation& cancellation) override;

 private:
  const Driver& driver_;
  CUstream stream_;
};

}  // namespace kiln::cuda
