#include "plait/models/experiment/recipe.h"
#include "tests/frontends/cli/program.h"

namespace plait::cli_test {
namespace {

using Refusals = std::vector<std::pair<std::string, std::string>>;

TEST_F(Cli, AWrongCallGetsOneLineAndStatus2) {
  const Refusals refusals = {
      {"", "a command is missing"},
      {"trian", "did you mean train?"},
      {"softmax", "plait run softmax"},
      {"--json list", "the command comes before --json"},
      {"run", "RECIPE is missing"},
      {"run sofmax", "did you mean softmax?"},
      {"run --json softmax", "a recipe must come before --json"},
      {"run softmax extra", "unexpected argument 'extra'"},
      {"run softmax --iter 3", "did you mean --iterations?"},
      {"run softmax -q", "no option -q"},
      {"run softmax --iterations many", "--iterations: 'many'"},
      {"run softmax --iterations", "--iterations needs a value"},
      {"run softmax --out --json", "--out needs a value"},
      {"run softmax --data ''", "--data needs a value"},
      {"run softmax --json=yes", "json"},
      {"run softmax --seed 1 --seed 2", "--seed is given twice"},
      {"run softmax --seed -1", "--seed: "},
      {"run softmax --threads 0", "--threads: "},
      {"run softmax --checkpoint-every nan", "--checkpoint-every: "},
      {"run softmax --data bars --image-size 8x", "--image-size"},
      {"run softmax --header maybe", "yes, no"},
      {"train --model 'Q:3 F'", "Q:3"},
      {"train --model F:10 F", "needs quotes"},
      {"train --model $'F:1\\e\\n0 F'", "F:1"},
      {"train --model F --learning-rate 1", "did you mean --rate?"},
      {"train --model F --lable species", "did you mean --label?"},
      {"train --model F --label species", "--label needs --data"},
      {"run pca-2d --test-data flowers.csv", "--test-data needs --data"},
      {"train --model F --optimizer newton", "newton"},
      {"train --model F --rate fast", "fast"},
      {"train --model F --epochs -1", "-1"},
      {"eval", "MODEL is missing"},
      {"eval --model m.plait", "plait eval MODEL"},
      {"eval m.plait a --data b", "given twice"},
      {"predict m.plait --output out.txt", ".npy or .npz"},
      {"predict m.plait --input x", "NAME=FILE"},
      {"gradcheck", "needs --model"},
      {"convert m.plait", "OUT is missing"},
      {"convert m.plait m.npy", "cannot convert"},
  };
  for (const auto& [arguments, cause] : refusals) expect_refusal(arguments, 2, cause);
  EXPECT_FALSE(std::filesystem::exists("runs"));
}

TEST_F(Cli, ABadFileGetsOneLineAndStatus1) {
  shell("echo nonsense | tee bad.plait bad.txtpb bad.onnx bad.npy; touch empty.csv");
  const Refusals refusals = {
      {"eval missing.plait", "missing.plait"},
      {"eval runs/missing", "runs/missing: there is no such file"},
      {"train --model flowers.csv", "flowers.csv is not a model"},
      {"predict bad.plait", "bad.plait"},
      {"show bad.txtpb", "bad.txtpb"},
      {"train --model bad.onnx", "bad.onnx"},
      {"convert bad.npy good.npy", "bad.npy"},
      {"show empty.csv", "empty.csv"},
      {"run softmax --data missing --out out", "missing"},
      {"train --model F --data flowers.csv --label colour --out out", "colour"},
  };
  for (const auto& [arguments, cause] : refusals) expect_refusal(arguments, 1, cause);
  EXPECT_FALSE(std::filesystem::exists("out"));
}

TEST_F(Cli, OutputThatCannotBeWrittenIsAnError) {
  expect_refusal("list >/dev/full", 1, "standard output: No space left");
  expect_refusal("--help >&-", 1, "standard output");
  const Outcome closed_pipe = shell("exec 3> >(true); wait $!; exec plait list >&3");
  EXPECT_EQ(closed_pipe.status, 1);
  EXPECT_EQ(closed_pipe.err, "plait: cannot write to standard output: Broken pipe\n");
}

TEST_F(Cli, EachCommandHasHelp) {
  const std::string overview = plait_output("--help");
  for (const std::string& command : lines_of(plait_output("--complete ''"))) {
    EXPECT_THAT(overview, HasSubstr("\n  " + command + " "));
    EXPECT_THAT(plait_output(command + " --help"), testing::StartsWith("Usage: plait " + command));
  }
  EXPECT_EQ(plait_output("help run softmax"), plait_output("run softmax --data bars -h"));
  EXPECT_THAT(plait_output("--version"), testing::MatchesRegex("plait [0-9.]+\n"));
}

TEST_F(Cli, EachRecipeIsListedAndShowsItsOptionsOnce) {
  const std::vector<std::string> listed = lines_of(plait_output("list"));
  ASSERT_EQ(listed.size(), recipes().size());
  for (const Recipe* recipe : recipes()) {
    EXPECT_THAT(listed, testing::Contains(testing::StartsWith(recipe->name + " ")));
    const std::vector<std::string> help = lines_of(plait_output("run " + recipe->name + " --help"));
    for (const Option& option : recipe->options) {
      EXPECT_THAT(help, testing::Contains(testing::StartsWith("  --" + option.name + " ")).Times(1)) << recipe->name;
    }
  }
}

TEST_F(Cli, BashCompletesCommandsRecipesOptionsAndChoices) {
  const auto complete = [](const std::string& words) {
    return shell("source '" PLAIT_SOURCE_DIR "/frontends/cli/plait.bash'; COMP_WORDS=(plait " + words +
                 "); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _plait plait; echo -n ${COMPREPLY[*]}")
        .out;
  };
  EXPECT_EQ(complete("pre"), "predict");
  EXPECT_EQ(complete("run soft"), "softmax");
  EXPECT_EQ(complete("run softmax --it"), "--iterations");
  EXPECT_EQ(complete("train --optimizer l"), "lbfgs");
  EXPECT_EQ(complete("gradcheck --model soft"), "softmax");
  EXPECT_EQ(complete("eval --data ''"), "");
  EXPECT_EQ(complete("nonsense --"), "");
}

}  // namespace
}  // namespace plait::cli_test
