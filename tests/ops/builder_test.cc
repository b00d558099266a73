#include "plait/graph/autodiff.h"
#include "plait/graph/model.h"
#include "plait/ops/ops.h"
#include "tests/checks.h"

namespace plait {
namespace {

class Builders : public testing::Test {
 protected:
  Graph graph;
  Value x = graph.input("x", {batch, 6});
  Value w = graph.parameter("w", {4, 3}, init::zeros);
  Value labels = graph.labels("labels");
  Value images = graph.input("images", {batch, 5, 5, 2});
  Value filters = graph.parameter("filters", {3, 3, 2, 4}, init::zeros);
};

TEST_F(Builders, CountNegativeAxesAndPositionsFromTheEnd) {
  EXPECT_EQ(slice(x, -1, -4).shape(), Shape({batch, 4}));
  EXPECT_EQ(slice(x, 1, 1, -2).shape(), Shape({batch, 3}));
  EXPECT_EQ(transpose(images, {0, -1, 1, -2}).shape(), Shape({batch, 2, 5, 5}));
  EXPECT_EQ(transpose(filters).shape(), Shape({4, 2, 3, 3}));
  EXPECT_EQ(flatten(labels).shape(), Shape({batch, 1}));
}

TEST_F(Builders, OfLayoutsBlameTheCaller) {
  EXPECT_BLAMED(reshape(x, {batch, 5}), "reshape: the elements of x [batch, 6] do not fill the shape [batch, 5]");
  EXPECT_BLAMED(reshape(x, {2, 3}), "reshape: ");
  EXPECT_BLAMED(reshape(x, {-1, 4}), "reshape: ");
  EXPECT_BLAMED(reshape(x, {-1, -1}), "reshape: ");
  EXPECT_BLAMED(flatten(sum(x)), "flatten: ");
  EXPECT_BLAMED(transpose(x, {0, 0}), "transpose: the order [0, 0] must list each axis of x [batch, 6] once");
  EXPECT_BLAMED(slice(x, 0, 0, 1), "slice: axis 0 of x [batch, 6] follows the batch");
  EXPECT_BLAMED(slice(x, 1, 2, 7), "slice: positions 2 to 7");
  EXPECT_BLAMED(slice(x, 2, 0, 1), "slice: ");
  EXPECT_BLAMED(concat({}, 0), "concat: ");
  EXPECT_BLAMED(concat({x, w}, 1), "concat: x [batch, 6] and w [4, 3] must differ only");
  EXPECT_BLAMED(concat({x, x}, 0), "concat: ");
  EXPECT_BLAMED(pad(x, {1, 0}, {0, 0}), "pad: ");
  EXPECT_BLAMED(pad(x, {0, -1}, {0, 0}), "pad: ");
  EXPECT_BLAMED(pad(x, {0}, {0}), "pad: ");
  EXPECT_BLAMED(gather(w, x), "gather: the indices x [batch, 6] must be integers");
}

TEST_F(Builders, OfReductionsLossesAndNoiseBlameTheCaller) {
  EXPECT_BLAMED(sum(x, {1, -1}), "sum: the axes [1, -1] name axis 1 of x [batch, 6] twice");
  EXPECT_BLAMED(mean(x, {2}), "mean: ");
  EXPECT_BLAMED(max(labels), "max: ");
  EXPECT_BLAMED(cyclic_sum(x, 1, 0, 7), "cyclic_sum: ");
  EXPECT_BLAMED(squared_error(slice(x, 1, 5), to_real(labels)), "squared_error: ");
  EXPECT_BLAMED(softmax_cross_entropy(w, labels), "softmax_cross_entropy: ");
  EXPECT_BLAMED(softmax_cross_entropy(x, w), "softmax_cross_entropy: x [batch, 6] and w [4, 3] must have the same");
  EXPECT_BLAMED(binary_cross_entropy(x, labels), "binary_cross_entropy: ");
  EXPECT_BLAMED(kl_sparsity(x, 0), "kl_sparsity: the target must lie between 0 and 1");
  EXPECT_BLAMED(smooth_l1(x, -1), "smooth_l1: ");
  EXPECT_BLAMED(l2(labels), "l2: ");
  EXPECT_BLAMED(dropout(x, 1), "dropout: the probability must be at least 0 and below 1");
  EXPECT_BLAMED(dropout(x, NAN), "dropout: ");
  EXPECT_BLAMED(random_shift(x, 1), "random_shift: x [batch, 6] must be [batch, height, width, channels]");
  EXPECT_BLAMED(random_shift(images, -1), "random_shift: ");
}

TEST_F(Builders, OfComposedFunctionsBlameTheCaller) {
  EXPECT_BLAMED(gelu(labels), "gelu: ");
  EXPECT_BLAMED(min(x, {2}), "min: ");
  EXPECT_BLAMED(logsumexp(x, {2}), "logsumexp: ");
  EXPECT_BLAMED(cumsum(x, 2), "cumsum: ");
  EXPECT_BLAMED(stack({}, 0), "stack: ");
  EXPECT_BLAMED(stack({x, x}, 3), "stack: a stack of x [batch, 6] has no axis 3");
  EXPECT_BLAMED(stack({w, transpose(w)}, 0), "stack: w [4, 3] and transpose [3, 4] must have the same shape");
  EXPECT_BLAMED(split(x, 0, 1), "split: the size of a part must be positive");
  EXPECT_BLAMED(split(x, 2, 0), "split: axis 0 of x [batch, 6] follows the batch");
  for (const Dims& sizes : {Dims{2, 3}, Dims{6, 1}, Dims{7, -1}, Dims{}}) {
    EXPECT_BLAMED(split(x, sizes, 1), "split: the sizes");
  }
  EXPECT_BLAMED(conv1d(images, filters), "conv1d: images [batch, 5, 5, 2] does not have the axes");
  EXPECT_BLAMED(conv1d(reshape(x, {batch, 3, 2}), filters), "conv1d: the filters");
  EXPECT_BLAMED(max_pool(images, 3, 1, 2), "max_pool: the padding [2, 2] must be from 0 to half the window [3, 3]");
  EXPECT_BLAMED(mean_pool(images, 3, 1, -1), "mean_pool: the padding");
  EXPECT_BLAMED(global_mean_pool(x), "global_mean_pool: ");
  EXPECT_BLAMED(upsample(x, 2), "upsample: ");
  EXPECT_BLAMED(upsample(images, 0), "upsample: the factors");
  EXPECT_BLAMED(upsample(images, INT64_MAX, Interpolation::bilinear), "upsample: the factors");
  EXPECT_BLAMED(random_normal_like(labels), "random_normal_like: ");
  EXPECT_BLAMED(huber_loss(x, x, 0), "huber_loss: delta must be positive");
  EXPECT_BLAMED(cross_entropy(w, labels), "cross_entropy: w [4, 3] needs integer labels of shape [4]");
  EXPECT_BLAMED(cross_entropy(x, labels, {.class_weights = {1, 2}}), "cross_entropy: x [batch, 6] has 6 classes");
  EXPECT_BLAMED(cross_entropy(x, labels, {.label_smoothing = 2}), "cross_entropy: the label smoothing");
  EXPECT_BLAMED(cross_entropy(x, x, {.ignored_label = 0}), "cross_entropy: an ignored label needs integer labels");
}

TEST_F(Builders, JoinThousandsOfPartsInOrder) {
  constexpr int64_t kParts = 2049;
  const Tensor numbers = uniform_tensor({kParts}, Random(1));
  const Value all = graph.parameter("all", {kParts}, init::from(numbers));
  std::vector<Value> parts(kParts);
  for (int64_t i = 0; i < kParts; ++i) parts[i] = slice(all, 0, i, i + 1);
  const Value joined = concat(parts, 0);
  EXPECT_LT(joined.input_count(), kParts) << "its gradient would take quadratic time";
  EXPECT_TRUE(agree(Model(graph).eval({joined, grad(l2(joined), all)}), {numbers, numbers}, 0));
}

TEST_F(Builders, OfProductsAndWindowsBlameTheCaller) {
  EXPECT_BLAMED(matmul(x, w), "matmul: x [batch, 6] has 6 columns but w [4, 3] has 4 rows");
  EXPECT_BLAMED(matmul(x, labels), "matmul: ");
  EXPECT_BLAMED(matmul(w, images), "matmul: w [4, 3] has 3 columns but images ");
  EXPECT_BLAMED(matmul(reshape(x, {batch, 2, 3}), reshape(w, {2, 3, 2})), "matmul: the leading axes of ");
  EXPECT_BLAMED(x * w, "multiply: ");
  EXPECT_BLAMED(conv2d(x, filters), "conv2d: ");
  EXPECT_BLAMED(conv2d(images, w), "conv2d: ");
  EXPECT_BLAMED(conv2d(images, filters, {.stride = 0}), "conv2d: ");
  EXPECT_BLAMED(conv2d(images, filters, {.padding = -1}), "conv2d: ");
  EXPECT_BLAMED(conv2d(images, filters, {.dilation = 3}), "conv2d: ");
  EXPECT_BLAMED(conv2d(images, filters, {.groups = 2}), "conv2d: ");
  EXPECT_BLAMED(conv2d(images, filters, {.groups = 0}), "conv2d: ");
  EXPECT_BLAMED(conv2d(images, filters, {.connections = Tensor({3, 4})}), "conv2d: ");
  EXPECT_BLAMED(conv2d_transpose(images, filters, 7), "conv2d_transpose: ");
  EXPECT_BLAMED(max_pool(images, 6), "max_pool: ");
  EXPECT_BLAMED(mean_pool(images, 0), "mean_pool: ");
  EXPECT_BLAMED(one_hot(x, 3), "one_hot: ");
  EXPECT_BLAMED(one_hot(labels, 0), "one_hot: ");
}

}  // namespace
}  // namespace plait
