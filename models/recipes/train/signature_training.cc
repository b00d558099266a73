// Training a layer signature, and checking its gradients.

#include <algorithm>
#include <cmath>
#include <ranges>

#include "plait/models/preprocess.h"
#include "plait/models/recipes/train/supervision.h"
#include "plait/models/recipes/train/trainers.h"
#include "plait/models/steps.h"
#include "plait/ops/ops.h"

namespace plait {
namespace {

Graph signature_graph(const Signature& signature, const Split& data, int64_t shift, const ModelOptions& options) {
  if (!data.train.labelled()) fail("a signature that ends in F needs labels, and the data has none");
  const Value x = data.input();
  if (shift > 0 && x.rank() != 4) fail(Setting{"shift"}, " needs images");
  const Value y = signature.apply(shift > 0 ? random_shift(x, shift) : data.encoding.embed(x), outputs_for(data),
                                  Random(options.seed).fork("connections"));
  return supervised_graph(y, data, options.execution);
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

/// The course of a signature's network, or of one of its autoencoders.
Course signature_course(const Regime& regime, const Model& model, const Split& data) {
  // Adam moves a weight by about its rate in a step, so a run of few steps needs a higher rate to get anywhere.
  constexpr int64_t kEnoughSteps = 500;
  constexpr double kMaxRate = 0.04;
  const int64_t steps =
      std::clamp<int64_t>(regime.named_steps(data, Course().batch).value_or(kEnoughSteps), 1, kEnoughSteps);
  const double usual = data.schema.form == Form::images ? 5e-3 : 1e-2;
  return usual_course(
      model, data,
      std::min(usual * std::sqrt(static_cast<double>(kEnoughSteps) / static_cast<double>(steps)), kMaxRate));
}

/// Scales each convolution's and each rectified layer's first weights by its inputs, so that a signal keeps its size
/// through any number of them.
void initialize_safely(Context& context, const Signature& signature, const Model& model) {
  for (const Layer& layer : signature.layers()) {
    const bool rectifies = layer.activation == Activation::relu || layer.activation == Activation::softplus;
    if (layer.type != Layer::Type::conv && !rectifies) continue;
    const std::string name = layer.name + ".weights";
    (rectifies ? init::he : init::glorot)(model[name], context.random(name));
  }
}

/// Trains each autoencoder on the codes of the one before, and gives its weights to `whole`.
void pretrain(const Regime& regime, const std::vector<EncoderLayer>& layers, Split data, const Model& whole) {
  Context& context = regime.context();
  for (const EncoderLayer& layer : layers) {
    const Model model(
        stack_graph({layer}, data.train.x, sparsity_weight_for(context, layers), context.session().execution),
        context.model_options());
    regime.fit("autoencoder-" + layer.name, whole, model, data, signature_course(regime, model, data));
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

/// Scales the examples. Sequences that are not pixels have each feature standardized, alike at all times.
Split scaled_for(Context& context, Split raw, const Signature& signature) {
  raw.uses_input = signature.encoders().empty();
  if (!raw.schema.table.empty() && signature.encoders().empty())
    return context.encode(raw, {.embeds = true, .max_one_hot = 16});
  const Layer::Type first = signature.layers().front().type;
  const bool is_recurrent = first == Layer::Type::lstm || first == Layer::Type::gru;
  if (!is_recurrent || raw.train.x.rank() < 3 || raw.train.x.is_pixels() || raw.schema.scale.pixel_range) {
    return context.standardized(raw);
  }
  Dims positions = raw.example();
  const Tensor sequences = raw.train.overview().x;
  positions[0] *= sequences.rows();
  return context.prepare("standardization", raw,
                         column_standardizer(sequences.reshaped(positions), context.session().execution));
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
        data->table.empty() ? standardizer_for(data->form, all.overview().x) : fit_encoding(data->table, all.x).prepare;
    return standardizer ? rows.prepared(standardizer, {.precision = DType::float64}) : rows;
  }
  const Dims image = small_image_for(signature);
  const Examples rows{Tensor({kCheckedRows, image[0], image[1], image[2]}), Tensor({kCheckedRows}, DType::int64)};
  init::uniform(0, 1)(rows.x, Random(seed).fork("rows"));
  for (int64_t row = 0; row < kCheckedRows; ++row) rows.y.set(row, static_cast<double>(row % kCheckedClasses));
  return {.train = rows, .schema = {.classes = std::vector<std::string>(kCheckedClasses)}};
}

}  // namespace

Model train_signature(const Regime& regime, const Split& raw, const Signature& signature) {
  Context& context = regime.context();
  const Layer& first = signature.layers().front();
  using enum Layer::Type;
  if (raw.schema.form == Form::table && (first.type == conv || first.type == pool || first.type == residual)) {
    fail("the layer ", in_quotes(first.word),
         " needs images, but the data is a table; use layers such as 'F:100,relu F'");
  }
  const Split data = regime.with_validation(scaled_for(context, raw, signature));
  const std::vector<EncoderLayer> encoders = signature.encoders();
  const Model model(
      signature.supervised()
          ? signature_graph(signature, data, context.integer("shift"), context.model_options())
          : stack_graph(encoders, data.train.x, sparsity_weight_for(context, encoders), context.session().execution),
      context.model_options());
  if (regime.chooses_rate()) initialize_safely(context, signature, model);
  const Value weighted =
      signature.supervised() ? weighted_loss(model.graph(), class_weights_for(context, data)) : Value();
  pretrain(regime, encoders, data, model);
  if (signature.supervised()) {
    Course course = signature_course(regime, model, data);
    course.loss = course.validation_loss = weighted;
    regime.fit(encoders.empty() ? "training" : "fine-tuning", model, data, course);
  }
  show_first_layer(context, model, first, data);
  if (!signature.supervised()) show_reconstructions(context, model, data, data.example());
  report_scores(context, model, data);
  return data.for_raw_examples(model);
}

std::vector<Problem> signature_problems(std::string_view text, uint64_t seed, const Dataset* data) {
  const Signature signature(text);
  const Split rows = rows_to_check(signature, seed, data);
  const ModelOptions options{.seed = seed, .precision = DType::float64};
  std::vector<Graph> graphs;
  if (!signature.encoders().empty()) graphs.push_back(stack_graph(signature.encoders(), rows.train.x, 1, {}));
  if (signature.supervised()) graphs.push_back(signature_graph(signature, rows, 0, options));
  std::vector<Problem> problems;
  problems.reserve(graphs.size());
  for (const Graph& graph : graphs) problems.push_back({Model(graph, options), feeds_for(graph, rows.train)});
  return problems;
}

}  // namespace plait
