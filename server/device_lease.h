// Lets calls share a device, and lets timing have it alone.
#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>

#include "jit/core/cancellation.h"

namespace kiln {

// Whoever waits for the whole device goes before later sharers, and the sharers who waited go
// before the next such, so neither kind starves.
class DeviceLease {
 public:
  using Held = std::unique_ptr<DeviceLease, void (*)(DeviceLease*)>;

  Held share(const Cancellation& cancellation);
  Held take(const Cancellation& cancellation);

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  int holders_ = 0;
  int waiting_sharers_ = 0;
  bool claimed_ = false;  // someone has the device alone, or is next to
};

}  // namespace kiln
