#include "server/device_lease.h"

namespace kiln {

DeviceLease::Held DeviceLease::share(const Cancellation& cancellation) {
  std::unique_lock lock(mutex_);
  if (claimed_) {
    ++waiting_sharers_;
    const Held counted(this, [](DeviceLease* lease) {
      --lease->waiting_sharers_;
      lease->changed_.notify_all();
    });
    cancellation.wait(changed_, lock, [&] { return !claimed_; });
  }
  ++holders_;
  return {this, [](DeviceLease* lease) {
            const std::lock_guard guard(lease->mutex_);
            --lease->holders_;
            lease->changed_.notify_all();
          }};
}

DeviceLease::Held DeviceLease::take(const Cancellation& cancellation) {
  {
    std::unique_lock lock(mutex_);
    cancellation.wait(changed_, lock, [&] { return !claimed_ && waiting_sharers_ == 0; });
    claimed_ = true;
  }
  Held claim(this, [](DeviceLease* lease) {
    const std::lock_guard guard(lease->mutex_);
    lease->claimed_ = false;
    lease->changed_.notify_all();
  });
  std::unique_lock lock(mutex_);
  cancellation.wait(changed_, lock, [&] { return holders_ == 0; });
  return claim;
}

}  // namespace kiln
