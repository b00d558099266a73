// The default network for pictures and sequences: six convolutions with batch norm.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "plait/graph/base/machine.h"
#include "plait/graph/builtins/state.h"
#include "plait/models/networks/blocks.h"
#include "plait/models/preprocess.h"
#include "plait/models/recipes/train/supervision.h"
#include "plait/models/recipes/train/trainers.h"
#include "plait/models/steps.h"
#include "plait/models/transfer.h"
#include "plait/ops/ops.h"

namespace plait {
namespace {

/// With at least so many epochs a network could learn its examples by heart, and stronger augmentation pays.
constexpr int64_t kManyEpochs = 20;
/// An example with a shorter side than the first is no picture. Below the second, it is not pooled at once or mirrored.
constexpr int64_t kMinPictureSide = 8;
constexpr int64_t kMinDetailedSide = 20;

/// The [height, width, channels] as which the network reads an example. A sequence is [time, 1, features].
Dims conv_layout(const Split& raw) {
  const Dims sizes = raw.example();
  const bool is_pixels = raw.train.x.is_pixels() || raw.schema.scale.pixel_range;
  const bool is_matrix = sizes.size() == 2 || (sizes.size() == 3 && sizes[2] == 1);
  if (!is_matrix) return sizes;
  if (std::min(sizes[0], sizes[1]) >= kMinPictureSide && (is_pixels || sizes[0] == sizes[1]))
    return {sizes[0], sizes[1], 1};
  // Few long rows are the channels of a signal.
  return sizes[0] < kMinPictureSide && sizes[1] > sizes[0] ? Dims{sizes[0], sizes[1], 1} : Dims{sizes[0], 1, sizes[1]};
}

struct ConvDesign {
  Dims layout;
  ColumnStatistics channels;  ///< What is subtracted from each channel, and what it is then divided by.
  int64_t outputs = 0;
  int64_t maps =
      0;  ///< The maps of the second and third layer. The next two have twice as many, and the last four times.
  int64_t shift = 0;
  double dropout = 0;

