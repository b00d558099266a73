#include "tests/frontends/cli/program.h"

namespace plait::cli_test {
namespace {

/// Writes 100 different rows of x, z, an amount t, an amount u, and the `word` that an awk expression gives for row i.
void write_hundred_rows(const std::string& file, const std::string& word = R"(i % 3 ? "yes" : "no")") {
  shell(R"(awk 'BEGIN { print "x,z,t,u,word"; for (i = 0; i < 100; i++) printf "%.2f,%.1f,%.1f,%.1f,%s\n", )"
        R"(i * 37 % 100 / 7, i % 7 + 0.5, i % 11 + 0.5, 90.5 - i % 13, ()" +
        word + ") }' >" + file);
}

Outcome train_briefly(const std::string& arguments) {
  Outcome outcome = shell("plait train --epochs 1 --threads 1 " + arguments);
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  return outcome;
}

TEST_F(Cli, FineTuningKeepsTheHeldOutRowsOrSaysThatTheyWereTrainedOn) {
  write_hundred_rows("rows.csv");
  train_briefly("--data rows.csv --label word --model F --out parent");
  EXPECT_THAT(train_briefly("--data rows.csv --model parent --seed 2 --out child").err,
              AllOf(HasSubstr("the same 20 of the 100 rows"), Not(HasSubstr("parent was trained on"))));
  const auto test_lines = [](const std::string& run) {
    return shell("plait predict " + run + " rows.csv --part test --keep x | cut -d, -f1").out;
  };
  EXPECT_EQ(lines_of(test_lines("child")).size(), 21);
  EXPECT_EQ(test_lines("child"), test_lines("parent"));
  shell("(head -1 rows.csv; tail -n +2 rows.csv | tac) >reversed.csv");
  EXPECT_THAT(train_briefly("--data reversed.csv --model parent").err, HasSubstr("parent was trained on at least "));
}

TEST_F(Cli, FineTuningTakesAnotherLabelButNoInput) {
  write_hundred_rows("rows.csv");
  train_briefly("--data rows.csv --label t --ignore u --model F --out parent");
  const auto trained = plait_figures("train --data rows.csv --label u --model parent --epochs 1 --out child");
  EXPECT_NEAR(plait_figures("eval child rows.csv --part test").at("rmse"), trained.at("test_rmse"), 1e-3);
  EXPECT_EQ(lines_of(plait_output("predict child rows.csv --keep x")).at(0), "line,x,u");
  expect_refusal("train --data rows.csv --label z --model parent", 1, "('z') is an input of the model");
}

TEST_F(Cli, TrainCountsTestRowsThatAreTrainingRows) {
  write_hundred_rows("rows.csv");
  const std::string call = "--data rows.csv --label word --model F ";
  EXPECT_THAT(train_briefly(call).err, Not(HasSubstr("also training rows")));
  const std::string caution = "100 of 100 test rows are also training rows";
  EXPECT_THAT(train_briefly(call + "--test-data rows.csv --out same").err, HasSubstr(caution));
  EXPECT_THAT(read_file("same/report.html"), HasSubstr(caution));
}

TEST_F(Cli, NoMeanHidesAClassWithoutTestRows) {
  write_hundred_rows("rows.csv", R"(i == 50 ? "fraud" : "ok")");
  const Outcome run = train_briefly("--data rows.csv --label word --model F --optimizer lbfgs --decay 1 --out run");
  EXPECT_THAT(run.err, HasSubstr("No test row has the class 'fraud'"));
  EXPECT_THAT(run.out, AllOf(HasSubstr("test accuracy"), Not(HasSubstr("test f1")), Not(HasSubstr("test recall"))));
  EXPECT_THAT(shell("plait eval run").err, HasSubstr("No scored row has the class 'fraud'"));
}

TEST_F(Cli, TrainSaysHowItReadsGapWordsAndPercentagesAmongLabels) {
  write_hundred_rows("regions.csv", R"(i % 4 == 0 ? "NA" : i % 2 ? "EU" : "APAC")");
  const std::string call = "--data regions.csv --label word --model F ";
  EXPECT_THAT(train_briefly(call).err, AllOf(HasSubstr("'NA' is taken as a gap in 25 rows"), HasSubstr("--classes")));
  EXPECT_THAT(train_briefly(call + "--classes NA EU APAC").err,
              AllOf(HasSubstr("of the 100 rows"), Not(HasSubstr("as a gap"))));
  write_hundred_rows("shares.csv", R"(i ".5%")");
  EXPECT_THAT(train_briefly("--data shares.csv --label word --model F").err, HasSubstr("are read as fractions"));
}

TEST_F(Cli, ClassWeightsIgnoreLetterCase) {
  write_hundred_rows("rows.csv");
  const std::string call = "train --data rows.csv --label word --model F --epochs 1 --quiet --class-weights ";
  EXPECT_EQ(plait_figures(call + "Yes=5").at("loss"), plait_figures(call + "yes=5").at("loss"));
  expect_refusal(call + "maybe=5", 1, "its classes are 'no', 'yes'");
  expect_refusal(call + "Yes=5,yes=2", 1, "'yes' has two weights");
}

TEST_F(Cli, PredictReplacesOnlyEarlierAnswers) {
  train_briefly("--data flowers.csv --model F --out run");
  shell(R"(printf 'line,price\n1,2\n' >prices.csv)");
  const std::string call = "predict run flowers.csv --quiet --output prices.csv";
  expect_refusal(call, 1, "--overwrite");
  EXPECT_EQ(read_file("prices.csv"), "line,price\n1,2\n");
  plait_output(call + " --overwrite --probabilities");
  plait_output(call);
  EXPECT_EQ(lines_of(read_file("prices.csv")).at(0), "line,species");
}

TEST_F(Cli, AConvolutionSaysThatTheDataIsATable) {
  expect_refusal("train --data flowers.csv --model 'C:4@3x3 F' --quiet", 1, "the data is a table");
  expect_refusal("train --data flowers.csv --model 'R:4 F' --quiet", 1, "the data is a table");
}

}  // namespace
}  // namespace plait::cli_test
