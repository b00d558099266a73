// From `train` to `eval` and `predict`, numbers keep their scale and their digits.

#include <cmath>
#include <fstream>
#include <iomanip>

#include "plait/frontends/data/arrays.h"
#include "plait/graph/base/random.h"
#include "tests/frontends/cli/commands/saved_models.h"

namespace plait::cli_test {
namespace {

constexpr int64_t kScaledRows = 120;

/// Writes examples of random whole numbers up to `top`. The first or the second number is `top` and the other 0, by
/// class.
void write_counts(const std::string& path, Dims example, int64_t top, DType dtype) {
  example.insert(example.begin(), kScaledRows);
  const Tensor x(example, dtype);
  const Tensor y({kScaledRows}, DType::int64);
  for (int64_t i = 0; i < x.size(); ++i) x.set(i, static_cast<double>(Random(1).below(top + 1, i)));
  for (int64_t row = 0; row < kScaledRows; ++row) {
    y.set(row, static_cast<double>(row % 2));
    x.set(row * x.row_size() + row % 2, static_cast<double>(top));
    x.set(row * x.row_size() + 1 - row % 2, 0);
  }
  write_npz(path, {{"x", x}, {"y", y}});
}

std::map<std::string, double> train_linear(const std::string& data, const std::string& out) {
  return plait_figures("train --model F --optimizer lbfgs --iterations 20 --threads 1 --data " + data + " --out " +
                       out);
}

TEST_F(Cli, EvalScalesTheTrainingFileAsTrainingDidInAnyType) {
  const std::vector<std::pair<Dims, int64_t>> kinds{{{4, 4}, 16}, {{20}, 1}, {{20}, 200}};
  for (const auto& [example, top] : kinds) {
    SCOPED_TRACE(text(to_string(example), " up to ", top));
    const std::string out = text("up-to-", top);
    write_counts("counts.npz", example, top, DType::int64);
    EXPECT_EQ(train_linear("counts.npz", out).at("test_accuracy"), 1);
    const auto first = plait_figures("eval " + out + " counts.npz");
    EXPECT_EQ(first.at("accuracy"), 1);
    for (const DType dtype : {DType::uint8, DType::float32}) {
      write_counts("counts.npz", example, top, dtype);
      EXPECT_EQ(plait_figures("eval " + out + " counts.npz"), first);
    }
  }
}

/// Writes the same dark and bright images, which are the two classes, on five scales.
void write_shades() {
  const std::map<std::string, std::pair<double, double>> scales{
      {"unit", {0, 1}}, {"signed", {-1, 1}}, {"8", {0, 255}}, {"12", {0, 4095}}, {"16", {0, 65535}}};
  for (const auto& [name, ends] : scales) {
    const Tensor x({40, 4, 4});
    const Tensor y({40}, DType::int64);
    for (int64_t i = 0; i < x.size(); ++i) {
      const int64_t label = i / x.row_size() % 2;
      const double shade = static_cast<double>(30 + 150 * label + Random(1).below(30, i)) / 255;
      const double number = ends.first + shade * (ends.second - ends.first);
      x.set(i, ends.second > 1 ? std::round(number) : number);
      y.set(i / x.row_size(), static_cast<double>(label));
    }
    write_npz(name + ".npz", {{"x", x}, {"y", y}});
  }
}

double accuracy_of(const std::string& call) { return plait_figures("eval " + call).at("accuracy"); }

TEST_F(Cli, PixelsOnAnotherScaleAreRefusedWithAdviceThatWorks) {
  write_shades();
  for (const std::string name : {"signed", "8", "12", "16"}) train_linear(name + ".npz", name);
  expect_refusal("eval 16 8.npz", 1, "--pixel-max");
  EXPECT_EQ(accuracy_of("16 8.npz --pixel-max 255"), 1);
  expect_refusal("eval 12 16.npz", 1, "--pixel-range");
  EXPECT_EQ(accuracy_of("12 16.npz --pixel-max 65535 --pixel-range 0,4095"), 1);
  EXPECT_EQ(accuracy_of("12 12.npz --pixel-max 4095"), 1);
  for (const char* data : {"unit.npz", "unit.npz --pixel-max 1", "8.npz --pixel-max 255"}) {
    expect_refusal(text("eval signed ", data), 1, "--pixel-range");
  }
  EXPECT_EQ(accuracy_of("signed 8.npz --pixel-max 255 --pixel-range=-1,1"), 1);
  EXPECT_EQ(accuracy_of("signed signed.npz --pixel-max 1 --pixel-range 0,1"), 1);
  expect_refusal("eval 8 signed.npz", 1, "save them on the model's scale");
  expect_refusal("eval 8 signed.npz --pixel-max 1", 1, "black at 0");
}

TEST_F(Cli, AGraphThatScalesPixelsItselfGetsThemOnItsScale) {
  write_shades();
  const auto save_brightness = [](const std::string& path, double white, bool bytes) {
    Graph g;
    const Value x = bytes ? to_real(g.input("x", {batch, 4, 4}, Kind::integer)) : g.input("x", {batch, 4, 4});
    const Value pixels = flatten(x / white);
    g.output("shade", matmul(pixels, g.constant(Tensor::full({16, 1}, 1.0 / 16))));
    const Model model(g);
    if (bytes) model.metadata()["element_type.x"] = {"uint8"};
    save(model, path);
  };
  save_brightness("8.plait", 255, false);
  save_brightness("16.plait", 65535, false);
  save_brightness("bytes.plait", 255, true);
  save_brightness("counts.plait", 2, true);
  const double shade = std::stod(plait_output("predict 8.plait 8.npz"));
  EXPECT_NEAR(shade, 45.0 / 255, 0.03);
  for (const char* call : {"8.plait unit.npz", "8.plait 16.npz", "16.plait 16.npz", "16.plait 8.npz --pixel-max 255",
                           "bytes.plait 16.npz", "bytes.plait unit.npz"}) {
    EXPECT_NEAR(std::stod(plait_output(text("predict ", call))), shade, 1e-5) << call;
  }
  expect_refusal("predict 8.plait 12.npz", 1, "--pixel-max");
  expect_refusal("predict counts.plait 16.npz", 1, "whole numbers from 0 to 255");
  expect_refusal("predict counts.plait unit.npz", 1, "--pixel-range");
}

TEST_F(Cli, AnArrayOfLargeNumbersTrainsAsATableOfThemDoes) {
  write_counts("large.npz", {3}, 1'000'000, DType::float64);
  const Tensor x = read_array("large.npz:x").to(DType::int64);
  std::ofstream table("large.csv");
  table << "a,b,c,label\n";
  for (int64_t row = 0; row < x.rows(); ++row) {
    const Tensor cells = x.slice(row, row + 1);
    for (const int64_t cell : cells.span<int64_t>()) table << cell << ',';
    table << row % 2 << '\n';
  }
  table.close();
  const std::string train = "train --model 'F:4,relu F' --epochs 10 --threads 1 --data ";
  const double loss = plait_figures(train + "large.npz").at("loss");
  EXPECT_LT(loss, 0.5);
  EXPECT_EQ(plait_figures(train + "large.csv").at("loss"), loss);
}

TEST_F(Cli, TimestampsThatDifferBySecondsAreToldApart) {
  shell(
      R"(awk 'BEGIN { print "time,label"; for (i = 0; i < 100; i++) print "17000000" (10 + i % 20) "," (i % 20 > 9) }' >times.csv)");
  EXPECT_EQ(train_linear("times.csv", "out").at("test_accuracy"), 1);
  shell(R"(printf 'time\n1700000019\n1700000020\n' >new.csv)");
  EXPECT_EQ(plait_output("predict out new.csv"), "0\n1\n");
}

TEST_F(Cli, ATargetWithALargeOffsetGetsItsTrueErrorAndItsDigits) {
  // Each value of `a` comes with the errors 0.25 and -0.25, so no line comes closer than that.
  std::ofstream table("offset.csv");
  table << "a,target\n" << std::setprecision(15);
  for (int a = 0; a < 20; ++a) {
    for (const double error : {-0.25, 0.25}) table << a << ',' << 1.7e9 + 0.25 + 0.75 * a + error << '\n';
  }
  table.close();
  EXPECT_NEAR(train_linear("offset.csv --test-data offset.csv --weight-decay 0", "out").at("test_rmse"), 0.25, 1e-4);
  EXPECT_NEAR(std::stod(lines_of(plait_output("predict out offset.csv")).at(2)), 1.7e9 + 1, 1e-3);
}

}  // namespace
}  // namespace plait::cli_test
