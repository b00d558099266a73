#include <cmath>

#include "tests/frontends/onnx/models.h"

namespace plait {
namespace {

TEST(OnnxRandom, EachOpDrawsFromItsDistribution) {
  struct Case {
    std::string node;
    double mean;
    double deviation;
  };
  constexpr int64_t kRows = 4000;
  // As logits, each row gives the second class a probability of 1 / (1 + e⁻¹).
  const Tensor x({kRows, 2});
  for (int64_t i = 1; i < x.size(); i += 2) x.set(i, 1);
  for (const Case& drawn :
       std::vector<Case>{{"RandomNormalLike <mean = 3.0, scale = 2.0> (x)", 3, 2},
                         {"RandomNormal <shape = [1, 2]> ()", 0, 1},
                         {"RandomUniformLike(x)", 0.5, std::sqrt(1 / 12.0)},
                         {"RandomUniform <low = -1.0, high = 5.0, shape = [1, 2]> ()", 2, std::sqrt(3)},
                         {"Bernoulli <dtype = 7> (quarter)", 0.125, std::sqrt(0.125 * 0.875)},
                         {"Multinomial <sample_size = 2> (x)", 0.7311, 0.4434}}) {
    const Model model = imported(onnx_model(
        "(float[1, 2] x) => (float[1, 2] y, float[1, 2] quarter) <float four = {4}> { quarter = Div(x, four) y = " +
        drawn.node + " }"));
    const Tensor samples = outputs_of(model, {{"x", x}})[0];
    ASSERT_EQ(samples.dims(), x.dims()) << drawn.node;
    double sum = 0;
    double squares = 0;
    for (const double sample : elements_of(samples)) {
      sum += sample;
      squares += (sample - drawn.mean) * (sample - drawn.mean);
    }
    EXPECT_NEAR(sum / (2 * kRows), drawn.mean, 0.05 * drawn.deviation) << drawn.node;
    EXPECT_NEAR(std::sqrt(squares / (2 * kRows)), drawn.deviation, 0.05 * drawn.deviation) << drawn.node;
  }
}

}  // namespace
}  // namespace plait
