// The default network for tables: an ensemble of small perceptrons, blended with a linear model.
//
// From RealMLP (Holzmüller et al., 2024) come the robust scaling with smooth clipping and Adam's low beta2. From TabM
// (Gorishniy et al., 2025) come the members that train side by side but stop together, and the piecewise-linear
// encoding of numbers. The linear model is for the tables that are too small or too plain for more.

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "plait/graph/base/machine.h"
#include "plait/graph/program.h"
#include "plait/models/preprocess.h"
#include "plait/models/recipes/train/supervision.h"
#include "plait/models/recipes/train/trainers.h"
#include "plait/models/steps.h"
#include "plait/ops/elementwise/integer.h"
#include "plait/ops/ops.h"

namespace plait {
namespace {

constexpr const char* kLinearShare = "linear_share";
/// Up to so many training rows, those of the validation part are too precious to be left out of the final model.
constexpr int64_t kMaxRowsToRefit = 5000;

/// What the perceptrons make of the standardized numbers. Each number is scaled by its median and interquartile range,
/// and clipped smoothly. It also gives a ramp from -1/2 to 1/2 between each two of its quantiles.
class NumberFeatures {
 public:
  NumberFeatures(Context& context, const Split& data) {
    constexpr int64_t kMaxSampledRows = 1 << 14;
    constexpr int64_t kMaxSampledElements = 1 << 21;
    constexpr int64_t kMaxBins = 24;
    constexpr int64_t kMaxRamps = 192;
    constexpr int64_t kRowsForEachBin = 600;
    constexpr double kMinRange = 0.3;
    constexpr double kRangeOfRareValues = 2;
    const int64_t columns = data.encoding.numbers;
    if (columns == 0) return;
    const int64_t rows = std::clamp<int64_t>(kMaxSampledElements / data.train.x.row_size(), 100, kMaxSampledRows);
    const Tensor sample = context.gathered(data.sample(rows, context.model_options())).to(DType::float64);
    const int64_t bins = std::min({kMaxBins, kMaxRamps / columns, data.train.rows() / kRowsForEachBin});
    std::vector<double> values(sample.rows());
    for (int64_t column = 0; column < columns; ++column) {
      for (int64_t row = 0; row < sample.rows(); ++row)
        values[row] = sample.data<double>()[row * sample.row_size() + column];
      std::ranges::sort(values);
      // The range counts in standard deviations. It has a floor, since a long tail would otherwise be clipped whole.
      const double range = values[values.size() * 3 / 4] - values[values.size() / 4];
      medians_.push_back(values[values.size() / 2]);
      scales_.push_back(1 / (range > 0 ? std::max(range, kMinRange) : kRangeOfRareValues));
      if (bins > 2) add_ramps(column, values, bins);
    }
  }

  /// Replaces the numbers at the start of each row of `x` by their features.
  Value apply(const Value& x) const {
    constexpr double kClip = 3;
    if (medians_.empty()) return x;
    Graph graph = x.graph();
    const auto constant = [&](const auto& numbers) { return graph.constant(Tensor::of({-1}, numbers)); };
    const Value numbers = slice(x, 1, 0, std::ssize(medians_));
    const Value scaled = clip((numbers - constant(medians_)) * constant(scales_), -1e6, 1e6);
    std::vector<Value> parts{scaled / sqrt(1 + square(scaled / kClip))};
    if (!ramp_columns_.empty()) {
      const Value repeated = gather(numbers, constant(ramp_columns_), 1);
      parts.push_back(clip((repeated - constant(ramp_middles_)) * constant(ramp_slopes_), -0.5, 0.5));
    }
    if (x.shape().fixed(1) > std::ssize(medians_)) parts.push_back(slice(x, 1, std::ssize(medians_)));
    return parts.size() == 1 ? parts[0] : concat(parts, 1);
  }

