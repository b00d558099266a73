// These recipes train classifiers of pixels by L-BFGS.

#include "plait/models/steps.h"
#include "plait/ops/ops.h"

namespace plait {
namespace {

Model finish_pixel_classifier(Context& context, const Model& model, const Split& data, const std::string& first_layer) {
  show_filters(context, model[first_layer + ".weights"], data.example(),
               "The weights of each unit that reads the pixels");
  report_scores(context, model, data);
  return data.for_raw_examples(model);
}

Model run_softmax(Context& context) {
  const Split data = context.split();
  return finish_pixel_classifier(context, train_softmax(context, data), data, "softmax");
}

Model run_logistic_regression(Context& context) {
  const Split data = context.split(two_classes(context, context.data()));
  const Value x = input_like(data.train.x);
  const Value logit = dense(x, "output", 1, {.weights = init::zeros});
  const Value loss = binary_cross_entropy(logit, labels_for(x)) + weight_decay(logit, context.real("decay"));
  const Model model = train_lbfgs(context, "classifier", mark_classifier({logit, loss}), data);
  return finish_pixel_classifier(context, model, data, "output");
}

Model run_mlp(Context& context) {
  const Split data = context.split();
  return finish_pixel_classifier(context, train_perceptron(context, data, {context.integer("hidden")}), data,
                                 "hidden1");
}

const RegisteredRecipe kSoftmax({
    .name = "softmax",
    .summary = "Softmax regression on pixels",
    .data = DataKind::labelled_images,
    .options = {examples_option(), decay_option(1e-4), iterations_option(100)},
    .run = run_softmax,
    .problems = [](uint64_t seed) { return std::vector{softmax_problem(seed, {12}, std::identity())}; },
    .spreads = true,
});

const RegisteredRecipe kLogisticRegression({
    .name = "logistic-regression",
    .summary = "Logistic regression tells two digits apart",
    .data = DataKind::labelled_images,
    .options = {examples_option(), digits_option("0,1"), decay_option(0), iterations_option(100)},
    .run = run_logistic_regression,
    .problems = [](uint64_t seed) { return std::vector{perceptron_problem(seed, {}, 1)}; },
    .spreads = true,
});

const RegisteredRecipe kMlp({
    .name = "mlp",
    .summary = "A network with one sigmoid layer, trained by L-BFGS",
    .data = DataKind::labelled_images,
    .options = {examples_option(), count_option("hidden", 256, "Hidden units"), decay_option(1e-5),
                iterations_option(200)},
    .run = run_mlp,
    .problems = [](uint64_t seed) { return std::vector{perceptron_problem(seed, {5}, kCheckedClasses)}; },
    .spreads = true,
});

}  // namespace
}  // namespace plait
