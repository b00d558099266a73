#include "plait/models/compose.h"

#include "plait/models/layers.h"
#include "plait/ops/ops.h"
#include "tests/checks.h"

namespace plait {
namespace {

class NamesThatClash : public testing::Test {
 protected:
  static Value layer(const Value& x) { return tanh(dense(x, "layer", 4)); }

  static Model layer_model(uint64_t seed) {
    const Value x = input_of({4});
    x.graph().output("codes", layer(x));
    return Model(x.graph(), {.seed = seed});
  }

  static Formula formula_of(const Model& model) { return trained_formula(model, model.graph()["codes"]); }
  static Tensor codes_of(const Model& model, const Tensor& x) { return model.eval(model.graph()["codes"], {{"x", x}}); }

  const Model first = layer_model(2);
  const Model second = layer_model(1);
  const Tensor raw = uniform_tensor({5, 4}, Random(1));
};

TEST_F(NamesThatClash, KeepTheirOwnWeightsWhenStacked) {
  const Tensor right = codes_of(second, codes_of(first, raw));
  const Model both = prepend(formula_of(first), raw, second);
  EXPECT_TRUE(agree(codes_of(both, raw), right, 1e-6));
  EXPECT_EQ(both["layer.weights"], second["layer.weights"]);
  EXPECT_EQ(both["layer.weights.2"], first["layer.weights"]);
  EXPECT_TRUE(agree(evaluate(chain(formula_of(first), formula_of(second)), raw), right, 1e-6));
}

TEST_F(NamesThatClash, KeepTheirRandomFirstValuesWhenRenamed) {
  second.weights().copy_from(first.weights());
  EXPECT_TRUE(agree(codes_of(prepend(layer, raw, second), raw), codes_of(second, evaluate(layer, raw)), 1e-6));
}

TEST_F(NamesThatClash, AreTiedWhenOneFormulaIsAppliedTwice) {
  const Value twice = chain(formula_of(first), formula_of(first))(input_like(raw));
  EXPECT_EQ(twice.graph().parameters().size(), first.parameters().size());
}

}  // namespace
}  // namespace plait
