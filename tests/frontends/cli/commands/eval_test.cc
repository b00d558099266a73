#include "plait/frontends/data/arrays.h"
#include "tests/frontends/cli/commands/saved_models.h"

namespace plait::cli_test {
namespace {

TEST_F(Cli, EvalRepeatsTheTestFigureInEachFormatAndBatchSize) {
  const double accuracy = plait_figures("train --model 'F:6 F' --data bars --epochs 2 --out out").at("test_accuracy");
  plait_output("convert out/model.plait net.txtpb");
  plait_output("convert net.txtpb net.onnx");
  for (const std::string model : {"out/model.plait", "out --batch 7", "net.txtpb", "net.onnx"}) {
    const auto figures = plait_figures("eval " + model + " --data bars");
    EXPECT_EQ(figures.at("accuracy"), accuracy) << model;
    EXPECT_EQ(figures.at("rows"), 60);
    EXPECT_GT(figures.at("loss"), 0);
  }
}

TEST_F(Cli, EvalTabulatesTheClasses) {
  train_on_flowers();
  EXPECT_THAT(plait_output("eval flowers flowers.csv"), testing::ContainsRegex("\nrose +30( +100.00%){3} +0 +0 +30\n"));
  shell("cp flowers/model.plait .");
  expect_refusal("eval model.plait", 1, "--data");
}

TEST_F(Cli, EvalOfAnImportedModelNeedsItsClasses) {
  export_brightest_pixel();
  shell(R"(printf 'a,b,c,d,label\n0,1,0,0,bee\n0,0,1,0,cat\n' >some.csv)");
  expect_refusal("eval brightest.onnx some.csv", 1, "--classes");
  EXPECT_EQ(plait_figures("eval brightest.onnx some.csv --classes ant,bee,cat,dog").at("accuracy"), 1);
}

TEST_F(Cli, EvalTellsHeldOutRowsFromTrainingRows) {
  const auto trained =
      plait_figures("train --model F --data flowers.csv --label length --ignore species --epochs 9 --out length");
  const auto all = plait_figures("eval length flowers.csv");
  EXPECT_EQ(all.at("rows"), 90);
  EXPECT_EQ(all.at("held_out_rows"), 18);
  for (const std::string part : {"train", "test"}) {
    const double rmse = trained.at(part + "_rmse");
    EXPECT_NEAR(plait_figures("eval length flowers.csv --part " + part).at("rmse"), rmse, 1e-5 * rmse);
  }
  shell("head -50 flowers.csv >other.csv");
  expect_refusal("eval length other.csv --part test", 1, "no test part");
}

TEST_F(Cli, EvalOfARunScoresItsOwnTestRowsFromAnyFolder) {
  shell("sed -n '1p;2~3p' flowers.csv | sed 's/^1/2/' >test.csv; mkdir far");
  for (const std::string more : {"", "--test-data test.csv"}) {
    const auto trained = plait_figures(
        "train --model F --data flowers.csv --label length --ignore species --epochs 2 --out out --overwrite " + more);
    const auto own = plait_figures("eval out");
    EXPECT_EQ(own.at("rows"), trained.at("test_rows"));
    EXPECT_NEAR(own.at("mae"), trained.at("test_mae"), 1e-5);
    EXPECT_EQ(own.at("baseline_rmse"), trained.at("baseline_rmse"));
    const Outcome far = shell("cd far; plait eval ../out --quiet");
    EXPECT_EQ(far.status, 0);
    EXPECT_EQ(far.err, "");
  }
}

TEST_F(Cli, EvalOfARunSaysThatItsDataHasChangedOrGone) {
  train_on_flowers();
  shell("sed -i 's/rose/=iris/' flowers.csv");
  EXPECT_THAT(shell("plait eval flowers --quiet").err, HasSubstr("flowers.csv has changed"));
  shell("sed -i 2d flowers.csv");
  expect_refusal("eval flowers --quiet", 1, "flowers.csv has changed");
  shell("rm flowers.csv");
  expect_refusal("eval flowers --quiet", 1, "flowers.csv, which is gone");
}

TEST_F(Cli, EvalKnowsTrainingRowsInAnyFile) {
  shell(
      R"(awk 'BEGIN { print "a,b,label"; for (i = 0; i < 90; i++) print i * 37 % 101 "," i % 7 ",k" i % 2 }' >all.csv)");
  shell("head -61 all.csv >old.csv; sed 2,61d all.csv >new.csv; sed 2,56d all.csv >mixed.csv");
  plait_output("train --model F --data old.csv --test-data new.csv --epochs 1 --out out");
  EXPECT_THAT(shell("plait eval out old.csv --quiet").err, HasSubstr("trained on 60 of these 60 rows"));
  EXPECT_EQ(plait_figures("eval out mixed.csv").at("trained_rows"), 5);
  EXPECT_FALSE(plait_figures("eval out new.csv").contains("trained_rows"));
}

}  // namespace
}  // namespace plait::cli_test
