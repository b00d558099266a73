// Training a saved or imported model further.

#include <algorithm>

#include "plait/graph/builtins/state.h"
#include "plait/models/preprocess.h"
#include "plait/models/recipes/shared/update_options.h"
#include "plait/models/recipes/train/supervision.h"
#include "plait/models/recipes/train/trainers.h"
#include "plait/models/steps.h"
#include "plait/models/transfer.h"

namespace plait {
namespace {

// Trained layers need only small steps, and new ones large steps.
constexpr double kTrainedRate = 1e-3;
constexpr double kUntrainedRate = 1e-2;

/// Whether the model's outputs stand for the labels of `data`.
bool has_outputs_for(const Model& saved, const Split& data) {
  const Schema own = schema_of(saved);
  const Graph graph = saved.graph().clone();
  if (!needs_labels(graph)) return true;
  if (data.classes() == 0)
    return own.classes.empty() && prediction_of(graph).shape().count() == data.train.y.row_size();
  if (own.regression) return false;
  if (!own.classes.empty()) return own.classes == data.schema.classes;
  return std::max<int64_t>(logits_of(graph).shape().count(), 2) == data.classes();
}

/// A model of the body of `saved` and a new last layer, whose name is put into `head`. The layer starts at 0, so that
/// the body gets no gradient from it until it has learned something.
Model with_new_head(const Model& saved, const Split& data, std::string& head) {
  const Value features = body_of(saved);
  head = "head";
  while (features.graph().find(head + ".weights") || features.graph().find(head + ".bias")) head += '_';
  const Value outputs = dense(features, head, outputs_for(data), {.weights = init::zeros});
  const Model model(supervised_graph(outputs, data, saved.options().execution), saved.options());
  model.metadata() = saved.metadata();
  return model;
}

/// Whether the model does little better than a constant answer, as one does that was exported with its first weights.
bool seems_untrained(const Model& model, const Split& data) {
  constexpr int64_t kSampledRows = 256;
  constexpr double kMinShareOfGuessingError = 0.9;
  if (!needs_labels(model.graph())) return false;
  const Examples sample = data.train.sample(kSampledRows);
  const Score scored = score(model, sample);
  if (scored.accuracy) {
    const double commonest =
        static_cast<double>(std::ranges::max(scored.class_rows)) / static_cast<double>(scored.rows);
    // A sound model may be wrong more often than a guess at a class that nearly all rows have, but not half the time.
    return 1 - *scored.accuracy > kMinShareOfGuessingError * std::max(1 - commonest, 0.5);
  }
  const Tensor deviations = column_statistics(sample.y).deviation;
  return scored.rmse > kMinShareOfGuessingError * std::ranges::max(deviations.span<double>());
}

std::vector<Value> weights_to_freeze(const Regime& regime, const Model& model) {
  Context& context = regime.context();
  std::vector<Value> frozen;
  if (!context.given("freeze")) return frozen;
  const auto add = [&](const std::vector<Value>& values) { frozen.insert(frozen.end(), values.begin(), values.end()); };
  for (const std::string& name : split(context.word("freeze"), ',')) {
    const auto is_named = [&](const Value& value) { return (value.name() + ".").starts_with(name + "."); };
    std::vector<Value> states = model.states();
    std::erase_if(states,
                  [&](const Value& state) { return regime.chooses() ? !is_named(state) : state.name() != name; });
    add(states);
    if (std::ranges::any_of(model.parameters(), is_named) || (states.empty() && name != "body")) {
      add(parameters_named(model, name, "freeze"));
    } else if (states.empty()) {
      add(body_weights(model));
    }
  }
  return frozen;
}

}  // namespace

Split with_classes_of(const Model& saved, Split raw) {
  const std::vector<std::string> classes = schema_of(saved).classes;
  std::map<std::string_view, int64_t> positions;
  for (const std::string& name : classes) positions.emplace(name, std::ssize(positions));
  const auto is_known = [&](const std::string& name) { return positions.contains(name); };
  if (raw.classes() == 0 || raw.schema.classes == classes || !std::ranges::all_of(raw.schema.classes, is_known))
    return raw;
  for (Examples* part : {&raw.train, &raw.validation, &raw.test, &raw.given_test.raw}) {
    if (!part->labelled()) continue;
    part->y = part->y.clone();
    for (int64_t& label : part->y.span<int64_t>()) label = positions.at(raw.schema.classes.at(label));
  }
  raw.schema.classes = classes;
  return raw;
}

Model train_further(const Regime& regime, const Split& raw, const Model& saved) {
  Context& context = regime.context();
  Split data = raw;  // A saved model has its preprocessing in its own graph.
  if (needs_labels(saved.graph()) && !data.train.labelled()) fail("the model needs labels, and the data has none");
  const bool keeps_head = has_outputs_for(saved, data);

  ModelOptions options = saved.options();
  options.seed = context.session().seed;
  options.execution = context.session().execution;
  if (data.train.precision() == DType::float64) options.precision = DType::float64;
  std::string head;
  const Model model = keeps_head ? with_loss(saved.clone(options), data.schema.regression ? data.train.y.row_size() : 0)
                                 : with_new_head(saved.clone(options), data, head);
  Schema schema = after_fine_tuning(schema_of(saved), data.schema);
  if (!keeps_head) {
    schema.classes = data.schema.classes;
    schema.regression = data.schema.regression;
    context.note(text("The labels are not the model's own, so its last layer was replaced by a new one, ",
                      in_quotes(head), "."));
  }
  data.schema = std::move(schema);
  data = regime.with_validation(data);

  Course course = usual_course(
      model, data, keeps_head && regime.chooses_rate() && seems_untrained(model, data) ? kUntrainedRate : kTrainedRate);
  if (!keeps_head) {
    course.own_rates[head + ".weights"] = course.own_rates[head + ".bias"] = kUntrainedRate;
    slow_wide_layers(course, model.graph().loss());
  }
  course.frozen = weights_to_freeze(regime, model);
  course.loss = course.validation_loss = weighted_loss(model.graph(), class_weights_for(context, data));
  if (regime.chooses() && std::ranges::any_of(course.frozen, is_state)) {
    course.loss = with_frozen_statistics(course.loss ? course.loss : model.graph().clone().loss(), course.frozen);
  }
  if (has_weight_penalty(model.graph())) context.prefer("weight-decay", "0");
  regime.fit("training", model, data, course);
  report_scores(context, model, data);
  return data.for_raw_examples(model);
}

}  // namespace plait
