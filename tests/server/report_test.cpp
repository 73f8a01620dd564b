#include "server/report/report.h"

#include <gmock/gmock.h>

#include <cmath>

#include "server/report/charts.h"
#include "server/report/findings.h"
#include "server/report/profile.h"

namespace kiln {
namespace {

using testing::HasSubstr;
using testing::Not;

// Of two tunables whose defaults are 0.
v1::TuneResult sweep(const std::string& first = "A", const std::string& second = "B") {
  v1::TuneResult result;
  for (const std::string& name : {first, second}) {
    v1::TunableDescription& tunable = *result.mutable_plan()->add_tunables();
    tunable.set_name(name);
    for (int value = 0; value < 1000; ++value) {
      tunable.add_values(value);
    }
  }
  return result;
}

v1::Trial& add_trial(v1::TuneResult& result, int a, int b, double time_us) {
  v1::Trial& trial = *result.add_trials();
  (*trial.mutable_config())[result.plan().tunables(0).name()] = a;
  (*trial.mutable_config())[result.plan().tunables(1).name()] = b;
  trial.set_status(time_us > 0 ? v1::Trial::OK : v1::Trial::COMPILE_ERROR);
  trial.set_time_us(time_us);
  return trial;
}

void crown(v1::TuneResult& result, v1::Trial& trial, double default_us) {
  trial.set_final_us(trial.time_us());
  *result.mutable_winner()->mutable_config() = trial.config();
  result.mutable_winner()->set_time_us(trial.time_us());
  result.mutable_winner()->set_default_us(default_us);
}

TEST(Csv, QuotesTextDisarmsFormulasAndRenamesTunablesThatClash) {
  v1::TuneResult result = sweep("Status", "B");
  result.mutable_plan()->mutable_device()->set_name("@card");
  add_trial(result, 0, 0, 0).set_message("=1+1, \"a\";-2\n +3 - 4");
  crown(result, add_trial(result, -1, 2, 1.5), 0);
  EXPECT_EQ(
      report_csv(result),
      "trial,status,config.Status,B,time_us,spread_us,samples,dropped_early,final_us,winner,"
      "default,cached,compile_ms,registers,shared_bytes,spill_bytes,device,emulated,message\r\n"
      "1,compile_error,0,0,,,0,false,,false,true,false,0.0,0,0,0,'@card,false,"
      "\"'=1+1, \"\"a\"\";'-2\n '+3 - 4\"\r\n"
      "2,ok,-1,2,1.500,0.000,0,false,1.500,true,false,false,0.0,0,0,0,'@card,false,\r\n");
}

TEST(Effects, AreRankedByTheVarianceThatTheyExplain) {
  v1::TuneResult result = sweep();
  for (const int a : {0, 1}) {
    for (const int b : {0, 1}) {
      add_trial(result, a, b, std::exp(a + 3 * b));
    }
  }
  add_trial(result, 2, 1, 0);
  // The logarithms 0, 1, 3 and 4 have a variance of 10/3, and of 1/2 within each value of B.
  const std::vector<report::Effect> effects = report::find_effects(result);
  EXPECT_EQ(effects.at(0).tunable->name(), "B");
  EXPECT_NEAR(effects[0].explained.value(), 0.85, 1e-12);
  EXPECT_EQ(effects[0].values.at(1).failures, 1);
  EXPECT_EQ(effects.at(1).explained, 0);
}

TEST(TimeScale, GivesEachTickItsOwnPlace) {
  for (const std::vector<double>& times_us :
       {std::vector{275.0, 275.9}, {5.0, 5.0}, {0.0, 0.0}, {3.0, 13.0}, {2.0, 200.0}, {1.0, 1e9}}) {
    const report::TimeScale scale(times_us, 0);
    EXPECT_GE(scale.ticks().size(), 2) << times_us[1];
    EXPECT_FALSE(scale.is_beyond(times_us[1]));
    for (size_t i = 1; i < scale.ticks().size(); ++i) {
      EXPECT_GT(scale.percent(scale.ticks()[i]), scale.percent(scale.ticks()[i - 1]) + 10);
    }
  }
}

TEST(TimeScale, LeavesOffARareSlowTrialUnlessItIsNeeded) {
  std::vector<double> times_us(40, 10);
  times_us.back() = 1000;
  EXPECT_THAT(report::TimeScale(times_us, 10).caption(), HasSubstr("1 trial off the scale"));
  EXPECT_NEAR(report::TimeScale(times_us, 1000).percent(100), 50, 1e-9);
}

TEST(Page, KeepsEveryStringAsText) {
  const std::string markup = "<img src=x>\"'&{0}";
  v1::TuneResult result = sweep(markup);
  v1::TunePlan& plan = *result.mutable_plan();
  plan.set_program(markup);
  plan.set_reference(markup);
  plan.mutable_device()->set_name(markup);
  (*plan.mutable_tensors())[markup].set_dtype(v1::FLOAT32);
  result.add_warnings(markup);
  add_trial(result, 0, 0, 9).set_final_us(9);
  add_trial(result, 0, 1, 0).set_message(markup);
  crown(result, add_trial(result, 1, 1, 4), 9);
  const std::string page = report_html(result);
  EXPECT_THAT(page, HasSubstr("<pre>&#60;img src=x&#62;&#34;&#39;&#38;{0}</pre>"));
  EXPECT_THAT(page, Not(HasSubstr("<img")));
  EXPECT_THAT(page, HasSubstr("2.25×"));
}

TEST(Page, MakesSenseWithNoRightTrialAndWithOne) {
  v1::TuneResult result = sweep();
  add_trial(result, 0, 0, 0).set_message("no such name");
  EXPECT_THAT(report_html(result), AllOf(HasSubstr("No winner"), HasSubstr("no such name")));
  crown(result, add_trial(result, 1, 0, 5), 0);
  const std::string page = report_html(result);
  EXPECT_THAT(page, HasSubstr("The default failed"));
  EXPECT_THAT(page, Not(AnyOf(HasSubstr("nan%"), HasSubstr("inf%"))));
}

TEST(Page, GroupsLikeFailuresAndNamesTheValuesThatTheyShare) {
  v1::TuneResult result = sweep();
  crown(result, add_trial(result, 0, 0, 5), 5);
  for (int b = 0; b < 5; ++b) {
    add_trial(result, 7, b, 0).set_message("needs " + std::to_string(b) + " bytes");
  }
  EXPECT_THAT(report_html(result), HasSubstr("2 more like it. All have<code><b> A=7</b>"));
}

TEST(Page, StaysSmallAndKeepsTheWinnerOfAHugeSweep) {
  v1::TuneResult result = sweep();
  for (int i = 0; i < 99'999; ++i) {
    add_trial(result, i % 1000, i / 1000, i % 7 == 1 ? 0 : std::pow(100, 1 + i * 37 % 101 / 100.0));
  }
  crown(result, add_trial(result, 999, 99, 50), 100);
  const std::string page = report_html(result);
  EXPECT_LT(page.size(), 1'000'000);
  for (const char* words : {"Left out: 99,000 trials", "Left out: 968 more slow values",
                            "<tr class=\"chosen\"><td>100000</td>", "14,286 trials"}) {
    EXPECT_NE(page.find(words), std::string::npos) << words;
  }
}

TEST(Diagnosis, NamesTheBusiestUnitOfTheLongestKernel) {
  const auto of = [](KernelProfile longest) {
    longest.kernel = "k";
    longest.time_us = 9;
    return diagnosis(Profile{.kernels = {{.kernel = "brief", .time_us = 1, .l2_use = 1}, longest}});
  };
  EXPECT_EQ(of({.dram_use = 0.9, .l2_use = 0.7}), "k is bound by DRAM, at 90% of the peak rate.");
  EXPECT_THAT(of({.dram_use = 0.85, .l2_use = 0.91}), HasSubstr("by DRAM"));
  EXPECT_THAT(of({.dram_use = 0.2, .l2_use = 0.91}), HasSubstr("by L2"));
  EXPECT_THAT(of({.tensor_use = 0.8, .sm_use = 0.8}), HasSubstr("by the tensor cores"));
  EXPECT_THAT(of({.tensor_use = 0.4, .sm_use = 0.8}), HasSubstr("by its instructions"));
  EXPECT_THAT(of({.l1_use = 0.9, .shared_passes = 32, .bank_conflicts = 31}),
              HasSubstr("by bank conflicts"));
  EXPECT_EQ(of({.occupancy = 0.12, .dram_use = 0.3, .stall = "barrier"}),
            "k is bound by latency: no unit is over 30% busy, its occupancy is 12%, and its warps "
            "mostly wait for each other, at barriers.");
  EXPECT_EQ(diagnosis(Profile{.refusal = "why"}), "The GPU gives no counters: why.");
}

}  // namespace
}  // namespace kiln
