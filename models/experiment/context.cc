#include "plait/models/experiment/context.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "plait/models/experiment/phase.h"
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

Plot curve_of(const std::vector<double>& values, const std::string& unit, const std::string& quantity) {
  std::vector<double> counts(values.size());
  std::iota(counts.begin(), counts.end(), 1);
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
  return with_validation(tested);
}

Split Context::split(const Dataset& data, std::optional<Form> scale_as) {
  Split raw = raw_split(data);
  if (!raw.schema.table.empty()) return encode(raw);
  if (data.form != Form::table && store_.standardizes_only_tables()) return raw;
  const Formula standardizer = standardizer_for(scale_as.value_or(data.form), raw.train.x, session_.execution);
  return standardizer ? prepare("standardization", raw, standardizer) : raw;
}

Split Context::encode(const Split& raw, const EncodingOptions& options) {
  const TableEncoding encoding = fit_encoding(raw.schema.table, raw.train.x, options, session_.execution);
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
  if (swept_.empty()) return parts;
  const Dataset cut = hold_out(data, kValidationShare, random("validation").bits(0));
  parts.train = cut.train;
  parts.validation = cut.test;
  note(text("The sweep trains on ", cut.train.rows(), " of the training rows, and is scored on the other ",
            cut.test.rows(), "."));
  return parts;
}

Split Context::prepare(const std::string& phase, const Split& data, const Formula& transform) {
  return once(phase, [&] { return data.prepared(transform, model_options()); });
}

void Context::fit(const std::string& phase, const Model& model, const Split& data, const Method& method,
                  const FitOptions& options) {
  expect_no_unused_option_read(phase);
  const std::string key = key_of(phase);
  store_.enter(key, read());
  std::string unit = has_epochs(method) ? "epoch" : "iteration";
  if (options.curve_steps > 0) unit = options.curve_steps == 1 ? "step" : text(options.curve_steps, " steps");
  record_phase(phase, run_phase({key, model, data, method, options}, session_, store_), unit);
}

void Context::report(std::function<void()> work) {
  if (reporting_) return work();
  reports_.push_back(std::move(work));
}

Metric Context::validation_score() const {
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
  return key + phase;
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

void Context::record_phase(const std::string& phase, const PhaseRecord& record, const std::string& unit) {
  phase_losses_.push_back({with_replaced(phase, '-', '_') + "_loss", record.summary.loss});
  total_ += record.summary;

  const auto add_curve = [&](const std::vector<double>& values, const std::string& name) {
    const std::string quantity = with_replaced(name, '_', ' ');
    if (values.empty()) return;
    curves_.push_back({text(phase, "-", with_replaced(name, '_', '-')),
                       text("The ", quantity, " after each ", unit, " of the ", phase, " phase"),
                       curve_of(values, unit, quantity)});
  };
  add_curve(record.losses, "loss");
  add_curve(record.scores, record.score_name);
}

Result Context::result(const Recipe& recipe, Model model) {
  reporting_ = true;
  for (const auto& work : std::exchange(reports_, {})) work();

  Result result{.model = std::move(model), .metrics = metrics_, .pictures = pictures_, .notes = notes_};
  result.pictures.insert(result.pictures.end(), curves_.begin(), curves_.end());

  std::vector<Metric>& metrics = result.metrics;
  if (!phase_losses_.empty()) {
    metrics.insert(metrics.begin(), {"loss", phase_losses_.back().value});
    metrics.insert(metrics.end(), phase_losses_.begin(), phase_losses_.end() - 1);
    metrics.push_back({"steps", total_.steps});
    if (total_.iterations > 0) metrics.push_back({"iterations", total_.iterations});
    metrics.push_back({"evaluations", total_.evaluations});
    metrics.push_back({"stop_reason", to_string(total_.stop_reason)});
    metrics.push_back({"train_seconds", total_.seconds});
  }
  if (const auto step = store_.resumed_at_step()) metrics.push_back({"resumed_at_step", *step});
  metrics.push_back({"threads", int64_t{result.model.team().size()}});
  if (const auto& workers = session_.execution.workers) metrics.push_back({"ranks", int64_t{workers->size()}});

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
