#include "tests/frontends/data/fixture.h"

namespace plait {
namespace {

using ArrayOutput = DataTest;

TEST_F(ArrayOutput, NpyAndNpzReadBack) {
  const std::vector<NamedArray> arrays{{"pixels", Tensor::of<uint8_t>({1, 3}, {1, 2, 255})},
                                       {"labels", Tensor::of<int64_t>({2}, {-1, 1})},
                                       {"loss", Tensor::scalar(0.25)},
                                       {"none", Tensor({0, 4})}};
  write_npz(path("a.npz"), arrays);
  for (const NamedArray& array : arrays) {
    write_npy(path("a.npy"), array.tensor);
    EXPECT_EQ(read_array(path("a.npy")), array.tensor);
    EXPECT_EQ(read_array(path("a.npz:" + array.name)), array.tensor);
  }
  EXPECT_THAT(error_of([&] { write_npz(path("a.npz"), {arrays[0], arrays[0]}); }), HasSubstr("'pixels'"));
  EXPECT_EQ(read_arrays(path("a.npz")).size(), arrays.size());
}

TEST_F(ArrayOutput, NpyHasNumPysHeader) {
  write_npy(path("a.npy"), Tensor({3}));
  const std::string contents = samples::read(path("a.npy"));
  EXPECT_EQ(contents.size(), 128 + 12);
  EXPECT_THAT(contents, HasSubstr("{'descr': '<f4', 'fortran_order': False, 'shape': (3, ), }"));
}

}  // namespace
}  // namespace plait
