#include "plait/frontends/data/arrays.h"
#include "tests/frontends/cli/commands/saved_models.h"

namespace plait::cli_test {
namespace {

TEST_F(Cli, ConvertDrawsGraphsAndCopiesArraysUnscaled) {
  save_weighted_sum();
  plait_output("convert sum.plait sum.dot");
  EXPECT_THAT(read_file("sum.dot"), AllOf(HasSubstr("digraph"), HasSubstr("twice")));
  plait_output("convert bars/t10k-images-idx3-ubyte pixels.npy");
  EXPECT_EQ(read_array("pixels.npy").dims(), (Dims{60, 12, 12}));
  EXPECT_EQ(read_array("pixels.npy").dtype(), DType::uint8);
}

TEST_F(Cli, ConvertReplacesAFileOnlyWhenAsked) {
  save_weighted_sum();
  shell("echo precious >sum.dot");
  expect_refusal("convert sum.plait sum.dot", 1, "--overwrite");
  EXPECT_EQ(read_file("sum.dot"), "precious\n");
  plait_output("convert sum.plait sum.dot --overwrite");
  EXPECT_THAT(read_file("sum.dot"), HasSubstr("digraph"));
}

TEST_F(Cli, ConvertKeepsTheStatedClassesAndPixelRange) {
  export_brightest_pixel();
  shell(R"(printf 'north west\r\nne\r\nsw\r\nse\r\n' >classes.txt)");
  plait_output("convert brightest.onnx named.plait --classes classes.txt --pixel-range=-1,1");
  write_npy("x.npy", Tensor::of<uint8_t>({1, 1, 2, 2}, {255, 0, 0, 0}));
  EXPECT_EQ(plait_output("predict named.plait x.npy"), "north west\n");
  EXPECT_EQ(plait_output("predict named.plait x.npy --node scores"), "1,-1,-1,-1\n");
}

}  // namespace
}  // namespace plait::cli_test
