#include <cmath>

#include "tests/frontends/onnx/models.h"

namespace plait {
namespace {

TEST(OnnxProducts, EinsumMultipliesStacksAndBroadcasts) {
  const Model model =
      imported(onnx_model(R"((float[N, 2, 2] x) => (float[N, 2, 2] squared, float[N] form, float[N] trace)
      <float[2] v = {1, 10}, float[1] three = {3}> {
    squared = Einsum <equation = "...ij, ...jk"> (x, x)
    form = Einsum <equation = "i,bij,j->b"> (v, x, three)
    trace = Einsum <equation = "bii"> (x)
  })"));
  EXPECT_EQ(count_of(model, "batched_matmul"), 1);
  EXPECT_EQ(outputs_of(model, {{"x", Tensor::of<float>({1, 2, 2}, {1, 2, 3, 4})}}),
            (std::vector{Tensor::of<float>({1, 2, 2}, {7, 10, 15, 22}), Tensor::of<float>({1}, {219}),
                         Tensor::of<float>({1}, {5})}));
}

TEST(OnnxProducts, EinsumRefusesAnEquationThatDoesNotFit) {
  for (const std::string equation : {"ij", "ij,j", "ij,ij->k", "ij,ij->ii", "ii,ij", "ij,ji", "i.j,ij", "......,ij"}) {
    EXPECT_REFUSED(
        imported(onnx_model("(float[2, 3] x) => (float y) { y = Einsum <equation = \"" + equation + "\"> (x, x) }")),
        "Einsum 'y': ")
        << equation;
  }
}

TEST(OnnxProducts, AttentionSharesKeysAmongHeadsAndHidesWhatItShould) {
  const Model model = imported(onnx_model(R"((float[N, 2, 2] q, float[N, 2, 1] k, float[N, 2, 1] v)
      => (float[N, 2, 2] causal, float[N, 2, 2] masked) <bool[2] second = {0, 1}> {
    causal = Attention <q_num_heads = 2, kv_num_heads = 1, is_causal = 1, scale = 0.5> (q, k, v)
    masked = Attention <q_num_heads = 2, kv_num_heads = 1, softcap = 0.0> (q, k, v, second)
  })",
                                          {}, 23));
  // The second query's second head gives the keys the weights 1/4 and 3/4.
  const auto outputs = outputs_of(model, {{"q", Tensor::of<float>({1, 2, 2}, {1, 2, 0, 2 * std::log(3.0F)})},
                                          {"k", Tensor::of<float>({1, 2, 1}, {0, 1})},
                                          {"v", Tensor::of<float>({1, 2, 1}, {4, 8})}});
  EXPECT_TRUE(
      agree(outputs, {Tensor::of<float>({1, 2, 2}, {4, 4, 6, 7}), Tensor::of<float>({1, 2, 2}, {8, 8, 8, 8})}, 1e-6));
}

}  // namespace
}  // namespace plait
