#include <future>

#include "server/device_lease.h"
#include "server/wire/utf8.h"
#include "tests/support/eventually.h"
#include "tests/support/matchers.h"

namespace kiln {
namespace {

Cancellation no_waiting() { return Cancellation({}, Clock::now()); }

bool can_share(DeviceLease& lease) {
  try {
    return lease.share(no_waiting()) != nullptr;
  } catch (const Error&) {
    return false;
  }
}

TEST(DeviceLease, IsSharedByCallsAndExclusiveForTiming) {
  DeviceLease lease;
  auto held = lease.share({});
  EXPECT_TRUE(can_share(lease));
  EXPECT_THAT([&] { lease.take(no_waiting()); }, Fails(Code::kDeadlineExceeded, ""));
  EXPECT_TRUE(can_share(lease)) << "a claim that was given up must not linger";
  held.reset();
  held = lease.take({});
  EXPECT_FALSE(can_share(lease));
  EXPECT_THAT([&] { lease.take(no_waiting()); }, Fails(Code::kDeadlineExceeded, ""));
}

TEST(DeviceLease, HoldsBackNewCallsWhileTimingWaits) {
  DeviceLease lease;
  auto held = lease.share({});
  auto timing = std::async(std::launch::async, [&] { lease.take({}); });
  EXPECT_TRUE(eventually([&] { return !can_share(lease); }));
  held.reset();
  timing.get();
  EXPECT_TRUE(can_share(lease));
}

TEST(Utf8, KeepsCharactersAndReplacesEverythingElse) {
  EXPECT_EQ(valid_utf8("a\xc3\xa9\xe6\xa0\xb8\xf0\x9f\x94\xa5"),
            "a\xc3\xa9\xe6\xa0\xb8\xf0\x9f\x94\xa5");
  EXPECT_EQ(valid_utf8("\xc0\x80 \xed\xa0\x80 \xf4\x90\x80\x80 \xe6\xa0"), "?? ??? ???? ??");
  EXPECT_EQ(valid_utf8("\xe6\xa0\xb8\xe6\xa0\xb8", 2), "\xe6\xa0\xb8...");
}

}  // namespace
}  // namespace kiln
