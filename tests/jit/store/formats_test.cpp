// Every stored format, in files that were made once and must open for ever. Never remake one: a new
// version gets a new folder in fixtures/. Python's hmac module made shared.entry.

#include <gmock/gmock.h>

#include "base/text.h"
#include "jit/store/image_format.h"
#include "jit/store/shared/record_replica.h"
#include "jit/store/shared/seal.h"
#include "jit/store/store.h"
#include "jit/tune/trial_log.h"
#include "jit/tune/winners.h"
#include "tests/support/scratch_folder.h"

namespace kiln {

EmbeddedFiles pinned_files();

namespace {

using namespace std::string_literals;
using testing::_;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;

class PinnedV1 : public testing::Test {
 protected:
  PinnedV1() {
    for (const auto& [path, content] : pinned_files()) {
      const std::string name(path);
      std::filesystem::create_directories(std::filesystem::path(folder_.path(name)).parent_path());
      folder_.write(name, std::string(content));
    }
  }

  // The key of the one file in a folder of the cache.
  Digest key_in(const std::string& folder) const {
    const std::string hex = std::filesystem::directory_iterator(cache_ / folder)->path().stem();
    Digest key;
    for (size_t i = 0; i < key.bytes.size(); ++i) {
      key.bytes[i] = std::stoi(hex.substr(2 * i, 2), nullptr, 16);
    }
    return key;
  }

  ScratchFolder folder_;
  std::filesystem::path cache_ = folder_.path("v1");
  Store store_{{.directory = cache_}};
  const Seal seal_{"the key of the pinned entry, and of no fleet"};
};

TEST_F(PinnedV1, AnImageOpensWithEveryField) {
  const Fetched fetched = store_.fetch(key_in("images"), [] { return Image(); }, {});
  ASSERT_EQ(fetched.source, CacheSource::kDisk);
  const Image& image = *fetched.image;
  EXPECT_EQ(image.arch, "sm_90");
  EXPECT_THAT(image.code, testing::StartsWith("\177ELF"));
  EXPECT_THAT(image.ptx, HasSubstr(".entry _Z7amplifyPK6float4Pdi"));
  EXPECT_THAT(image.source, HasSubstr("y[threadIdx.x] = gain[1] * staged[n];"));
  EXPECT_THAT(image.log, HasSubstr("was declared but never referenced"));
  EXPECT_THAT(
      image.kernels,
      ElementsAre(FieldsAre(
          "amplify", "_Z7amplifyPK6float4Pdi", 12, 256, 0, 0, 64,
          ElementsAre(FieldsAre("x", "const float4*", true, true, DType::kFloat32, 8, 16, _, _, _),
                      FieldsAre("y", "double*", true, false, DType::kFloat64, 8, 8, _, _, _),
                      FieldsAre("n", "int", false, false, DType::kInt32, 4, _, _, _, _)),
          false, false)));
  EXPECT_THAT(image.variables,
              ElementsAre(FieldsAre("gain", "gain", 8, DType::kFloat32, _, _, _, _)));
  EXPECT_THAT(image.templates, ElementsAre("clear"));
  EXPECT_THAT(image.dropped, ElementsAre(FieldsAre("pinned.cu", 1, 1, "include vector"),
                                         FieldsAre("pinned.cu", 12, 12, "function on_host")));
}

TEST_F(PinnedV1, AWinnerStillSuitsItsCall) {
  const CallTraits call =
      traits_of({.name = "erfinv"}, nullptr, {.inputs = {{"input", {DType::kFloat32, {64}}}}},
                {.name = "PTX emulator", .emulated = true});
  const auto chosen = Winners(store_.records()).choose(call, [](const Config&) { return Plan(); });
  ASSERT_TRUE(chosen);
  EXPECT_FALSE(chosen->nearest);
  EXPECT_EQ(chosen->winner.id(), "40d75fe1b6f15cca");
  EXPECT_THAT(chosen->winner, FieldsAre(testing::_, "", "input=float32[64] output=float32[64]",
                                        Config{{"BLOCK", 128}, {"UNROLL", 2}}, 29.165, 29.165,
                                        1798215188.363627, ConfigTexts(), testing::_));
}

TEST_F(PinnedV1, ASweepIsRecalled) {
  const TrialLog log(store_.records(), false);
  Trial trial{.config = {{"BLOCK", 128}, {"UNROLL", 2}}, .key = key_in("records/trials")};
  ASSERT_TRUE(log.recall(trial));
  EXPECT_TRUE(trial.ok());
  EXPECT_EQ(trial.time_us, 133.329);
  EXPECT_EQ(trial.samples, 3);
  EXPECT_THAT(log.recall_final(key_in("records/finals")),
              testing::Optional(ElementsAre(FieldsAre(29.165, testing::DoubleEq(1.583)))));
  EXPECT_EQ(log.recall_length(key_in("records/lengths")), 1);
}

TEST_F(PinnedV1, ASharedEntryOpensAndItsForgettingHolds) {
  const std::string entry = file_content(cache_ / "shared.entry");
  const auto content = seal_.open("forgotten/trials", entry);
  ASSERT_EQ(content, "{\"version\":1,\"written\":1798215200000000}\n");
  EXPECT_EQ(seal_.close("forgotten/trials", *content), entry);
  EXPECT_EQ(seal_.fleet(), "2ddbd356");

  RecordFolder folder(cache_);
  RecordReplica(folder).merge({"forgotten", "trials"}, RecordText::parse(std::string(*content)));
  EXPECT_THAT(folder.keys("trials"), ElementsAre());
  EXPECT_EQ(folder.keys("winners").size(), 1);
}

TEST_F(PinnedV1, ASharedEntryOpensOnlyWholeAndUnderItsOwnNameAndKey) {
  const std::string entry = file_content(cache_ / "shared.entry");
  EXPECT_FALSE(seal_.open("forgotten/finals", entry));
  EXPECT_FALSE(Seal("another key").open("forgotten/trials", entry));
  EXPECT_FALSE(seal_.open("forgotten/trials", entry + " "));
  for (size_t i = 0; i < entry.size(); ++i) {
    std::string changed = entry;
    changed[i] ^= 1;
    EXPECT_FALSE(seal_.open("forgotten/trials", changed)) << i;
    EXPECT_FALSE(seal_.open("forgotten/trials", entry.substr(0, i))) << i;
  }
}

}  // namespace
}  // namespace kiln
