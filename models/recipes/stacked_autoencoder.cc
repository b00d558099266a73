#include "plait/models/steps.h"
#include "plait/ops/ops.h"

namespace plait {
namespace {

Model run_stacked_autoencoder(Context& context) {
  context.limit("depth", 100, "that is the deepest stack");
  const Split data = context.split();
  Split codes = data;
  Formula encoders = std::identity();
  for (int64_t layer = 1; layer <= context.integer("depth"); ++layer) {
    const Model autoencoder = train_autoencoder(context, codes, Activation::sigmoid, layer);
    const Formula encoder = trained_formula(autoencoder, autoencoder.graph()["codes"]);
    codes = context.prepare(text("codes-", layer), codes, encoder);
    encoders = chain(encoders, encoder);
  }
  const Model softmax = train_softmax(context, codes);
  context.report([&context, softmax, rows = codes.test] {
    context.metric("pretrained_accuracy", score(softmax, rows).accuracy.value());
  });

  const Model stack = prepend(encoders, data.train.x, softmax);
  context.fit("fine-tuning", stack, data, Lbfgs{.iterations = context.iterations("fine-tuning")});
  show_filters(context, stack["encoder1.weights"], data.example(), "The first layer's features after fine-tuning");
  report_scores(context, stack, data);
  return data.for_raw_examples(stack);
}

std::vector<Problem> stacked_autoencoder_problems(uint64_t seed) {
  const Formula encoders = [](const Value& x) {
    return sigmoid(dense(sigmoid(dense(x, "encoder1", 6)), "encoder2", 5));
  };
  return {autoencoder_problem(seed), softmax_problem(seed, {12}, encoders)};
}

const RegisteredRecipe kStackedAutoencoder({
    .name = "stacked-autoencoder",
    .summary = "Two sparse autoencoders and a softmax, trained greedily and then fine-tuned",
    .data = DataKind::labelled_images,
    .options = Options{examples_option(), count_option("depth", 2, "The number of autoencoders"),
                       all_iterations_option()} +
               autoencoder_options(digit_autoencoder_defaults(200), "autoencoder") +
               unused_by({"autoencoder", "codes"}, {decay_option(1e-4), iterations_option(100, "softmax")}) +
               unused_by({"autoencoder", "codes", "softmax"}, {iterations_option(400, "fine-tuning")}),
    .run = run_stacked_autoencoder,
    .problems = stacked_autoencoder_problems,
    .spreads = true,
});

}  // namespace
}  // namespace plait