  bool is_picture() const { return std::min(layout[0], layout[1]) >= kMinPictureSide; }
};

ColumnStatistics channel_statistics(Context& context, const Split& raw, const Dims& layout) {
  constexpr int64_t kSampledElements = 1 << 20;
  constexpr int64_t kMinSampledRows = 16;
  const Tensor sample =
      context.gathered(raw.train.sample(std::max(kSampledElements / raw.train.x.row_size(), kMinSampledRows)).x);
  ColumnStatistics statistics = column_statistics(sample.reshaped({-1, layout[2]}), {.threads = 1});
  // Where 0 is the background, it must stay the number that padding and shifting fill in.
  const Tensor zeros =
      evaluate([](const Value& x) { return mean(equal(x, 0)); }, sample, {.execution = {.threads = 1}});
  if (zeros.item() > 0.25) statistics.mean = Tensor(statistics.mean.dims(), DType::float64);
  return statistics;
}

/// The first layer, whose stride leaves no more than 40 pixels on a side, or 320 positions of a sequence.
Value conv_stem(Value x, const ConvDesign& design) {
  constexpr int64_t kMaps = 32;
  constexpr int64_t kMaxStride = 8;
  const int64_t max_side = design.is_picture() ? 40 : 320;
  const int64_t reach = design.is_picture() ? 1 : 2;
  const auto strides = [&] {
    return Extent(ceil_div(x.shape().fixed(1), max_side), ceil_div(x.shape().fixed(2), max_side));
  };
  const Extent blur(ceil_div(strides().height, kMaxStride), ceil_div(strides().width, kMaxStride));
  if (blur != Extent(1)) x = mean_pool(x, blur);
  const Extent stride = strides();
  const Extent padding(x.shape().fixed(1) > 1 ? reach : 0, x.shape().fixed(2) > 1 ? reach : 0);
  return conv(x, "c1", kMaps, {stride.height + 2 * padding.height, stride.width + 2 * padding.width},
              {.bias = false, .weights = init::fan_in, .sliding = {.stride = stride, .padding = padding}});
}

/// Halves each axis that has at least `min_size` positions, and quarters a long one. No position is dropped.
Value pooled_down(const Value& x, int64_t min_size) {
  const auto factor = [&](int axis) -> int64_t {
    const int64_t size = x.shape().fixed(axis);
    return size >= 4 * min_size ? 4 : size >= min_size ? 2 : 1;
  };
  const Extent stride(factor(1), factor(2));
  if (stride == Extent(1)) return x;
  return max_pool(
      x, {stride.height + x.shape().fixed(1) % stride.height, stride.width + x.shape().fixed(2) % stride.width},
      stride);
}

Value conv_features(const Value& images, const ConvDesign& design) {
  const int64_t side = design.is_picture() ? 3 : 5;
  const Extent window(design.layout[0] > 1 ? side : 1, design.layout[1] > 1 ? side : 1);
  const auto layer = [&](const Value& x, int number, int64_t maps) {
    return relu(conv_norm(x, text("c", number), maps, window));
  };
  // Pooling before the first norm spares it three quarters of its work.
  Value h = relu(batch_norm(pooled_down(conv_stem(images, design), kMinDetailedSide), "c1"));
  h = pooled_down(layer(layer(h, 2, design.maps), 3, design.maps), 8);
  h = pooled_down(layer(layer(h, 4, 2 * design.maps), 5, 2 * design.maps), 6);
  h = global_mean_pool(layer(h, 6, 4 * design.maps));
  return design.dropout > 0 ? dropout(h, design.dropout) : h;
}

/// With `mirrors`, training mirrors half of the pictures, and adds a second head's outputs to those of these alone.
/// That head learns whatever a mirror does to the labels, so mirroring is safe for digits and arrows too.
Value conv_outputs(const ConvDesign& design, const Tensor& examples, bool mirrors) {
  const Value x = input_like(examples);
  Graph graph = x.graph();
  const Dims& layout = design.layout;
  Value images = (reshape(x, {batch, layout[0], layout[1], layout[2]}) - graph.constant(design.channels.mean)) /
                 graph.constant(design.channels.deviation);
  Value is_mirrored;
  if (mirrors) {
    std::vector<int64_t> columns(layout[1]);
    std::iota(columns.rbegin(), columns.rend(), 0);
    is_mirrored = random_uniform_like(slice(flatten(x), 1, 0, 1)) < 0.5;
    const Value mirrored = gather(images, graph.constant(Tensor::of({-1}, columns)), 2);
    images = if_training(where(reshape(is_mirrored, {batch, 1, 1, 1}), mirrored, images), images);
  }
  const Value features = conv_features(design.shift > 0 ? random_shift(images, design.shift) : images, design);
  const Value y = linear(features, "output", design.outputs);
  if (!mirrors) return y;
  return if_training(y + is_mirrored * linear(features, "mirror", design.outputs, {.weights = init::zeros}), y);
}

/// How many epochs a fixed number of FLOPs pays for.
int64_t affordable_epochs(const ConvDesign& design, const Tensor& examples) {
  constexpr double kFlops = 16e12;
  double flops = 0;
  for (const WeightedLayer& layer : weighted_layers(conv_outputs(design, examples, false))) {
    flops += 6 * static_cast<double>(layer.result.shape().count() * layer.fan_in());
  }
  return std::llround(kFlops / (flops * static_cast<double>(examples.rows())));
}

}  // namespace

bool suits_conv_net(const Split& raw) {
  constexpr int64_t kMinPositions = 8;
  if (raw.schema.form == Form::table) return false;
  const Dims layout = conv_layout(raw);
  return layout.size() == 3 && std::max(layout[0], layout[1]) >= kMinPositions;
}

Model train_conv_net(const Regime& regime, const Split& raw) {
  constexpr int64_t kMinEpochs = 3;
  constexpr int64_t kMaxEpochs = 60;
  constexpr double kMaxValidationRows = 2000;
  constexpr int64_t kFewMaps = 32;
  constexpr int64_t kMinRowsForLargeBatches = 10'000;
  constexpr double kLabelSmoothing = 0.1;
  Context& context = regime.context();
  ConvDesign design{.layout = conv_layout(raw), .outputs = outputs_for(raw), .maps = 2 * kFewMaps};
  design.channels = channel_statistics(context, raw, design.layout);
  const Split data =
      regime.with_validation(raw, std::min(0.1, kMaxValidationRows / static_cast<double>(raw.train.rows())));
  const bool is_detailed = design.is_picture() && std::max(design.layout[0], design.layout[1]) >= kMinDetailedSide;
  if (!is_detailed || affordable_epochs(design, data.train.x) < kManyEpochs) design.maps = kFewMaps;

  Course course{.batch = data.train.rows() < kMinRowsForLargeBatches ? 32 : 128,
                .epochs = std::clamp(affordable_epochs(design, data.train.x), kMinEpochs, kMaxEpochs),
                .rate = 5e-3,
                .decoupled_decay = 0.1};
  // The loss falls most while the rate does, near the end, so only a long rise may stop the run.
  course.patience = std::max<int64_t>(course.epochs / 2, 5);
  const bool is_long = (context.given("epochs") ? context.integer("epochs") : course.epochs) >= kManyEpochs;
  design.dropout = is_long ? 0.2 : 0;
  if (design.is_picture()) {
    // An amount may well be a position, which a shift would falsify.
    const int64_t side = std::min(design.layout[0], design.layout[1]);
    context.prefer("shift", data.classes() == 0 || side < 16 ? 0 : side / (is_long ? 8 : 24));
    design.shift = context.integer("shift");
  }
  const bool mirrors = is_long && design.is_picture() && design.layout[1] >= kMinDetailedSide;
  context.note(text("The network has 6 convolutions with batch norm, and reads each example as ",
                    design.is_picture() ? "a picture" : "a sequence", "."));

  const auto model_of = [&](bool mirroring) {
    const Value outputs = conv_outputs(design, data.train.x, mirroring);
    return Model(supervised_graph(outputs, data, context.session().execution), context.model_options());
  };
  const Model trained = model_of(mirrors);
  const std::vector<double> class_weights = class_weights_for(context, data);
  if (data.classes() > 0) {
    const Graph graph = trained.graph().clone();
    course.loss = course.validation_loss = cross_entropy(
        graph["logits"], graph["labels"], {.class_weights = class_weights, .label_smoothing = kLabelSmoothing});
  }
  regime.fit("training", trained, data, course);
  const Model model = model_of(false);
  copy_shared_weights(trained, model);

  const Tensor filters = model["c1.weights"];
  if (design.is_picture())
    show_filters(context, filters, {filters.dim(0), filters.dim(1), filters.dim(2)}, "The filters of the first layer");
  report_scores(context, model, data);
  return data.for_raw_examples(model);
}

}  // namespace plait
