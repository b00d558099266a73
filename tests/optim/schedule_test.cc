#include "tests/optim/support.h"

namespace plait {
namespace {

using testing::HasSubstr;

TEST(Rate, StepsDownAtTheStartOfAnEpoch) {
  const Rate rate = "0.1,0.5@3";
  EXPECT_EQ(rate.at(0, 10, 20), 0.1);
  EXPECT_EQ(rate.at(29, 10, 20), 0.1);
  EXPECT_EQ(rate.at(30, 10, 20), 0.05);
  EXPECT_EQ(rate.at(60, 10, 20), 0.025);
}

TEST(Rate, CosineFallsToZeroAndStaysThere) {
  const Rate rate = "2e-3, cosine";
  EXPECT_EQ(rate.at(0, 10, 4), 2e-3);
  EXPECT_DOUBLE_EQ(rate.at(20, 10, 4), 1e-3);
  EXPECT_GT(rate.at(39, 10, 4), 0);
  EXPECT_EQ(rate.at(55, 10, 4), 0);
}

TEST(Rate, WarmsUpInALineBeforeItFalls) {
  for (const Rate& rate :
       {Rate("0.8,warmup:4,cosine"), Rate("0.8, warmup:11%, cosine"), Rate::cosine(0.8).with_warmup(4)}) {
    EXPECT_DOUBLE_EQ(rate.at(0, 10, 4), 0.2);
    EXPECT_DOUBLE_EQ(rate.at(3, 10, 4), 0.8);
    EXPECT_DOUBLE_EQ(rate.at(4, 10, 4), 0.8);
    EXPECT_NEAR(rate.at(22, 10, 4), 0.4, 1e-15);
    EXPECT_GT(rate.at(39, 10, 4), 0);
    EXPECT_EQ(rate.at(40, 10, 4), 0);
  }
  EXPECT_DOUBLE_EQ(Rate("0.8,warmup:4").at(99, 10, 4), 0.8);
  EXPECT_DOUBLE_EQ(Rate("0.8,warmup:16,0.5@1").at(11, 10, 4), 0.3);
  EXPECT_DOUBLE_EQ(Rate("0.8,warmup:80,cosine").at(39, 10, 4), 0.4);
}

TEST(Momentum, CountsStepsFromOne) {
  const Momentum momentum = "0.9,0.95@3001,0.99@6001";
  EXPECT_EQ(momentum.at(2999), 0.9);
  EXPECT_EQ(momentum.at(3000), 0.95);
  EXPECT_EQ(momentum.at(6000), 0.99);
}

TEST(Schedules, PrintAsTheyAreWritten) {
  for (const std::string form :
       {"0.1", "0.1,0.316@5", "0.002,cosine", "0.1,warmup:5", "0.1,warmup:2.5%,0.5@2", "0.002,warmup:100,cosine"})
    EXPECT_EQ(to_string(Rate(form)), form);
  for (const std::string form : {"0", "0.5,0.95@20"}) EXPECT_EQ(to_string(Momentum(form)), form);
}

TEST(Schedules, RefuseWrongText) {
  for (const std::string form : {"",
                                 "fast",
                                 "0.1,",
                                 "0.1,0.5",
                                 "0.1,0.5@",
                                 "0.1,0.5@2.5",
                                 "0.1,0.5@0",
                                 "-1",
                                 "nan",
                                 "inf",
                                 "0.1,cosine,0.5@2",
                                 "0.1,warmup",
                                 "0.1,warmup:",
                                 "0.1,warmup:-1",
                                 "0.1,warmup:2.5",
                                 "0.1,warmup:100%",
                                 "0.1,warmup:nan%",
                                 "0.1,warmup:5,",
                                 "0.1,warmup:5 6,cosine%",
                                 "0.1,warmup:5,warmup:5",
                                 "0.1 0.2",
                                 "0.1,-2@1",
                                 "1e999",
                                 "0.1,0.5@99999999999999999999"}) {
    EXPECT_THAT(refusal([&] { Rate{form}; }), HasSubstr("rate")) << form;
  }
  for (const std::string form :
       {"", "1", "-0.1", "0.5,1.5@2", "0.5,0.9", "0.5,0.9@0", "0.5,0.9@5,0.8@5", "0.5,cosine"}) {
    EXPECT_THAT(refusal([&] { Momentum{form}; }), HasSubstr("momentum")) << form;
  }
}

}  // namespace
}  // namespace plait
