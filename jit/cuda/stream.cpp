#include "jit/cuda/stream.h"

#include "jit/cuda/counters/counters.h"

namespace kiln::cuda {

CudaStream::CudaStream(const Context& context, DeviceMemory& memory,
                       const std::filesystem::path& cupti)
    : context_(context), memory_(memory), cupti_(cupti) {
  const Driver& driver = context_.enter();
  driver.check(driver.stream_create(&stream_, CU_STREAM_NON_BLOCKING), "creating a stream");
}

CudaStream::~CudaStream() {
  const Driver& driver = context_.enter();
  for (CUevent event : events_) {
    driver.event_destroy(event);
  }
  driver.stream_destroy(stream_);
}

void CudaStream::read(std::span<std::byte> to, DeviceAddress from) {
  const Driver& driver = context_.enter();
  driver.check(driver.copy_to_host(to.data(), from, to.size(), stream_), "copying from the GPU");
}

DeviceAddress CudaStream::reach(void* pinned) {
  CUdeviceptr address = 0;
  return context_.enter().host_address(&address, pinned, 0) == CUDA_SUCCESS ? address : 0;
}

Profile CudaStream::profile(const std::function<void()>& prepare,
                            const std::function<void()>& run) {
  const auto waited_for = [this](const std::function<void()>& work) {
    return [this, &work] {
      work();
      wait();
    };
  };
  wait();
  return read_counters(cupti_, context_, waited_for(prepare), waited_for(run));
}

void CudaStream::mark(size_t slot) {
  const Driver& driver = context_.enter();
  while (events_.size() <= slot) {
    CUevent event = nullptr;
    driver.check(driver.event_create(&event, CU_EVENT_DEFAULT), "creating an event");
    events_.push_back(event);
  }
  driver.check(driver.event_record(events_[slot], stream_), "recording an event");
}

bool CudaStream::overtook(size_t slot) {
  return context_.enter().event_query(events_.at(slot)) == CUDA_SUCCESS;
}

double CudaStream::elapsed_us(size_t from_slot, size_t to_slot) {
  const Driver& driver = context_.enter();
  float milliseconds = 0;
  driver.check(driver.event_elapsed(&milliseconds, events_.at(from_slot), events_.at(to_slot)),
               "reading an event");
  return 1e3 * milliseconds;
}

void CudaStream::wait() {
  const Driver& driver = context_.enter();
  driver.check(driver.stream_synchronize(stream_), "waiting for the GPU");
}

}  // namespace kiln::cuda
