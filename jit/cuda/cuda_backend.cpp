#include "jit/cuda/cuda_backend.h"

#include "jit/cuda/captured_output.h"
#include "jit/cuda/ipc_mappings.h"
#include "jit/cuda/stream.h"
#include "jit/launch/driver/module.h"

namespace kiln {
namespace {

class CudaBackend final : public Backend {
 public:
  CudaBackend(int ordinal, bool capture_output, std::filesystem::path cupti)
      : cupti_(std::move(cupti)),
        output_(capture_output ? std::make_unique<cuda::CapturedOutput>() : nullptr),
        context_(ordinal),
        facts_(cuda::read_facts(context_.driver(), ordinal)),
        memory_(context_),
        idle_stream_(context_, memory_, cupti_) {}

  const DeviceFacts& facts() const override { return facts_; }

  std::unique_ptr<Stream> make_stream() override {
    return std::make_unique<cuda::CudaStream>(context_, memory_, cupti_);
  }

  std::unique_ptr<Module> load(const std::string& code) override {
    return std::make_unique<cuda::CudaModule>(context_, code);
  }

  std::shared_ptr<void> pin(std::span<std::byte> memory) override {
    if (context_.enter().host_register(memory.data(), memory.size(), 0) != CUDA_SUCCESS) {
      return nullptr;  // Copies from pageable memory are slower, and as right.
    }
    return {memory.data(), [this](void* start) { context_.enter().host_unregister(start); }};
  }

  ForeignMemory open_ipc(const std::string& handle) override { return ipc_.open(handle); }

  MemoryUse memory_use() override { return memory_.use(); }
  void trim() override { memory_.trim(); }

  std::string take_printed() override { return output_ ? output_->take() : ""; }

  bool poisoned() override {
    return cuda::is_fault(context_.enter().stream_query(idle_stream_.handle()));
  }

 private:
  std::filesystem::path cupti_;
  std::unique_ptr<cuda::CapturedOutput> output_;
  cuda::Context context_;
  DeviceFacts facts_;
  cuda::DeviceMemory memory_;
  cuda::CudaStream idle_stream_;
  cuda::IpcMappings ipc_{context_};
};

}  // namespace

std::unique_ptr<Backend> make_cuda_backend(int ordinal, bool capture_output,
                                           const std::filesystem::path& cupti) {
  return std::make_unique<CudaBackend>(ordinal, capture_output, cupti);
}

}  // namespace kiln