 private:
  void add_ramps(int64_t column, const std::vector<double>& sorted, int64_t bins) {
    constexpr double kMinWidth = 1e-6;
    // One value may fill no more than one bin, so that the rest of a column that is mostly 0 gets bins too.
    const size_t max_repeats = std::max<size_t>(sorted.size() / bins, 1);
    std::vector<double> values;
    for (size_t i = 0; i < sorted.size(); ++i) {
      if (i < max_repeats || sorted[i - max_repeats] != sorted[i]) values.push_back(sorted[i]);
    }
    double low = values.front();
    for (int64_t bin = 1; bin <= bins; ++bin) {
      const double high = values[(values.size() - 1) * bin / bins];
      if (high - low < kMinWidth || (low == values.front() && high == values.back())) continue;
      ramp_columns_.push_back(column);
      ramp_middles_.push_back((low + high) / 2);
      ramp_slopes_.push_back(1 / (high - low));
      low = high;
    }
  }

  std::vector<double> medians_;
  std::vector<double> scales_;
  std::vector<int64_t> ramp_columns_;
  std::vector<double> ramp_middles_;
  std::vector<double> ramp_slopes_;
};

struct EnsembleSize {
  int64_t members = 0;
  int64_t width = 0;
  int64_t depth = 0;
  int64_t batch = 0;
  int64_t epochs = 0;
};

/// Shares out a number of FLOPs that depends on the data's size alone: first to epochs, and then to members.
EnsembleSize ensemble_size_for(int64_t rows, int64_t inputs, int64_t outputs) {
  constexpr double kMinFlops = 300e9;
  constexpr double kFlopsForEachRow = 2e6;
  constexpr double kFlopsToUpdateAWeight = 100;
  constexpr int64_t kWantedSteps = 2000;
  constexpr int64_t kMinSteps = 300;  // However wide the table, fewer steps leave the members untrained.
  constexpr int64_t kMaxMembers = 8;
  EnsembleSize size{.width = 128, .depth = 2};
  size.batch = std::clamp<int64_t>(static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(rows / 12))), 32, 256);
  const auto weights = static_cast<double>(size.width * (inputs + (size.depth - 1) * size.width + outputs));
  const double epoch_flops =
      static_cast<double>(rows) * weights * (6 + kFlopsToUpdateAWeight / static_cast<double>(size.batch));
  const double flops =
      std::max(kMinFlops, kFlopsForEachRow * static_cast<double>(rows)) / (rows <= kMaxRowsToRefit ? 2 : 1);
  const auto member_epochs = static_cast<int64_t>(flops / epoch_flops);
  const int64_t wanted_epochs = std::clamp<int64_t>(kWantedSteps / ceil_div(rows, size.batch), 4, 100);
  size.members = std::clamp<int64_t>(member_epochs / wanted_epochs, 2, kMaxMembers);
  const int64_t min_epochs = std::clamp<int64_t>(ceil_div(kMinSteps, ceil_div(rows, size.batch)), 2, wanted_epochs);
  size.epochs = std::clamp(member_epochs / size.members, min_epochs, std::max<int64_t>(wanted_epochs, 12));
  return size;
}

Value member_outputs(Value h, const std::string& name, const EnsembleSize& size, int64_t outputs) {
  constexpr double kDropout = 0.15;
  // These factors learn faster than the weights, and so turn down the inputs that say nothing.
  h = h * h.graph().parameter(name + ".scale", {h.shape().back()}, init::constant(1));
  for (int64_t layer = 1; layer <= size.depth; ++layer) {
    h = dropout(relu(linear(h, text(name, ".hidden", layer), size.width)), kDropout);
  }
  return linear(h, name + ".output", outputs);
}

/// A linear function of the prepared rows, in which each id of an embedded column has weights of its own.
Value linear_outputs(const Value& x, const TableEncoding& encoding, int64_t outputs) {
  const int64_t plain = x.shape().fixed(1) - std::ssize(encoding.id_counts);
  Value y = plain > 0 ? linear(slice(x, 1, 0, plain), "linear", outputs, {.weights = init::zeros})
                      : x.graph().parameter("linear.bias", {outputs}, init::zeros);
  for (int64_t column = 0; column < std::ssize(encoding.id_counts); ++column) {
    const Value ids = to_integer(reshape(slice(x, 1, plain + column, plain + column + 1), {batch}));
    y = y + embedding(ids, text("linear.column", column + 1), encoding.id_counts[column], outputs, init::zeros);
  }
  return y;
}

