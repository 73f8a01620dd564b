// A stream with the state that running a Plan on it needs. One thread uses a lane at a time.
#pragma once

#include <array>

#include "jit/device/device.h"
#include "jit/device/loaded_image.h"

namespace kiln {

class Lane {
 public:
  explicit Lane(Backend& backend);
  ~Lane();

  Stream& stream() { return *stream_; }

  // As Device::run. `addresses` has an entry for each binding, 0 where it is not resident.
  std::vector<double> run(const Execution& execution, const std::vector<LoadedImagePtr>& images,
                          std::vector<DeviceAddress> addresses, const Cancellation& cancellation);

 private:
  class Run;

  // Zero between runs, on the device.
  struct Control {
    std::array<uint64_t, Plan::kMaxChecks> status;
    std::array<uint32_t, Plan::kMaxCounters> counters;
  };

  const DeviceFacts& facts_;
  std::unique_ptr<Stream> stream_;
  DeviceAddress control_;
  bool control_is_zero_ = false;
  // The host's copy of the status records, pinned so that fetching it does not block.
  struct alignas(4096) Page {
    std::array<uint64_t, Plan::kMaxChecks> status{};
  } page_;
  std::shared_ptr<void> pin_;
};

}  // namespace kiln
