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
  EXPECT_THAT(plait_output("eval flowers flowers.csv"), testing::ContainsRegex("\nrose +30 +100.00% +0 +0 +30\n"));
  expect_refusal("eval flowers", 1, "--data");
}

TEST_F(Cli, EvalOfAnImportedModelNeedsItsClasses) {
  export_brightest_pixel();
  shell(R"(printf 'a,b,c,d,label\n0,1,0,0,bee\n0,0,1,0,cat\n' >some.csv)");
  expect_refusal("eval brightest.onnx some.csv", 1, "--classes");
  EXPECT_EQ(plait_figures("eval brightest.onnx some.csv --classes ant,bee,cat,dog").at("accuracy"), 1);
}

TEST_F(Cli, EvalTellsHeldOutRowsFromTrainingRows) {
  const auto trained = plait_figures("train --model F --data flowers.csv --label length --ignore species --out length");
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

}  // namespace
}  // namespace plait::cli_test