/// The network's graph, and the losses of its parts in a copy of it.
struct TableNet {
  Graph graph;
  Value members_loss;   ///< The mean of the members' own losses, which keeps them independent.
  Value ensemble_loss;  ///< The loss of their mean.
  Value linear_loss;
  Value blend_loss;
};

TableNet table_net(Context& context, const Split& data, const NumberFeatures& features, const EnsembleSize& size,
                   bool blends) {
  const Execution& execution = context.session().execution;
  const int64_t outputs = outputs_for(data);
  const Value x = data.input();
  const Value inputs = features.apply(data.encoding.embed(x));
  std::vector<Value> members;
  Value total;
  for (int64_t member = 1; member <= size.members; ++member) {
    members.push_back(member_outputs(inputs, text("member", member), size, outputs));
    total = total ? total + members.back() : members.back();
  }
  const Value ensemble = total / static_cast<double>(size.members);
  const Value plain = blends ? linear_outputs(x, data.encoding, outputs) : ensemble;
  const Value blend =
      blends ? ensemble + x.graph().state(kLinearShare, {}, init::zeros) * (plain - ensemble) : ensemble;
  TableNet net{supervised_graph(blend, data, execution)};

  Graph copy = net.graph.clone();
  const std::vector<double> class_weights = class_weights_for(context, data);
  const Value targets =
      data.classes() > 0 ? copy["labels"] : column_standardizer(data.train.y, execution)(copy["targets"]);
  const auto loss_of = [&](const Value& original) {
    const Value y = copy.at(original.id());
    return data.classes() > 0 ? cross_entropy(y, targets, {.class_weights = class_weights}) : squared_error(y, targets);
  };
  for (const Value& member : members)
    net.members_loss = net.members_loss ? net.members_loss + loss_of(member) : loss_of(member);
  net.members_loss = net.members_loss / static_cast<double>(size.members);
  net.ensemble_loss = loss_of(ensemble);
  net.linear_loss = loss_of(plain);
  net.blend_loss = loss_of(blend);
  return net;
}

/// Fits the linear model as ridge or logistic regression.
void fit_linear_part(Context& context, const std::string& phase, const Model& model, const TableNet& net,
                     const Split& data) {
  constexpr int64_t kMaxElements = 1 << 24;
  constexpr int64_t kMaxRows = 100'000;
  constexpr int64_t kMinRows = 2000;
  constexpr double kNumbersForEachPenalty = 30;
  const int64_t width = data.train.x.row_size() + outputs_for(data);
  Split rows = data;
  rows.train = data.train.sample(std::clamp(kMaxElements / width, kMinRows, kMaxRows));
  // The usual penalty weighs as much as one row, or two where two logits share the work of one. A classifier of many
  // numbers needs more, or its logits would grow with their count. A regression with rows to spare needs less, and its
  // bias would show where there is little noise.
  const auto count = static_cast<double>(rows.train.rows());
  const double penalty = data.classes() > 0
                             ? std::max(static_cast<double>(data.encoding.numbers) / kNumbersForEachPenalty,
                                        data.classes() == 2 ? 2.0 : 1.0)
                             : std::min(2 * static_cast<double>(width) / count, 1.0);
  const Value loss = net.linear_loss + weight_decay(net.linear_loss, penalty / count);
  // Meanwhile a snapshot of the model answers with the part that is being trained.
  model[kLinearShare].set(0, 1);
  context.fit(phase, model, rows, Lbfgs{.iterations = 100, .history = 10, .tolerance = 1e-5}, {.loss = loss});
  model[kLinearShare].set(0, 0);
}

