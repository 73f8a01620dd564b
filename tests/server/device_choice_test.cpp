#include "server/devices/device_choice.h"

#include "jit/core/error.h"
#include "tests/support/matchers.h"

namespace kiln {
namespace {

class TwoCards : public testing::Test {
 protected:
  std::string chosen(const std::string& id = "", Work work = Work::kCall) const {
    return facts_.at(least_loaded(loads_, {id}, work)).id;
  }

  const std::vector<DeviceFacts> facts_{
      {.id = "cuda:0", .uuid = "00112233445566778899aabbccddeeff"},
      {.id = "cuda:1", .uuid = "6f1c02aa0b1c4d2e8f3a4b5c6d7e8f90"},
      {.id = "cpu", .emulated = true}};
  std::vector<DeviceLoad> loads_{{facts_.data()}, {&facts_[1]}, {&facts_[2]}};
};

TEST_F(TwoCards, GetCallsByTheirCallsAndWorkspacesByTheirWorkspaces) {
  EXPECT_EQ(chosen(), "cuda:0");
  loads_[0].workspaces = 5;
  EXPECT_EQ(chosen(), "cuda:1");
  loads_[1].calls = 1;
  EXPECT_EQ(chosen(), "cuda:0");
  EXPECT_EQ(chosen("", Work::kWorkspace), "cuda:1");
  loads_[1].workspaces = 5;
  EXPECT_EQ(chosen("", Work::kWorkspace), "cuda:0");
}

TEST_F(TwoCards, ArePassedOverWhenUnwellButNeverForTheEmulator) {
  loads_[1].calls = 100;
  loads_[0].state = DeviceState::kRestarting;
  EXPECT_EQ(chosen(), "cuda:1");
  loads_[1].state = DeviceState::kDown;
  EXPECT_EQ(chosen(), "cuda:0");
  loads_[0].state = DeviceState::kDown;
  EXPECT_EQ(chosen("auto"), "cuda:0");
  EXPECT_EQ(chosen("cuda"), "cuda:0");
  EXPECT_EQ(chosen("cpu"), "cpu");
}

TEST_F(TwoCards, AnswerToTheirIdsAndUuidsWhateverTheirLoad) {
  loads_[1] = {&facts_[1], DeviceState::kDown, 100, 100};
  EXPECT_EQ(chosen("cuda:1"), "cuda:1");
  EXPECT_EQ(chosen("6f1c02aa0b1c4d2e8f3a4b5c6d7e8f90"), "cuda:1");
  EXPECT_EQ(chosen("GPU-6F1C02AA-0b1c-4d2e-8f3a-4b5c6d7e8f90"), "cuda:1");
  EXPECT_EQ(chosen("MIG-6f1c02aa-0b1c-4d2e-8f3a-4b5c6d7e8f90"), "cuda:1");
  for (const char* absent : {"cuda:2", "cpu:0", "6f1c02aa", "GPU-"}) {
    EXPECT_THAT([&] { chosen(absent); }, Fails(Code::kFailedPrecondition, "has no device"));
  }
}

}  // namespace
}  // namespace kiln
