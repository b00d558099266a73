#include "plait/graph/tensor.h"

#include <Eigen/Core>

#include "tests/checks.h"

namespace plait {
namespace {

using Numbers = std::vector<double>;

TEST(Tensor, HandlesAndSlicesShareElementsAndClonesDoNot) {
  const Tensor tensor = Tensor::of<float>({3, 2}, {1, 2, 3, 4, 5, 6});
  const Tensor copy = tensor.clone();
  tensor.slice(1, 3).reshaped({-1}).set(1, 9);
  EXPECT_EQ(elements_of(tensor), Numbers({1, 2, 3, 9, 5, 6}));
  EXPECT_EQ(copy.at(3), 4);
  EXPECT_EQ(elements_of(copy.take(Dims{2, 0})), Numbers({5, 6, 1, 2}));
}

TEST(Tensor, RefusesWhatItCannotDo) {
  const Tensor tensor({3, 2});
  EXPECT_THROW(tensor.data<double>(), Error);
  EXPECT_THROW(tensor.at(6), Error);
  EXPECT_THROW(tensor.item(), Error);
  EXPECT_THROW(tensor.reshaped({4, -1}), Error);
  EXPECT_THROW(tensor.slice(2, 4), Error);
  EXPECT_THROW(tensor.take(Dims{3}), Error);
  EXPECT_THROW(Tensor({-1}), Error);
  EXPECT_THROW(Tensor({1 << 30, 1 << 30, 1 << 30}), Error);
  EXPECT_THROW(Tensor({1 << 23, 1 << 23}), Error);
}

TEST(Tensor, ConvertsOnlyNumbersThatFitAndScalesPixels) {
  EXPECT_EQ(Tensor::scalar(-3).to(DType::int32).item(), -3);
  for (const double number : {0.5, -1.0, 256.0, double{NAN}})
    EXPECT_THROW(Tensor::scalar(number).to(DType::uint8), Error);
  EXPECT_EQ(Tensor::full({40}, 255, DType::uint8).as_pixels().to_real(), Tensor::full({40}, 1));
}

TEST(Tensor, ViewsASpan) {
  std::vector<int32_t> numbers = {1, 2, 3, 4};
  Tensor::view(std::span(numbers), {2, 2}).set(3, 7);
  EXPECT_EQ(numbers[3], 7);
  EXPECT_THROW(Tensor::view(std::span(numbers), {5}), Error);
}

TEST(Tensor, ViewsEigenMatricesWithoutACopy) {
  Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor> rows{{1, 2, 3}, {4, 5, 6}};
  EXPECT_EQ(Tensor::view(rows), Tensor::of<float>({2, 3}, {1, 2, 3, 4, 5, 6}));
  EXPECT_EQ(Tensor::view(rows).data<float>(), rows.data());
  EXPECT_EQ(Tensor::view(rows.bottomRows(1)), Tensor::of<float>({1, 3}, {4, 5, 6}));
  EXPECT_REFUSED(Tensor::view(rows.leftCols(2)), "gaps");
  EXPECT_REFUSED(Tensor::view(rows.col(0)), "gaps");

  const Eigen::MatrixXd columns{{1, 2, 3}, {4, 5, 6}};
  EXPECT_EQ(Tensor::view(columns.transpose()), Tensor::of<double>({3, 2}, {1, 4, 2, 5, 3, 6}));
  EXPECT_EQ(Tensor::view(columns.col(1)), Tensor::of<double>({2}, {2, 5}));
}

template <class Matrix>
constexpr bool kCanBeViewed = requires { Tensor::view(std::declval<Matrix>()); };

// A view of a temporary that owns its elements would dangle.
static_assert(kCanBeViewed<Eigen::VectorXf&> && kCanBeViewed<const Eigen::VectorXf&>);
static_assert(kCanBeViewed<Eigen::Map<Eigen::VectorXf>> && kCanBeViewed<Eigen::MatrixXf::ColXpr>);
static_assert(!kCanBeViewed<Eigen::VectorXf> && !kCanBeViewed<const Eigen::VectorXf> && !kCanBeViewed<Eigen::Array3d>);

}  // namespace
}  // namespace plait
