#include <cmath>
#include <utility>

#include "plait/frontends/data/arrays.h"
#include "tests/frontends/cli/program.h"

namespace plait::cli_test {
namespace {

const std::string kSmallGpt = "run char-gpt --layers 1 --heads 2 --width 16 --context 8 --rate 0.01 --sample 40 ";

TEST_F(Cli, ASavedCharGptContinuesAPrompt) {
  shell("yes '<b>é & </pre>' | head -n 60 > tags.txt");
  const auto figures = plait_figures(kSmallGpt + "--steps 120 --data tags.txt --out gpt");
  EXPECT_EQ(plait_output("generate gpt --prompt '<b' --length 13 --temperature 0"), "<b>é & </pre>\n\n");
  EXPECT_EQ(plait_output("generate gpt --prompt-file tags.txt --length 3 --temperature 0"),
            read_file("tags.txt") + "<b>\n");
  EXPECT_EQ(plait_output("generate gpt --length 40"), plait_output("generate gpt/model.plait --length 40"));
  shell("tail -c 90 tags.txt > test.txt");
  EXPECT_EQ(plait_figures("eval gpt test.txt").at("loss"), figures.at("test_loss"));

  EXPECT_THAT(read_file("gpt/sample.txt"), HasSubstr("<"));
  const std::string report = read_file("gpt/report.html");
  EXPECT_THAT(report, AllOf(HasSubstr("&#60;"), Not(HasSubstr("<b>é"))));
  EXPECT_EQ(report.find("</pre>"), report.rfind("</pre>"));

  expect_refusal("generate gpt --prompt '<q>'", 1, "did not have the first byte of 'q>'");
  expect_refusal("generate gpt --prompt a --prompt-file tags.txt", 2, "not both");
  expect_refusal("predict gpt tags.txt", 2, "plait generate");
  expect_refusal("train --model gpt --data tags.txt", 1, "language model");

  plait_output("train --model F --data bars --epochs 1 --out gpt --overwrite");
  EXPECT_FALSE(std::filesystem::exists("gpt/sample.txt"));
  expect_refusal("generate gpt", 1, "not trained on text");
}

TEST_F(Cli, CharGptRefusesATextThatItCannotUse) {
  shell("touch empty.txt; echo too short > short.txt; head -c 999 /dev/zero > same.txt");
  expect_refusal(kSmallGpt + "--quiet --data empty.txt", 1, "empty.txt holds no text");
  expect_refusal(kSmallGpt + "--quiet --data short.txt", 1, "must be longer than --context");
  expect_refusal(kSmallGpt + "--quiet --data same.txt", 1, "two different bytes");
  expect_refusal("run char-gpt --quiet --data flowers.csv --heads 3", 1, "--width must be a multiple of --heads");
}

TEST_F(Cli, CharGptIsSweptOnTheDefaultText) {
  const auto figures =
      plait_figures("run char-gpt --layers 1 --heads 1 --width 4 --context 4 --sample 5 --steps 10 --rate 0 0.03");
  EXPECT_LT(figures.at("validation_loss[rate=0.03]"), figures.at("validation_loss[rate=0]"));
}

TEST_F(Cli, BurgersIsScoredAgainstAFileAndPredictsFromATable) {
  const Tensor x = Tensor::of<double>({2}, {-0.5, 0.5});
  const Tensor t = Tensor::of<double>({3, 1}, {0, 0.25, 0.5});
  write_npz("u.npz", {{"x", x}, {"t", t}, {"usol", Tensor::of<double>({2, 3}, {0, 2, 0, 0, 0, 0})}});
  const std::string burgers = "run burgers --layers 1 --hidden 3 --points 20 --iterations 3 --quiet ";
  const double error = plait_figures(burgers + "--data u.npz --out pinn").at("relative_error");
  shell("printf 't,x\\n0.25,-0.5\\n0,-0.5\\n0.5,-0.5\\n0,0.5\\n0.25,0.5\\n0.5,0.5\\n' > points.csv");
  double squares = 0;
  double exact = 2;
  for (const std::string& line : lines_of(plait_output("predict pinn points.csv"))) {
    squares += std::pow(std::stod(line) - std::exchange(exact, 0), 2);
  }
  EXPECT_NEAR(error, std::sqrt(squares) / 2, 1e-6);

  write_npz("turned.npz", {{"x", x}, {"t", t}, {"usol", Tensor::full({3, 2}, 1)}});
  expect_refusal(burgers + "--data turned.npz", 1, "turned.npz: 'usol' is [3, 2]");
  expect_refusal(burgers + "--data flowers.csv", 1, "flowers.csv");
}

}  // namespace
}  // namespace plait::cli_test
