#include "plait/models/experiment/context.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "plait/models/experiment/figures.h"
#include "plait/models/experiment/findings.h"
#include "plait/models/experiment/phase.h"
#include "plait/models/experiment/validation.h"
#include "plait/models/preprocess.h"

namespace plait {
namespace {

constexpr double kValidationShare = 1.0 / 6;

std::string with_replaced(std::string words, char before, char after) {
  std::ranges::replace(words, before, after);
  return words;
}

/// Whether the option is declared to leave the phase alone. The name "codes" covers "codes-1" and "codes-2" too.
bool is_unused_by(const Option& option, const std::string& phase) {
  return std::ranges::any_of(option.unused_by,
                             [&](const std::string& name) { return phase == name || phase.starts_with(name + "-"); });
}

Plot curve_of(const std::vector<double>& values, int64_t every, const std::string& unit, const std::string& quantity) {
  std::vector<double> counts(values.size());
  for (int64_t i = 0; i < std::ssize(counts); ++i) counts[i] = static_cast<double>((i + 1) * every);
  return {.x_label = unit, .y_label = quantity, .series = {{.name = quantity, .x = counts, .y = values}}};
}

}  // namespace

Context::Context(Choices choices, Options swept, const Dataset& data, const Session& session, PhaseStore& store)
    : Choices(std::move(choices)), swept_(std::move(swept)), data_(data), session_(session), store_(store) {}

ModelOptions Context::model_options() const {
  return {.seed = session_.seed, .precision = data_.train.precision(), .execution = session_.execution};
}

Dataset Context::data() {
  Dataset data = data_;
  const int64_t wanted = optional_integer("examples").value_or(data.train.rows());
  if (wanted < data.train.rows()) {
    note(text("Took the first ", wanted, " of the ", data.train.rows(), " training rows."));
    data.train = data.train.slice(0, wanted);
  }
  return data;
}

Split Context::raw_split(const Dataset& data) {
  const Dataset tested = with_test_part(data, session_.seed, session_.execution);
  for (const std::string& sentence : std::span(tested.notes).subspan(data.notes.size())) note(sentence);
  if (session_.on_split) session_.on_split(tested);
  return with_validation(tested);
}

Split Context::split(const Dataset& data, std::optional<Form> scale_as) {
  return standardized(raw_split(data), scale_as);
}

Split Context::standardized(const Split& raw, std::optional<Form> scale_as) {
  if (!raw.schema.table.empty()) return encode(raw);
  if (raw.schema.form != Form::table && store_.standardizes_only_tables()) return raw;
  const Formula standardizer =
      standardizer_for(scale_as.value_or(raw.schema.form), raw.train.overview().x, session_.execution);
  return standardizer ? prepare("standardization", raw, standardizer) : raw;
}

Split Context::encode(const Split& raw, const EncodingOptions& options) {
  EncodingOptions chosen = options;
  chosen.keeps_constants = chosen.keeps_constants || raw.train.mapped != nullptr;
  const TableEncoding encoding = fit_encoding(raw.schema.table, raw.train.overview().x, chosen, session_.execution);
  // The trials of a sweep share a phase by its name, so the name tells encodings apart.
  const std::string phase = text("encoding-", options.robust, options.embeds, options.max_one_hot);
  Split data = prepare(phase, raw, encoding.prepare);
  data.encoding = encoding;
  return data;
}

Split Context::split_without_test(Dataset data) {
  data.test = {};
  return with_validation(data);
}

Split Context::with_validation(const Dataset& data) {
  if (data.train.empty()) fail(data.name, " has no training rows for this recipe");
  Split parts{.train = data.train, .test = data.test, .schema = schema_of(data), .raw = data.train.x};
  parts.given_test = {data.test, data.test_places};
  if (swept_.empty() || given("folds")) return parts;
  if (given("validation") && real("validation") > 0) {
    parts = with_validation_rows(parts, real("validation"), random("validation"));
  } else {
    const Dataset cut = hold_out(data, kValidationShare, random("validation").bits(0));
    parts.train = cut.train;
    parts.validation = cut.test;
  }
  note(text("The sweep trains on ", parts.train.rows(), " of the training rows, and is scored on the other ",
            parts.validation.rows(), "."));
  return parts;
}

Split Context::prepare(const std::string& phase, const Split& data, const Formula& transform) {
  return once(phase, [&] { return data.prepared(transform, model_options()); });
}

Summary Context::fit(const std::string& phase, const Model& model, const Split& data, const Method& method,
                     const FitOptions& options) {
  expect_no_unused_option_read(phase);
  const std::string key = key_of(phase);
  store_.enter(key, read());
  const std::string unit = has_epochs(method) ? "epoch" : "iteration";
  const auto snapshot = [&](const Model& best, const PhaseRecord& running, int64_t steps) {
    Context copy = *this;
    copy.record_phase(phase, running, unit, options.score_every);
    return std::move(copy).snapshot(best, data, text("step ", running.summary.steps, " of ", steps, " of ", key));
  };
  const PhaseRecord record = run_phase({key, model, data, method, options, snapshot}, session_, store_);
  record_phase(phase, record, unit, options.score_every);
  return record.summary;
}

void Context::stand_in(const Model& model, const Split& data) {
  if (session_.save_snapshot || session_.execution.workers) store_.set_stand_in(data.for_raw_examples(model.clone()));
}

Result Context::snapshot(const Model& model, const Split& data, const std::string& progress) && {
  constexpr int64_t kMaxScoredRows = 1000;
  constexpr int64_t kMaxShuffledRows = 200;
  const Model whole = store_.stand_in() ? store_.stand_in()->clone() : data.for_raw_examples(model.clone());
  Schema schema = schema_of(whole);
  schema.unfinished = progress;
  set_schema(whole, schema);
  if (store_.stand_in()) note("The model and its test figures are those of an earlier phase, which has finished.");

  const TestRows& all = data.given_test;
  if (const int64_t rows = all.raw.rows(); rows > 0 && all.raw.labelled() && needs_labels(whole.graph())) {
    // An evenly spaced sample could fall in step with classes that take turns.
    std::vector<int64_t> chosen = random("snapshot").permutation(rows);
    chosen.resize(std::min(rows, kMaxScoredRows));
    std::ranges::sort(chosen);
    const TestRows test{all.raw.take(chosen), [&](int64_t row) {
                          return all.places ? all.places(chosen[row]) : text("test row ", chosen[row] + 1);
                        }};
    if (rows > kMaxScoredRows)
      note(text("The test figures are from ", kMaxScoredRows, " of the ", rows, " test rows."));
    const Score scored = score(whole, test.raw);
    report_part(*this, "test", scored, test.raw, schema, true);
    report_causes(*this, whole, test, scored, kMaxShuffledRows);
    metric("test_rows", test.raw.rows());
  }
  Result result = collected(whole);
  std::erase_if(result.metrics, [](const Metric& metric) { return metric.name == "stop_reason"; });
  result.settings.assign(read().begin(), read().end());
  return result;
}

void Context::cross_validate(const Split& raw, int64_t folds,
                             const std::function<Model(Context&, const Split&)>& train) {
  if (folds > raw.train.rows())
    fail(Setting{"folds"}, " is ", folds, ", but there are only ", raw.train.rows(), " training rows");
  std::vector<Metric> scores;
  std::vector<double> figures;
  std::string name;
  double baselines = 0;
  for (int64_t fold = 0; fold < folds; ++fold) {
    Split rows = with_fold_as_test(raw, fold, folds, random("folds"));
    if (rows.test.empty()) fail(Setting{"folds"}, " is ", folds, ", but the classes have too few rows to fill so many");
    Context own(static_cast<const Choices&>(*this), swept_, data_, session_, store_);
    own.fold_ = text("fold-", fold + 1, " ");
    const Model model = train(own, rows);
    total_ += own.total_;
    if (!store_.stand_in()) store_.set_stand_in(model);
    const Score scored = score(model, rows.test);
    const auto [fold_name, figure] = main_metric(text("fold_", fold + 1), scored);
    scores.push_back({fold_name, figure});
    figures.push_back(figure);
    const std::optional<Score> baseline = baseline_for(scored, rows.schema, rows.test, session_.execution);
    baselines += baseline ? main_metric("", *baseline).second : std::nan("");
    name = main_metric("cross_validation", scored).first;
  }
  const double mean = std::reduce(figures.begin(), figures.end()) / static_cast<double>(folds);
  double squares = 0;
  for (const double figure : figures) squares += (figure - mean) * (figure - mean);
  fold_metrics_ = {
      {name, mean}, {name + "_deviation", std::sqrt(squares / static_cast<double>(folds - 1))}, {"folds", folds}};
  if (!std::isnan(baselines)) fold_metrics_.push_back({baseline_name(name), baselines / static_cast<double>(folds)});
  fold_metrics_.insert(fold_metrics_.end(), scores.begin(), scores.end());
}

void Context::report(std::function<void()> work) {
  if (reporting_) return work();
  reports_.push_back(std::move(work));
}

Metric Context::validation_score() const {
  if (!fold_metrics_.empty()) return fold_metrics_.front();
  if (validation_score_) return *validation_score_;
  for (const Metric& metric : metrics_) {
    if (metric.name.starts_with("validation_")) return metric;
  }
  fail("this recipe gives no validation score, so it cannot be swept");
}

std::string Context::key_of(const std::string& phase) const {
  std::string key;
  for (const Option& option : swept_) {
    if (!is_unused_by(option, phase)) key += text(option.name, "=", values().at(option.name), " ");
  }
  return key + fold_ + phase;
}

/// A wrong declaration would give one trial the result of another, so it is caught here.
void Context::expect_no_unused_option_read(const std::string& phase) const {
  for (const Option& option : swept_) {
    if (is_unused_by(option, phase) && read().contains(option.name)) {
      fail("the recipe declares ", Setting{option.name}, " unused by the ", phase,
           " phase, but reads it before that phase ends");
    }
  }
}

std::any& Context::cached_result(const std::string& phase) {
  PhaseStore::CachedResult& cached = store_.cached_result(phase);
  if (cached.key != key_of(phase)) cached = {.key = key_of(phase)};
  return cached.value;
}

void Context::record_phase(const std::string& phase, const PhaseRecord& record, const std::string& unit,
                           int64_t score_every) {
  phase_losses_.push_back({with_replaced(phase, '-', '_') + "_loss", record.summary.loss});
  total_ += record.summary;

  const auto add_curve = [&](const std::vector<double>& values, const std::string& name, int64_t every = 1) {
    const std::string quantity = with_replaced(name, '_', ' ');
    if (values.empty()) return;
    curves_.push_back({text(phase, "-", with_replaced(name, '_', '-')),
                       text("The ", quantity, " after each ", every > 1 ? text(every, " ", unit, "s") : unit,
                            " of the ", phase, " phase"),
                       curve_of(values, every, unit, quantity)});
  };
  if (record.curve.empty()) {
    add_curve(record.losses, "loss");
  } else {
    curves_.push_back(
        {phase + "-loss", text("The training loss during the ", phase, " phase"), record.curve.plot(record.losses)});
  }
  if (record.score_name != "validation_loss") add_curve(record.validation_losses, "validation_loss");
  add_curve(record.scores, record.score_name, score_every);
  if (const std::vector<double>& losses = record.validation_losses; record.summary.best_step > 0) {
    // A phase that ends in the middle of an epoch has a last check that is not in the record.
    const bool is_last = record.summary.best_step == record.summary.steps;
    const int64_t best = is_last ? std::max<int64_t>(std::ssize(record.losses), 1)
                                 : std::ranges::min_element(losses) - losses.begin() + 1;
    best_check_ = {"best_" + unit, best};
  }
}

Result Context::collected(Model model) const {
  Result result{.model = std::move(model),
                .metrics = metrics_,
                .pictures = pictures_,
                .notes = notes_,
                .details = details_,
                .listings = listings_};
  result.pictures.insert(result.pictures.end(), curves_.begin(), curves_.end());

  std::vector<Metric>& metrics = result.metrics;
  metrics.insert(metrics.end(), fold_metrics_.begin(), fold_metrics_.end());
  if (!phase_losses_.empty()) {
    metrics.insert(metrics.begin(), {"loss", phase_losses_.back().value});
    metrics.insert(metrics.end(), phase_losses_.begin(), phase_losses_.end() - 1);
    metrics.push_back({"steps", total_.steps});
    if (total_.iterations > 0) metrics.push_back({"iterations", total_.iterations});
    metrics.push_back({"evaluations", total_.evaluations});
    if (best_check_) metrics.push_back(*best_check_);
    metrics.push_back({"stop_reason", to_string(total_.stop_reason)});
    metrics.push_back({"train_seconds", total_.seconds});
  }
  if (const auto step = store_.resumed_at_step()) metrics.push_back({"resumed_at_step", *step});
  metrics.push_back({"threads", int64_t{result.model.team().size()}});
  if (const auto& workers = session_.execution.workers) metrics.push_back({"ranks", int64_t{workers->size()}});
  return result;
}

Result Context::result(const Recipe& recipe, Model model) {
  reporting_ = true;
  for (const auto& work : std::exchange(reports_, {})) work();

  Result result = collected(std::move(model));
  for (const Option& option : recipe.options) {
    if (read().contains(option.name)) {
      result.settings.emplace_back(option.name, read().at(option.name));
    } else if (given(option.name)) {
      result.notes.push_back(text(Setting{option.name}, " has no effect with the other settings."));
    }
  }
  return result;
}

}  // namespace plait
