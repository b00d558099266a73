// These recipes learn from one example at a time.

#include <algorithm>

#include "plait/models/recipes/shared/update_options.h"
#include "plait/models/steps.h"
#include "plait/ops/ops.h"

namespace plait {
namespace {

Dims layer_sizes(std::string list) {
  std::ranges::replace(list, ' ', ',');
  Dims sizes;
  for (const std::string& word : split(list, ',')) sizes.push_back(parse_integer(word, 1, kMaxCount));
  return sizes;
}

Dataset in_file_order(Context& context) {
  Dataset data = two_classes(context, context.data());
  const int64_t rows = data.train.rows();
  const auto cut = static_cast<int64_t>(context.real("train-share") * static_cast<double>(rows));
  if (cut < 1) fail("the two classes have only ", rows, " rows");
  data.test = data.train.slice(cut, rows);
  data.train = data.train.slice(0, cut);
  context.note(text("The first ", cut, " of those train, and the other ", rows - cut, " test."));
  return data;
}

Model run_online(Context& context, const Dims& hidden) {
  const Split data = context.split(in_file_order(context));
  const Value x = input_like(data.train.x);
  const Value logit = perceptron(x, hidden, 1);
  const Model model(mark_classifier({logit, cross_entropy(logit, labels_for(x))}), context.model_options());
  const Sgd method{.epochs = context.integer("epochs"),
                   .batch = context.integer("batch"),
                   .rate = context.word("rate"),
                   .momentum = context.real("momentum"),
                   .weight_decay = context.real("decay"),
                   .sampling = Sampling::with_replacement};
  context.fit("training", model, data, with_update_options(context, model, method),
              {.max_steps = context.optional_integer("iterations")});
  show_filters(context, model[hidden.empty() ? "output.weights" : "hidden1.weights"], data.example(),
               "The weights of each unit that reads the pixels");
  report_scores(context, model, data);
  return data.for_raw_examples(model);
}

Options online_options() {
  const Options own{
      examples_option(10'000),
      digits_option("3,5"),
      real_option("train-share", 0.8, "The share of their rows, in file order, that trains; the rest tests", kShare),
      count_option("epochs", 100, "Each draws as many rows as there are, with replacement"),
      count_option("iterations", std::nullopt, "The most steps"),
      count_option("batch", 1, "Rows in a step"),
      rate_option("0.05", "It applies to each step"),
      real_option("momentum", 0, "SGD's momentum", kProbability),
      decay_option(1e-5)};
  return own + update_options();
}

const RegisteredRecipe kOnlineLogistic({
    .name = "online-logistic",
    .summary = "Logistic regression tells 3 from 5, learning from one digit at a time",
    .data = DataKind::labelled_images,
    .options = online_options(),
    .run = [](Context& context) { return run_online(context, {}); },
    .problems = [](uint64_t seed) { return std::vector{perceptron_problem(seed, {}, 1)}; },
    .spreads = true,
});

const RegisteredRecipe kOnlineMlp({
    .name = "online-mlp",
    .summary = "A small network tells 3 from 5, learning from one digit at a time",
    .data = DataKind::labelled_images,
    .options = Options{text_option("layers", "15", "The sizes of the sigmoid hidden layers, as in 30,10",
                                   layer_sizes)} +
               online_options(),
    .run = [](Context& context) { return run_online(context, layer_sizes(context.word("layers"))); },
    .problems =
        [](uint64_t seed) {
          return std::vector{perceptron_problem(seed, {5, 4}, 1)};
        },
    .spreads = true,
});

}  // namespace
}  // namespace plait
