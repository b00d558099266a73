#include "tests/frontends/cli/commands/saved_models.h"

namespace plait::cli_test {
namespace {

TEST_F(Cli, ShowDescribesModelsAndData) {
  train_on_flowers();
  EXPECT_THAT(plait_output("show flowers/model.plait"), AllOf(HasSubstr("[batch, 5]"), HasSubstr("rose")));
  EXPECT_EQ(plait_figures("show flowers/model.plait").at("parameters"), 2 * 5 + 5 + 5 * 3 + 3);
  EXPECT_THAT(plait_output("show flowers.csv"), AllOf(HasSubstr("species"), HasSubstr("90")));
  EXPECT_EQ(plait_figures("show bars").at("test_rows"), 60);
}

}  // namespace
}  // namespace plait::cli_test
