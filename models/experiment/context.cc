#include "plait/models/experiment/context.h"

#include <algorithm>
#include <numeric>

#include "plait/models/experiment/phase.h"
#include "plait/models/preprocess.h"

namespace plait {
namespace {

constexpr double kValidationShare = 1.0 / 6;

std::string with_replaced(std::string words, char before, char after) {
  std::ranges::replace(words, before, after);
  return words;
}

Plot curve_of(const std::vector<double>& values, const std::string& unit, const std::string& quantity) {
  std::vector<double> counts(values.size());
  std::iota(counts.begin(), counts.end(), 1);
  return {.x_label = unit, .y_label = quantity, .series = {{.name = quantity, .x = counts, .y = values}}};
}

}  // namespace

Context::Context(Choices choices, std::vector<std::string> swept, const Dataset& data, const Session& session,
                 StageStore& store)
    : Choices(std::move(choices)), swept_(std::move(swept)), data_(data), session_(session), store_(store) {}

Dataset Context::data() {
  Dataset data = data_;
  const int64_t wanted = optional_integer("examples").value_or(data.train.rows());
  if (wanted < data.train.rows()) {
    note(text("Took the first ", wanted, " of the ", data.train.rows(), " training rows."));
    data.train = data.train.slice(0, wanted);
  }
  return data;
}

Split Context::split(const Dataset& data) {
  const Dataset tested = with_test_part(data, session_.seed);
  for (const std::string& sentence : std::span(tested.notes).subspan(data.notes.size())) note(sentence);
  const Split raw = with_validation(tested);
  if (data.form != Form::table) return raw;
  return prepare("standardization", raw, column_standardizer(raw.train.x, session_.execution));
}

Split Context::split_without_test(Dataset data) {
  data.test = {};
  return with_validation(data);
}

Split Context::with_validation(const Dataset& data) {
  if (data.train.empty()) fail(data.name, " has no training rows for this recipe");
  Split parts{.train = data.train, .test = data.test, .schema = schema_of(data), .raw = data.train.x};
  if (swept_.empty()) return parts;
  const Dataset cut = hold_out(data, kValidationShare, random("validation").bits(0));
  parts.train = cut.train;
  parts.validation = cut.test;
  note(text("The sweep trains on ", cut.train.rows(), " of the training rows, and is scored on the other ",
            cut.test.rows(), "."));
  return parts;
}

Split Context::prepare(const std::string& stage, const Split& data, const Formula& step) {
  return once(stage, [&] { return data.prepared(step, model_options()); });
}

void Context::fit(const std::string& stage, const Model& model, const Split& data, const Method& method,
                  const FitOptions& options) {
  store_.enter(key_of(stage), read());
  account_for(stage, run_stage({key_of(stage), model, data, method, options}, session_, store_), has_epochs(method));
}

std::string Context::key_of(const std::string& stage) const {
  std::string key;
  for (const std::string& name : swept_) {
    if (read().contains(name)) key += text(name, "=", read().at(name), " ");
  }
  return key + stage;
}

std::any& Context::memo(const std::string& stage) {
  StageStore::Memo& kept = store_.memo(stage);
  if (kept.key != key_of(stage)) kept = {.key = key_of(stage)};
  return kept.value;
}

void Context::account_for(const std::string& stage, const StageRecord& record, bool by_epoch) {
  totals_.losses.push_back({with_replaced(stage, '-', '_') + "_loss", record.loss});
  totals_.stop_reason = record.stop_reason;
  totals_.steps += record.steps;
  totals_.iterations += record.iterations;
  totals_.evaluations += record.evaluations;
  totals_.seconds += record.seconds;

  const std::string unit = by_epoch ? "epoch" : "iteration";
  const auto add_curve = [&](const std::vector<double>& values, const std::string& name) {
    const std::string quantity = with_replaced(name, '_', ' ');
    if (values.empty()) return;
    curves_.push_back({text(stage, "-", with_replaced(name, '_', '-')),
                       text("The ", quantity, " after each ", unit, " of the ", stage, " stage"),
                       curve_of(values, unit, quantity)});
  };
  add_curve(record.losses, "loss");
  add_curve(record.scores, record.score_name);
}

Result Context::result(const Recipe& recipe, Model model) const {
  Result result{.model = std::move(model), .metrics = metrics_, .pictures = pictures_, .notes = notes_};
  result.pictures.insert(result.pictures.end(), curves_.begin(), curves_.end());

  std::vector<Metric>& metrics = result.metrics;
  if (!totals_.losses.empty()) {
    metrics.insert(metrics.begin(), {"loss", totals_.losses.back().value});
    metrics.insert(metrics.end(), totals_.losses.begin(), totals_.losses.end() - 1);
    metrics.push_back({"steps", totals_.steps});
    if (totals_.iterations > 0) metrics.push_back({"iterations", totals_.iterations});
    metrics.push_back({"evaluations", totals_.evaluations});
    metrics.push_back({"stop_reason", totals_.stop_reason});
    metrics.push_back({"train_seconds", totals_.seconds});
  }
  if (const auto step = store_.resumed_at_step()) metrics.push_back({"resumed_at_step", *step});
  metrics.push_back({"threads", int64_t{result.model.team().size()}});
  if (const auto& workers = session_.execution.workers) metrics.push_back({"ranks", int64_t{workers->size()}});

  for (const Option& option : recipe.options) {
    if (read().contains(option.name)) {
      result.settings.emplace_back(option.name, read().at(option.name));
    } else if (given(option.name)) {
      result.notes.push_back(text("--", option.name, " has no effect with the other settings."));
    }
  }
  return result;
}

}  // namespace plait
