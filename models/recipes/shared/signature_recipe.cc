#include "plait/models/recipes/shared/signature_recipe.h"

#include <algorithm>
#include <ranges>

#include "plait/graph/base/machine.h"
#include "plait/graph/builtins/state.h"
#include "plait/models/preprocess.h"
#include "plait/models/recipes/shared/update_options.h"
#include "plait/models/signature.h"
#include "plait/models/steps.h"
#include "plait/ops/ops.h"

namespace plait {
namespace {

constexpr const char* kSgdRate = "0.1,0.5@10";
constexpr const char* kAdamRate = "0.001";

Options training_options() {
  Option decay = real_option(
      "weight-decay", 1e-4,
      "Weight decay, lambda. Unless given, none with a decoupled decay or a model file whose loss has its own");
  decay.alias = "decay";
  const Options own{
      text_option("model", "", "A layer signature, such as 'C:12@9x9 P:2x2,max F', or a model file to train further",
                  [](const std::string& value) { const Signature checked(value); }),
      examples_option(),
      choice_option("optimizer", "sgd", "lbfgs and cg take all rows at once", {"sgd", "adam", "lbfgs", "cg"}),
      count_option("epochs", std::nullopt,
                   "Passes over the rows, for sgd and adam. Without a number: 10, or up to 100 to make 2,000 steps"),
      count_option("iterations", std::nullopt,
                   "For lbfgs and cg, line searches: 100 unless given. Otherwise the most steps"),
      count_option("batch", 100, "Rows in a step"),
      rate_option(kSgdRate, text("With another optimizer, it is ", kAdamRate, " for adam and ", kSgdRate, " for sgd")),
      text_option("momentum", "0.5,0.95@20", "For sgd: a number, then any later ones, each with its first step",
                  [](const std::string& value) { const Momentum checked(value); }),
      decay,
      text_option("freeze", "", "Layers or parameters of a model file that are not to be trained, as in c1,f2.bias",
                  {}),
      count_option("shift", 0, "Move each training image at random by up to so many pixels", 0),
      real_option("sparsity-weight", RectifiedAutoencoderOptions().sparsity_weight,
                  "The weight of an A layer's sparsity penalty"),
  };
  return own + update_options();
}

/// Gives `method` the settings of `update_options`, for a `model` that may have only some of the parameters of `whole`.
template <class Stochastic>
Method for_part_of(Context& context, const Model& whole, const Model& model, Stochastic method) {
  method = with_update_options(context, whole, method);
  for (ParameterGroup& group : method.groups) {
    std::erase_if(group.parameters, [&](const Value& parameter) { return !model.graph().find(parameter.name()); });
  }
  return method;
}

/// Trains `model`, which is `whole` or an autoencoder for one of its layers, as the options say. All optimizers apply
/// the same weight decay.
void train_phase(Context& context, const std::string& phase, const Model& whole, const Model& model, const Split& data,
                 const std::vector<Value>& frozen = {}) {
  const std::string optimizer = context.word("optimizer");
  const bool is_full_batch = optimizer == "lbfgs" || optimizer == "cg";
  if (!is_full_batch && context.real("decoupled-decay") > 0) context.prefer("weight-decay", "0");
  const double decay = context.real("weight-decay");
  if (is_full_batch) {
    context.prefer("iterations", 100);
    const int64_t iterations = context.integer("iterations");
    const Value loss = model.graph().clone().loss();
    return context.fit(phase, model, data, optimizer == "cg" ? Method(Cg{iterations}) : Method(Lbfgs{iterations}),
                       {.loss = decay > 0 ? loss + weight_decay(loss, decay) : loss, .frozen = frozen});
  }
  const int64_t rows = context.integer("batch");
  if (!context.optional_integer("epochs")) {
    context.prefer("epochs", std::clamp<int64_t>(2000 / ceil_div(data.train.rows(), rows), 10, 100));
  }
  const int64_t epochs = context.integer("epochs");
  const Rate rate(context.word("rate"));
  const Method method = optimizer == "adam" ? for_part_of(context, whole, model, Adam{epochs, rows, rate, decay})
                                            : for_part_of(context, whole, model,
                                                          Sgd{epochs, rows, rate, context.word("momentum"), decay});
  context.fit(phase, model, data, method, {.frozen = frozen, .max_steps = context.optional_integer("iterations")});
}

Graph supervised_graph(const Signature& signature, const Split& data, int64_t shift, const ModelOptions& options) {
  const Examples& train = data.train;
  if (!train.labelled()) fail("a signature that ends in F needs labels, and the data has none");
  if (data.classes() == 1) fail("the data has only one class, ", in_quotes(data.schema.classes[0]));
  const Value x = input_like(train.x);
  if (shift > 0 && x.rank() != 4) fail(Setting{"shift"}, " needs images");
  const int64_t outputs = data.classes() > 0 ? data.classes() : train.y.row_size();
  const Value y = signature.apply(shift > 0 ? random_shift(x, shift) : data.encoding.embed(x), outputs,
                                  Random(options.seed).fork("connections"));
  if (data.classes() == 0) return regression_graph(y, train.y, options.execution);
  return mark_classifier({y, softmax_cross_entropy(y, labels_for(x))});
}

bool has_negative(const Tensor& x, const Execution& execution) {
  return is_real(x.dtype()) &&
         evaluate([](const Value& rows) { return sum(rows < 0); }, x, {.execution = execution}).item() > 0;
}

Graph stack_graph(const std::vector<EncoderLayer>& layers, const Tensor& rows, double sparsity_weight,
                  const Execution& execution) {
  const Value x = input_like(rows);
  return mark_autoencoder(rectified_autoencoder(x, layers, {sparsity_weight, has_negative(rows, execution)}), x);
}

double sparsity_weight_for(Context& context, const std::vector<EncoderLayer>& layers) {
  const bool sparse = std::ranges::any_of(layers, [](const EncoderLayer& layer) { return layer.sparsity > 0; });
  return sparse ? context.real("sparsity-weight") : 0;
}

/// Trains each autoencoder on the codes of the one before, and gives its weights to `whole`.
void pretrain(Context& context, const std::vector<EncoderLayer>& layers, Split data, const Model& whole) {
  for (const EncoderLayer& layer : layers) {
    const Model model(
        stack_graph({layer}, data.train.x, sparsity_weight_for(context, layers), context.session().execution),
        context.model_options());
    train_phase(context, "autoencoder-" + layer.name, whole, model, data);
    copy_shared_weights(model, whole);
    if (&layer == &layers.back()) return;
    data = context.prepare("codes-" + layer.name, data, trained_formula(model, model.graph()["codes"]));
  }
}

void show_first_layer(Context& context, const Model& model, const Layer& layer, const Split& data) {
  using enum Layer::Type;
  if (layer.type != dense && layer.type != conv && layer.type != autoencoder) return;
  const Tensor weights = model[layer.name + ".weights"];
  const Dims example = weights.rank() == 4 ? Dims{weights.dim(0), weights.dim(1), weights.dim(2)} : data.example();
  show_filters(context, weights, example, "The weights of each unit of the first layer");
}

/// Splits the data and scales it. Sequences that are not pixels have each feature standardized, alike at all times.
Split scaled_split(Context& context, const Signature& signature) {
  const Dataset data = context.data();
  if (!data.table.empty() && signature.encoders().empty()) {
    return context.encode(context.raw_split(data), {.embeds = true, .max_one_hot = 16});
  }
  const Layer::Type first = signature.layers().front().type;
  const bool is_recurrent = first == Layer::Type::lstm || first == Layer::Type::gru;
  if (!is_recurrent || data.train.empty() || data.train.x.rank() < 3 || data.train.x.is_pixels() ||
      data.scale.pixel_range) {
    return context.split(data);
  }
  const Split raw = context.raw_split(data);
  Dims positions = raw.example();
  positions[0] *= raw.train.rows();
  return context.prepare("standardization", raw,
                         column_standardizer(raw.train.x.reshaped(positions), context.session().execution));
}

Model train_signature(Context& context, const Signature& signature) {
  const Split data = scaled_split(context, signature);
  const std::vector<EncoderLayer> encoders = signature.encoders();
  const Model model(
      signature.supervised()
          ? supervised_graph(signature, data, context.integer("shift"), context.model_options())
          : stack_graph(encoders, data.train.x, sparsity_weight_for(context, encoders), context.session().execution),
      context.model_options());
  pretrain(context, encoders, data, model);
  if (signature.supervised()) train_phase(context, encoders.empty() ? "training" : "fine-tuning", model, model, data);
  show_first_layer(context, model, signature.layers().front(), data);
  if (!signature.supervised()) show_reconstructions(context, model, data, data.example());
  report_scores(context, model, data);
  return data.for_raw_examples(model);
}

std::vector<Value> frozen_parameters(Context& context, const Model& model) {
  std::vector<Value> frozen;
  if (!context.given("freeze")) return frozen;
  for (const std::string& name : split(context.word("freeze"), ',')) {
    const Value named = model.graph().find(name);
    const std::vector<Value> members =
        named && is_state(named) ? std::vector{named} : parameters_named(model, name, "freeze");
    frozen.insert(frozen.end(), members.begin(), members.end());
  }
  return frozen;
}

Model train_further(Context& context, const Model& saved) {
  Split data = context.raw_split(context.data());  // A saved model has its preprocessing in its own graph.
  const int64_t targets = data.schema.regression ? data.train.y.row_size() : 0;
  data.schema = after_fine_tuning(schema_of(saved), data.schema);
  if (needs_labels(saved.graph()) && !data.train.labelled()) fail("the model needs labels, and the data has none");

  ModelOptions options = saved.options();
  options.seed = context.session().seed;
  options.execution = context.session().execution;
  if (data.train.precision() == DType::float64) options.precision = DType::float64;
  const Model model = with_loss(saved.clone(options), targets);
  if (has_weight_penalty(model.graph())) context.prefer("weight-decay", "0");
  train_phase(context, "training", model, model, data, frozen_parameters(context, model));
  report_scores(context, model, data);
  return data.for_raw_examples(model);
}

Model train_named_model(Context& context, const std::string& default_optimizer) {
  const std::string name = context.word("model");
  if (const std::string optimizer = context.word("optimizer"); optimizer != default_optimizer) {
    context.prefer("rate", optimizer == "adam" ? kAdamRate : kSgdRate);
  }
  const auto file = context.session().files.find(name);
  if (file == context.session().files.end()) return train_signature(context, Signature(name));
  if (!std::holds_alternative<Model>(file->second)) fail(name, " is not a model");
  return train_further(context, std::get<Model>(file->second));
}

/// The size of the smallest image that the signature's convolutions and pools reduce to 2x2.
Dims small_image_for(const Signature& signature) {
  constexpr int64_t kMaxSide = 4096;
  Dims image{2, 2, 2};
  for (const Layer& layer : std::views::reverse(signature.layers())) {
    const Extent stride = layer.type == Layer::Type::pool ? layer.window : Extent(layer.stride);
    image[0] = (image[0] - 1) * stride.height + layer.window.height;
    image[1] = (image[1] - 1) * stride.width + layer.window.width;
    if (layer.type == Layer::Type::conv) image[2] = std::max<int64_t>(layer.reads, 2);
    if (std::max(image[0], image[1]) > kMaxSide) fail("the signature needs images too large for a gradient check");
  }
  return image;
}

Split rows_to_check(const Signature& signature, uint64_t seed, const Dataset* data) {
  if (data != nullptr) {
    const Examples& all = data->train.empty() ? data->test : data->train;
    const Split rows{.train = all.slice(0, std::min(all.rows(), kCheckedRows)), .schema = schema_of(*data)};
    const Formula standardizer =
        data->table.empty() ? standardizer_for(data->form, all.x) : fit_encoding(data->table, all.x).prepare;
    return standardizer ? rows.prepared(standardizer, {.precision = DType::float64}) : rows;
  }
  const Dims image = small_image_for(signature);
  const Examples rows{Tensor({kCheckedRows, image[0], image[1], image[2]}), Tensor({kCheckedRows}, DType::int64)};
  init::uniform(0, 1)(rows.x, Random(seed).fork("rows"));
  for (int64_t row = 0; row < kCheckedRows; ++row) rows.y.set(row, static_cast<double>(row % kCheckedClasses));
  return {.train = rows, .schema = {.classes = std::vector<std::string>(kCheckedClasses)}};
}

}  // namespace

Recipe signature_recipe(std::string name, std::string summary, DataKind data, const Choices::Values& defaults) {
  Options options = training_options();
  for (Option& option : options) {
    if (defaults.contains(option.name)) option.default_value = defaults.at(option.name);
  }
  const Choices usual(options, {});
  return {.name = std::move(name),
          .summary = std::move(summary),
          .data = data,
          .options = options,
          .run = [optimizer = usual.values().at("optimizer")](
                     Context& context) { return train_named_model(context, optimizer); },
          .problems = [model = usual.values().at("model")](uint64_t seed) { return signature_problems(model, seed); },
          .spreads = true};
}

const Recipe& training_recipe() {
  static const Recipe kRecipe =
      signature_recipe("train", "Train a layer signature or a saved model", DataKind::any, {});
  return kRecipe;
}

std::vector<Problem> signature_problems(std::string_view text, uint64_t seed, const Dataset* data) {
  const Signature signature(text);
  const Split rows = rows_to_check(signature, seed, data);
  const ModelOptions options{.seed = seed, .precision = DType::float64};
  std::vector<Graph> graphs;
  if (!signature.encoders().empty()) graphs.push_back(stack_graph(signature.encoders(), rows.train.x, 1, {}));
  if (signature.supervised()) graphs.push_back(supervised_graph(signature, rows, 0, options));
  std::vector<Problem> problems;
  problems.reserve(graphs.size());
  for (const Graph& graph : graphs) problems.push_back({Model(graph, options), feeds_for(graph, rows.train)});
  return problems;
}

}  // namespace plait
