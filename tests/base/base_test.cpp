#include <gtest/gtest.h>

#include <bit>
#include <cmath>

#include "base/float16.h"
#include "base/nearest_name.h"

namespace kiln {
namespace {

TEST(Float16, KnowsTheFormatsLandmarks) {
  EXPECT_EQ(float16_value(0x3c00), 1.0);
  EXPECT_EQ(float16_value(0xfbff), -65504.0);
  EXPECT_EQ(float16_value(0x0001), 0x1p-24);
  EXPECT_EQ(float16_value(0x7c00), INFINITY);
  EXPECT_TRUE(std::isnan(float16_value(float16_bits(NAN))));
  EXPECT_EQ(float16_bits(-0.0), 0x8000);
  EXPECT_EQ(float16_bits(65519.9), 0x7bff);
  EXPECT_EQ(float16_bits(65520.0), 0x7c00);
  EXPECT_EQ(float16_bits(1e300), 0x7c00);
}

TEST(Float16, RoundsEveryMidpointToEvenAndItsNeighboursAway) {
  for (uint16_t bits = 0; bits < 0x7bff; ++bits) {
    const double midpoint = (float16_value(bits) + float16_value(bits + 1)) / 2;
    ASSERT_EQ(float16_bits(midpoint), bits + bits % 2);
    ASSERT_EQ(float16_bits(std::nextafter(midpoint, 0)), bits);
    ASSERT_EQ(float16_bits(std::nextafter(midpoint, INFINITY)), bits + 1);
  }
}

TEST(BFloat16, IsTheUpperHalfOfAFloat) {
  for (uint32_t bits = 0; bits <= 0xffff; ++bits) {
    const auto expected = std::bit_cast<float>(bits << 16);
    if (!std::isnan(expected)) {
      ASSERT_EQ(bfloat16_value(bits), expected);
      ASSERT_EQ(bfloat16_bits(expected), bits);
    }
  }
}

TEST(NearestName, ForgivesSlipsCaseAndAbbreviations) {
  const std::vector<std::string> known{"erfinv", "gaussian_nll_loss", "eps", "var"};
  EXPECT_EQ(nearest_name("erfnv", known), "erfinv");
  EXPECT_EQ(nearest_name("GaussianNLLLoss", known), "gaussian_nll_loss");
  EXPECT_EQ(nearest_name("esp", known), "eps");
  EXPECT_EQ(nearest_name("variance", known), "var");
  EXPECT_EQ(nearest_name("matmul", known), "");
}

TEST(NearestName, AdviceListsWhatThereIs) {
  EXPECT_EQ(name_advice("maen", {"sum", "mean"}), "did you mean 'mean'? (known: sum, mean)");
  EXPECT_EQ(name_advice("x", {"sum", "mean"}), "known: sum, mean");
  EXPECT_EQ(name_advice("x", {}), "there are none");
}

}  // namespace
}  // namespace kiln