/// Averages the shares from 0 to 1, each weighted by how likely it makes the validation rows. Picking the best share
/// would follow the noise of a few rows.
double likely_linear_share(const Model& model, const TableNet& net, const Split& data) {
  constexpr int kSteps = 10;
  // The ensemble's epoch was picked on these very rows, which flatters it. So it must win by this many nats to draw.
  constexpr double kHandicap = 4;
  Program program(model, {net.blend_loss});
  program.bind(feeds_for(net.graph, data.validation));
  std::vector<double> surprises;
  for (int step = 0; step <= kSteps; ++step) {
    model[kLinearShare].set(0, step / double{kSteps});
    const double loss = program.run()[0].item();
    const double surprise = data.classes() > 0 ? loss : std::log(loss + 1e-30) / 2;
    const double nats = surprise * static_cast<double>(data.validation.rows()) - kHandicap * step / kSteps;
    surprises.push_back(std::isfinite(nats) ? nats : HUGE_VAL);
  }
  const double least = std::ranges::min(surprises);
  if (least == HUGE_VAL) return 0;
  double total = 0;
  double moment = 0;
  for (int step = 0; step <= kSteps; ++step) {
    const double likelihood = std::exp(least - surprises[step]);
    total += likelihood;
    moment += likelihood * step / kSteps;
  }
  return moment / total;
}

/// The length of a whole cosine that moves the weights as far as the first `best` epochs of one of `epochs` did.
int64_t epochs_to_refit(int64_t best, int64_t epochs) {
  const double half_turn = static_cast<double>(epochs) / std::numbers::pi;
  return best + std::llround(half_turn * std::sin(static_cast<double>(best) / half_turn));
}

}  // namespace

Model train_table_net(const Regime& regime, const Split& raw) {
  // The decay makes the weights forget at the same share of a run, however many steps that has.
  constexpr double kDecayTimesSteps = 2000;
  constexpr double kMaxDecay = 1;
  constexpr double kScaleRate = 0.02;
  Context& context = regime.context();
  const int64_t outputs = outputs_for(raw);
  Split unprepared = raw;
  unprepared.uses_input = true;
  const Split all = context.encode(unprepared, {.embeds = true});
  const bool is_small = all.train.rows() <= kMaxRowsToRefit;
  const Split data = regime.with_validation(all, is_small && regime.is_free() ? 0.2 : 0.1);
  const bool blends = regime.is_free() && !data.validation.empty();

  const NumberFeatures features(context, all);
  const int64_t inputs = features.apply(all.encoding.embed(all.input())).shape().count();
  const EnsembleSize size = ensemble_size_for(all.train.rows(), inputs, outputs);
  const TableNet net = table_net(context, all, features, size, blends);
  Course course{
      .loss = net.members_loss,
      .validation_loss = net.ensemble_loss,
      .batch = size.batch,
      .epochs = size.epochs,
      .patience = std::max<int64_t>(size.epochs / 3, 5),
      .rate = 3e-3,
      .decoupled_decay = std::min(
          kDecayTimesSteps / static_cast<double>(size.epochs * ceil_div(data.train.rows(), size.batch)), kMaxDecay),
      .beta2 = 0.99};
  slow_wide_layers(course, net.members_loss);
  for (int64_t member = 1; member <= size.members; ++member)
    course.own_rates[text("member", member, ".scale")] = kScaleRate;
  context.note(text("The network is an ensemble of ", size.members, " perceptrons, each with ", size.depth,
                    " hidden layers of ", size.width, " units."));

  const Model model(net.graph, context.model_options());
  if (blends) fit_linear_part(context, "linear", model, net, data);
  const Summary summary = regime.fit("training", model, data, course);
  const double share = blends ? likely_linear_share(model, net, data) : 0;
  if (blends) {
    model[kLinearShare].set(0, share);
    context.note(text("A linear model makes up ", std::llround(100 * share), "% of each answer."));
  }
  if (!blends || !is_small) {
    report_scores(context, model, data);
    return data.for_raw_examples(model);
  }

  context.stand_in(model, data);
  const Model refitted(net.graph, context.model_options());
  course.is_refit = true;
  course.epochs =
      epochs_to_refit(ceil_div(summary.best_step, ceil_div(data.train.rows(), context.integer("batch"))), size.epochs);
  fit_linear_part(context, "linear-refit", refitted, net, all);
  // Without validation rows, a phase would show the test score of each epoch.
  Split untested = all;
  untested.test = {};
  regime.fit("refit", refitted, untested, course);
  refitted[kLinearShare].set(0, share);
  context.note(
      "The model was then trained again on all the training rows. The validation scores are from before that.");
  Split scored = all;
  scored.validation = data.validation;
  report_scores(context, refitted, scored, model);
  return all.for_raw_examples(refitted);
}

}  // namespace plait
