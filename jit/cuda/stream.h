// A CUDA stream, with the events that time it.
#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "jit/cuda/device_memory.h"
#include "jit/cuda/gate.h"
#include "jit/cuda/texture.h"
#include "jit/device/backend.h"
#include "jit/launch/driver/context.h"
#include "jit/launch/driver/cuda_queue.h"

namespace kiln::cuda {

class CudaStream final : public Stream {
 public:
  CudaStream(const Context& context, DeviceMemory& memory, const std::filesystem::path& cupti);
  CudaStream(const CudaStream&) = delete;
  CudaStream& operator=(const CudaStream&) = delete;
  ~CudaStream() override;

  DeviceAddress allocate(uint64_t bytes) override { return memory_.allocate(bytes, stream_); }
  void release(DeviceAddress address) noexcept override { memory_.release(address, stream_); }
  void write(DeviceAddress to, std::span<const std::byte> from) override {
    queue().write(to, from);
  }
  void read(std::span<std::byte> to, DeviceAddress from) override;
  void copy(DeviceAddress to, DeviceAddress from, uint64_t bytes) override {
    queue().copy(to, from, bytes);
  }
  void fill(DeviceAddress to, uint8_t value, uint64_t bytes) override {
    queue().fill(to, value, bytes);
  }
  DeviceAddress reach(void* pinned) override;
  void launch(const KernelCall& call, const Cancellation& cancellation) override {
    queue().launch(call, cancellation);
  }
  std::shared_ptr<const uint64_t> make_texture(DeviceAddress texels,
                                               const TextureFormat& format) override {
    return cuda::make_texture(context_, stream_, texels, format);
  }
  TensorMapBytes describe(const TensorMap& map, DType dtype, DeviceAddress start) override {
    return queue().describe(map, dtype, start);
  }
  Profile profile(const std::function<void()>& prepare, const std::function<void()>& run) override;
  std::shared_ptr<void> hold() override {
    return (gate_ ? *gate_ : gate_.emplace(context_)).close(stream_);
  }
  void mark(size_t slot) override;
  bool overtook(size_t slot) override;
  double elapsed_us(size_t from_slot, size_t to_slot) override;
  void wait() override;

  CUstream handle() const { return stream_; }

 private:
  CudaQueue queue() const { return {context_.enter(), stream_}; }

  const Context& context_;
  DeviceMemory& memory_;
  const std::filesystem::path& cupti_;
  CUstream stream_ = nullptr;
  std::vector<CUevent> events_;
  std::optional<Gate> gate_;
};

}  // namespace kiln::cuda
