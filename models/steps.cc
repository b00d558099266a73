#include "plait/models/steps.h"

#include <algorithm>

#include "plait/models/experiment/phase.h"
#include "plait/models/preprocess.h"
#include "plait/ops/ops.h"

namespace plait {
namespace {

std::string stage_option(const std::string& stage, const std::string& name) {
  return stage.empty() ? name : stage + "-" + name;
}

std::string of_stage(const std::string& stage) { return stage.empty() ? "" : " of the " + stage + " stage"; }

Graph autoencoder_graph(const Value& x, const SparseAutoencoderOptions& options) {
  return mark_autoencoder(sparse_autoencoder(x, options), x);
}

Graph perceptron_graph(const Value& x, const Dims& hidden, int64_t outputs, double decay) {
  const Value logits = perceptron(x, hidden, outputs);
  return mark_classifier({logits, cross_entropy(logits, labels_for(x)) + weight_decay(logits, decay)});
}

}  // namespace

Option examples_option(std::optional<int64_t> preset) {
  return count_option("examples", preset, "Use only the first so many training rows", 2);
}

Option digits_option(const std::string& preset) {
  const auto check = [](const std::string& value) {
    const std::vector<std::string> names = split(value, ',');
    if (names.size() != 2 || names[0] == names[1]) fail(in_quotes(value), " is not two different classes, as in 3,5");
  };
  return text_option("digits", preset, "The two classes to tell apart; for data without these, its first two", check);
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

std::vector<std::string> labelled_classes(Context& context, const Dataset& data, int64_t most) {
  context.prefer("labelled-classes", std::max<int64_t>(std::ssize(data.classes) / 2, 2));
  context.limit("labelled-classes", most, text("the data has ", data.classes.size(), " classes"));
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

Option pool_option(int64_t preset, const std::string& share) {
  return count_option("pool", preset, "The side of a pooling window. Unless given, " + share + " of a map's side");
}

void settle_pool(Context& context, const Split& images, int64_t patch, int64_t windows) {
  const int64_t side = std::min(images.image()[0], images.image()[1]);
  if (patch > side) fail("patches of side ", patch, " do not fit images of ", to_string(images.image()));
  context.prefer("pool", std::max<int64_t>((side - patch + 1) / windows, 1));
  context.limit("pool", side - patch + 1, "that is the side of the convolved maps");
}

Option iterations_option(int64_t preset, const std::string& stage) {
  return count_option(stage_option(stage, "iterations"), preset, "L-BFGS iterations" + of_stage(stage));
}

Option all_iterations_option() { return count_option("iterations", std::nullopt, "Sets every stage's iterations"); }

Option decay_option(double preset, const std::string& stage) {
  Option option = real_option(stage_option(stage, "decay"), preset,
                              "Weight decay, lambda" + (stage.empty() ? "" : "," + of_stage(stage)));
  if (stage.empty()) option.alias = "weight-decay";
  return option;
}

Model train_lbfgs(Context& context, const std::string& stage, const Graph& graph, const Split& data) {
  const Model model(graph, context.model_options());
  context.fit(stage, model, data, Lbfgs{.iterations = context.iterations(stage)});
  return model;
}

Options autoencoder_options(const SparseAutoencoderOptions& presets, const std::string& stage) {
  return {
      count_option("hidden", presets.hidden, "The autoencoder's hidden units"),
      real_option("sparsity", presets.sparsity, "The mean activation that each hidden unit is drawn to, rho", kShare),
      real_option("sparsity-weight", presets.sparsity_weight, "The weight of the sparsity penalty, beta"),
      decay_option(presets.decay, stage), iterations_option(400, stage)};
}

SparseAutoencoderOptions digit_autoencoder_presets(int64_t hidden) {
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

Score report_scores(Context& context, const Model& model, const Split& data) {
  Score last;
  for (const auto& [part, examples] : data.parts()) {
    last = score(model, examples);
    const auto [name, figure] = headline(part, last);
    context.metric(name, figure);
  }
  for (const auto& [part, examples] : data.parts()) context.metric(part + "_rows", examples.rows());
  if (last.accuracy) {
    std::vector<std::string> classes = data.schema.classes;
    while (std::ssize(classes) < last.confusion.rows()) classes.push_back(text("output ", classes.size()));
    classes.resize(last.confusion.rows());
    context.picture({"confusion", text("What each class of the ", data.parts().back().first, " rows was taken for"),
                     Confusion{classes, last.confusion}});
  }
  return last;
}

void show_filters(Context& context, const Tensor& weights, const Dims& example, const std::string& caption) {
  if (example.size() == 3) context.picture({"filters", caption, mosaic_of_filters(weights, example)});
}

void show_reconstructions(Context& context, const Model& autoencoder, const Split& data, const Dims& example) {
  constexpr int64_t kShown = 12;
  if (example.size() != 3) return;
  const Tensor all = data.parts().back().second.x;
  const Tensor shown = context.gathered(all.slice(0, std::min(kShown, all.rows())));
  const Graph graph = autoencoder.graph();
  const Tensor rebuilt = autoencoder.eval(graph["reconstruction"], {{examples_input(graph), shown}});
  context.picture(
      {"reconstructions", "Inputs, above their reconstructions", mosaic_of_versions({shown, rebuilt}, example)});
}

}  // namespace plait
