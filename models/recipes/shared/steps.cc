#include "plait/models/steps.h"

#include <algorithm>

#include "plait/models/experiment/findings.h"
#include "plait/models/experiment/phase.h"
#include "plait/models/preprocess.h"
#include "plait/ops/ops.h"

namespace plait {
namespace {

std::string phase_option(const std::string& phase, const std::string& name) {
  return phase.empty() ? name : phase + "-" + name;
}

std::string of_phase(const std::string& phase) { return phase.empty() ? "" : " of the " + phase + " phase"; }

Graph autoencoder_graph(const Value& x, const SparseAutoencoderOptions& options) {
  return mark_autoencoder(sparse_autoencoder(x, options), x);
}

Graph perceptron_graph(const Value& x, const Dims& hidden, int64_t outputs, double decay) {
  const Value logits = perceptron(x, hidden, outputs);
  return mark_classifier({logits, cross_entropy(logits, labels_for(x)) + weight_decay(logits, decay)});
}

void report_class_accuracies(Context& context, const Score& scored, const Schema& schema) {
  const std::vector<std::string> classes = class_names_for(scored, schema.classes);
  for (size_t label = 0; label < classes.size(); ++label) {
    if (scored.class_rows[label] > 0) context.metric("accuracy_of_" + classes[label], scored.class_accuracy[label]);
  }
}

}  // namespace

Option examples_option(std::optional<int64_t> default_value) {
  return count_option("examples", default_value, "Use only the first so many training rows", 2);
}

Option digits_option(const std::string& default_value) {
  const auto check = [](const std::string& value) {
    const std::vector<std::string> names = split(value, ',');
    if (names.size() != 2 || names[0] == names[1]) fail(in_quotes(value), " is not two different classes, as in 3,5");
  };
  return text_option("digits", default_value, "The two classes to tell apart; for data without these, its first two",
                     check);
}

Dataset two_classes(Context& context, const Dataset& data) {
  std::vector<std::string> names = split(context.word("digits"), ',');
  const auto known = [&](const std::string& name) { return std::ranges::count(data.classes, name) > 0; };
  if (!context.given("digits") && !std::ranges::all_of(names, known)) {
    names = {data.classes[0], data.classes[1]};
    context.prefer("digits", join(names, ","));
  }
  context.note(text("Took the rows of the classes ", context.word("digits"), "."));
  return select_classes(data, names);
}

Option labelled_classes_option() {
  return count_option("labelled-classes", 5, "How many of the first classes are classified. Unless given, half", 2);
}

std::vector<std::string> labelled_classes(Context& context, const Dataset& data, int64_t max) {
  context.prefer("labelled-classes", std::max<int64_t>(std::ssize(data.classes) / 2, 2));
  context.limit("labelled-classes", max, text("the data has ", data.classes.size(), " classes"));
  return {data.classes.begin(), data.classes.begin() + context.integer("labelled-classes")};
}

Options patch_options(int64_t side, int64_t count) {
  return {count_option("patch", side, "The side of a patch, in pixels", 2),
          count_option("patches", count, "How many patches to sample", 2)};
}

Split cut_patches(Context& context, const Tensor& images) {
  const Tensor patches =
      sample_patches(images, context.integer("patch"), context.integer("patches"), context.random("patches"));
  return context.split_without_test(
      {.name = "the patches", .form = Form::images, .train = {spread(patches, context.session().execution)}});
}

Option clip_option() { return real_option("clip", 3, "Pixels are clipped at so many deviations", kPositive); }

Option pool_option(int64_t default_value, const std::string& share) {
  return count_option("pool", default_value,
                      "The side of a pooling window. Unless given, " + share + " of a map's side");
}

void choose_pool(Context& context, const Split& images, int64_t patch, int64_t windows) {
  const int64_t side = std::min(images.image()[0], images.image()[1]);
  if (patch > side) fail("patches of side ", patch, " do not fit images of ", to_string(images.image()));
  context.prefer("pool", std::max<int64_t>((side - patch + 1) / windows, 1));
  context.limit("pool", side - patch + 1, "that is the side of the convolved maps");
}

Option iterations_option(int64_t default_value, const std::string& phase) {
  return count_option(phase_option(phase, "iterations"), default_value, "L-BFGS iterations" + of_phase(phase));
}

Option all_iterations_option() { return count_option("iterations", std::nullopt, "Sets every phase's iterations"); }

Option decay_option(double default_value, const std::string& phase) {
  Option option = real_option(phase_option(phase, "decay"), default_value,
                              "Weight decay, lambda" + (phase.empty() ? "" : "," + of_phase(phase)));
  if (phase.empty()) option.alias = "weight-decay";
  return option;
}

int64_t depth_of(Context& context, const std::string& option) {
  constexpr int64_t kMaxDepth = 1000;
  context.limit(option, kMaxDepth, "that is the limit on depth");
  return context.integer(option);
}

Graph regression_graph(const Value& standard_prediction, const Tensor& targets, const Execution& execution) {
  Graph graph = standard_prediction.graph();
  const ColumnStatistics statistics = column_statistics(targets, execution);
  const Value mean = graph.constant(statistics.mean);
  const Value deviation = graph.constant(statistics.deviation);
  const Value standard_targets = (graph.input("targets", Shape::batch_like(targets)) - mean) / deviation;
  return mark_regression(standard_prediction * deviation + mean, squared_error(standard_prediction, standard_targets));
}

Model train_lbfgs(Context& context, const std::string& phase, const Graph& graph, const Split& data) {
  const Model model(graph, context.model_options());
  context.fit(phase, model, data, Lbfgs{.iterations = context.iterations(phase)});
  return model;
}

Options autoencoder_options(const SparseAutoencoderOptions& defaults, const std::string& phase) {
  return {
      count_option("hidden", defaults.hidden, "The autoencoder's hidden units"),
      real_option("sparsity", defaults.sparsity, "The mean activation that each hidden unit is drawn to, rho", kShare),
      real_option("sparsity-weight", defaults.sparsity_weight, "The weight of the sparsity penalty, beta"),
      decay_option(defaults.decay, phase), iterations_option(400, phase)};
}

SparseAutoencoderOptions digit_autoencoder_defaults(int64_t hidden) {
  return {.hidden = hidden, .sparsity = 0.1, .decay = 3e-3, .sparsity_weight = 3};
}

Model train_autoencoder(Context& context, const Split& data, Activation output, int64_t layer) {
  const SparseAutoencoderOptions options{.hidden = context.integer("hidden"),
                                         .sparsity = context.real("sparsity"),
                                         .decay = context.real(context.scoped("autoencoder", "decay")),
                                         .sparsity_weight = context.real("sparsity-weight"),
                                         .output = output,
                                         .name = layer > 0 ? text("encoder", layer) : "encoder"};
  const Model model(autoencoder_graph(input_like(data.train.x), options), context.model_options());
  context.fit(layer > 0 ? text("autoencoder-", layer) : "autoencoder", model, data,
              Lbfgs{.iterations = context.iterations("autoencoder")});
  return model;
}

Problem autoencoder_problem(uint64_t seed, Activation output) {
  return random_problem(autoencoder_graph(input_of({4, 4, 1}), {.hidden = 5, .decay = 1e-2, .output = output}), seed);
}

Model train_softmax(Context& context, const Split& data) {
  const Value x = input_like(data.train.x);
  const Classifier classifier = softmax_regression(x, labels_for(x), data.classes(), context.real("decay"));
  return train_lbfgs(context, "softmax", mark_classifier(classifier), data);
}

Problem softmax_problem(uint64_t seed, const Dims& example, const Formula& features) {
  const Value x = input_of(example);
  return random_problem(mark_classifier(softmax_regression(features(x), labels_for(x), kCheckedClasses, 1e-2)), seed);
}

Model train_perceptron(Context& context, const Split& data, const Dims& hidden) {
  const Graph graph = perceptron_graph(input_like(data.train.x), hidden, data.classes(), context.real("decay"));
  return train_lbfgs(context, "classifier", graph, data);
}

Problem perceptron_problem(uint64_t seed, const Dims& hidden, int64_t outputs) {
  return random_problem(perceptron_graph(input_of({12}), hidden, outputs, 1e-2), seed);
}

void report_scores(Context& context, const Model& model, const Split& data, bool each_class) {
  report_scores(context, model, data, model, each_class);
}

void report_scores(Context& context, const Model& model, const Split& data, const Model& validated, bool each_class) {
  if (!data.validation.empty()) {
    const auto [name, figure] = main_metric("validation", score(validated, data.validation));
    context.set_validation_score({name, figure});
  }
  context.report([&context, model = model.clone(), validated = validated.clone(), data, each_class] {
    constexpr int64_t kMaxShuffledRows = 2000;
    const auto parts = data.parts();
    Score last;
    for (const auto& [part, examples] : parts) {
      last = score(part == "validation" ? validated : model, examples);
      report_part(context, part, last, examples, data.schema, part == parts.back().first);
    }
    for (const auto& [part, examples] : parts) context.metric(part + "_rows", examples.rows());
    if (each_class) report_class_accuracies(context, last, data.schema);
    if ((last.accuracy || last.mae) && !data.test.empty() && data.given_test.raw.rows() == data.test.rows()) {
      report_causes(context, data.for_raw_examples(model), data.given_test, last, kMaxShuffledRows);
    }
  });
}

void show_filters(Context& context, const Tensor& weights, const Dims& example, const std::string& caption) {
  if (example.size() != 3) return;
  context.report([&context, weights = weights.clone(), example, caption] {
    context.picture({"filters", caption, mosaic_of_filters(weights, example)});
  });
}

void show_reconstructions(Context& context, const Model& autoencoder, const Split& data, const Dims& example) {
  if (example.size() != 3) return;
  context.report([&context, model = autoencoder.clone(), all = data.parts().back().second.x, example] {
    constexpr int64_t kShownRows = 12;
    const Tensor shown = context.gathered(all.slice(0, std::min(kShownRows, all.rows())));
    const Graph graph = model.graph();
    const Tensor rebuilt = model.eval(graph["reconstruction"], {{examples_input(graph), shown}});
    context.picture(
        {"reconstructions", "Inputs, above their reconstructions", mosaic_of_versions({shown, rebuilt}, example)});
  });
}

}  // namespace plait
