#include "tests/frontends/cli/commands/saved_models.h"

namespace plait::cli_test {
namespace {

TEST_F(Cli, GradcheckTakesRecipesSignaturesAndFiles) {
  train_on_flowers();
  for (const std::string model : {"digit-autoencoder", "'C:2@3x3,tanh P:2x2 F'", "flowers/model.plait"}) {
    EXPECT_LT(plait_figures("gradcheck --model " + model).at("relative_error"), 1e-9) << model;
  }
  EXPECT_EQ(shell("plait gradcheck --model softmax --tolerance 0").status, 1);
}

}  // namespace
}  // namespace plait::cli_test
