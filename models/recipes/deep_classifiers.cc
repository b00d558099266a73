// These recipes classify images with a residual network and with a recurrent one.

#include <algorithm>
#include <cmath>

#include "plait/graph/program.h"
#include "plait/models/layers.h"
#include "plait/models/networks/blocks.h"
#include "plait/models/networks/recurrent.h"
#include "plait/models/recipes/shared/adamw.h"
#include "plait/models/steps.h"
#include "plait/ops/ops.h"

namespace plait {
namespace {

Graph classifier_of(const Value& features, int64_t classes) {
  const Value logits = linear(features, "output", classes);
  return mark_classifier({logits, softmax_cross_entropy(logits, labels_for(features))});
}

Graph resnet_graph(const Value& images, int64_t blocks, int64_t maps, int64_t classes) {
  Value h = relu(conv_norm(images, "stem", maps));
  for (int level = 0; level < 3; ++level) {
    for (int64_t block = 0; block < blocks; ++block) {
      const int64_t stride = level > 0 && block == 0 ? 2 : 1;
      h = residual_block(h, text("block", level * blocks + block + 1), maps << level, stride);
    }
  }
  return classifier_of(global_mean_pool(h), classes);
}

Graph row_lstm_graph(const Value& images, int64_t layers, int64_t units, int64_t classes) {
  Recurrence states = lstm(reshape(images, {batch, images.shape()[1], -1}), "lstm1", units);
  for (int64_t layer = 2; layer <= layers; ++layer) states = lstm(states, text("lstm", layer), units);
  return classifier_of(states.last, classes);
}

/// Reports the picture "mistakes": the misjudged images of the last part whose true classes the model found least
/// likely.
void show_mistakes(Context& context, const Model& classifier, const Split& data) {
  context.report([&context, model = classifier.clone(), data] {
    constexpr size_t kMaxShown = 24;
    constexpr int64_t kColumns = 6;
    const auto [part, examples] = data.parts().back();
    const Graph graph = model.graph().clone();
    const std::vector<Tensor> results = Program(
        model, {label_surprise(graph["logits"], graph["labels"]), argmax(graph["logits"])})(feeds_for(graph, examples));
    const Tensor losses = context.gathered(results[0]);
    const Tensor answers = context.gathered(results[1]);

    std::vector<int64_t> wrong;
    for (int64_t row = 0; row < examples.rows(); ++row) {
      if (answers.at(row) != examples.y.at(row) && !std::isnan(losses.at(row))) wrong.push_back(row);
    }
    if (wrong.empty()) return;
    std::ranges::stable_sort(wrong, std::greater(), [&](int64_t row) { return losses.at(row); });
    wrong.resize(std::min(wrong.size(), kMaxShown));

    const auto class_at = [&](const Tensor& labels, int64_t row) {
      return data.schema.classes.at(static_cast<size_t>(labels.at(row)));
    };
    std::vector<std::string> verdicts;
    verdicts.reserve(wrong.size());
    for (const int64_t row : wrong) verdicts.push_back(class_at(examples.y, row) + " for " + class_at(answers, row));
    Mosaic mosaic = mosaic_of_rows(context.gathered(examples.x.take(wrong)), data.image());
    mosaic.columns = kColumns * mosaic.tiles.rows() / std::ssize(wrong);
    context.picture(
        {"mistakes",
         text("The worst mistakes among the ", part, " rows, line by line. The model took ", join(verdicts, ", ")),
         mosaic});
  });
}

Model train_deep_classifier(Context& context, const Graph& graph, const Split& data) {
  const Model model = train_adamw(context, graph, data);
  show_mistakes(context, model, data);
  report_scores(context, model, data);
  return data.for_raw_examples(model);
}

Model run_resnet(Context& context) {
  const Split data = context.split();
  const Graph graph =
      resnet_graph(input_of(data.image()), depth_of(context, "blocks"), context.integer("maps"), data.classes());
  return train_deep_classifier(context, graph, data);
}

Model run_row_lstm(Context& context) {
  const Split data = context.split();
  const Graph graph =
      row_lstm_graph(input_of(data.image()), depth_of(context, "layers"), context.integer("hidden"), data.classes());
  return train_deep_classifier(context, graph, data);
}

const RegisteredRecipe kResnet({
    .name = "resnet",
    .summary = "A residual network with batch norm, by AdamW",
    .data = DataKind::labelled_images,
    .options = Options{count_option("blocks", 1, "Residual blocks at each of the three sizes; 3 makes ResNet-20"),
                       count_option("maps", 16, "Maps at the first size. Each later size has twice as many")} +
               epoch_options(4) + adamw_options(64, 5e-3, 0.05),
    .run = run_resnet,
    .problems =
        [](uint64_t seed) {
          return std::vector{random_problem(resnet_graph(input_of({5, 5, 1}), 1, 2, kCheckedClasses), seed)};
        },
    .spreads = true,
});

const RegisteredRecipe kRowLstm({
    .name = "row-lstm",
    .summary = "Two LSTM layers read an image row by row, by AdamW",
    .data = DataKind::labelled_images,
    .options = Options{count_option("layers", 2, "LSTM layers"), count_option("hidden", 128, "Units in each layer")} +
               epoch_options(3) + adamw_options(100, 5e-3, 0.05),
    .run = run_row_lstm,
    .problems =
        [](uint64_t seed) {
          return std::vector{random_problem(row_lstm_graph(input_of({4, 3, 1}), 2, 3, kCheckedClasses), seed)};
        },
    .spreads = true,
});

}  // namespace
}  // namespace plait
