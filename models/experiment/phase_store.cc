#include "plait/models/experiment/phase_store.h"

// A checkpoint is an archive with the following keys. Files on users' disks have them, so they must not change.
//   version             "3"; "2" if the run began with fixed defaults; the first release wrote none
//   run/...             what identifies the run
//   options/KEY/...     the options that each phase had read
//   finished/KEY/...    "record/..." and "weights", for each finished phase
//   running/KEY/...     "record/..." and "optimizer/...", for the phase that was under way

namespace plait {
namespace {

/// Among the keys under "run/" and "options/", this prefix marks the name of a setting.
constexpr std::string_view kSettingPrefix = "--";

std::string setting_key(const std::string& name) { return text(kSettingPrefix, name); }

/// What a message calls the entry with this key.
std::string describe_key(const std::string& key) {
  return key.starts_with(kSettingPrefix) ? text(Setting{key.substr(kSettingPrefix.size())}) : key;
}

Archive entries_under(const Archive& archive, const std::string& prefix) {
  Archive part;
  const auto copy = [&](const auto& from, auto& to) {
    for (auto entry = from.lower_bound(prefix); entry != from.end() && entry->first.starts_with(prefix); ++entry) {
      to[entry->first.substr(prefix.size())] = entry->second;
    }
  };
  copy(archive.tensors, part.tensors);
  copy(archive.texts, part.texts);
  return part;
}

void put_under(Archive& archive, const std::string& prefix, const Archive& part) {
  for (const auto& [name, tensor] : part.tensors) archive.tensors[prefix + name] = tensor;
  for (const auto& [name, words] : part.texts) archive.texts[prefix + name] = words;
}

StopReason stop_reason_named(const std::string& name) {
  for (const StopReason reason : {StopReason::converged, StopReason::stalled, StopReason::stopped_early}) {
    if (to_string(reason) == name) return reason;
  }
  return StopReason::finished;
}

Archive archived(const PhaseRecord& record) {
  const Summary& summary = record.summary;
  return {.tensors = {{"losses", Tensor::of<double>({std::ssize(record.losses)}, record.losses)},
                      {"scores", Tensor::of<double>({std::ssize(record.scores)}, record.scores)},
                      {"validation_losses",
                       Tensor::of<double>({std::ssize(record.validation_losses)}, record.validation_losses)},
                      {"curve", record.curve.saved()},
                      {"best_step", Tensor::scalar(static_cast<double>(summary.best_step))},
                      {"figures", Tensor::of<double>({2}, {summary.loss, summary.seconds})},
                      {"counts", Tensor::of<int64_t>({3}, {summary.steps, summary.iterations, summary.evaluations})}},
          .texts = {{"score_name", record.score_name}, {"stop_reason", to_string(summary.stop_reason)}}};
}

PhaseRecord record_in(const Archive& archive) {
  const std::span<double> losses = archive.tensor("losses").span<double>();
  const std::span<double> scores = archive.tensor("scores").span<double>();
  const Tensor& figures = archive.tensor("figures");
  const int64_t* counts = archive.tensor("counts").reshaped({3}).data<int64_t>();
  PhaseRecord record{.losses = {losses.begin(), losses.end()},
                     .scores = {scores.begin(), scores.end()},
                     .score_name = archive.text("score_name"),
                     .summary = {.loss = figures.at(0),
                                 .stop_reason = stop_reason_named(archive.text("stop_reason")),
                                 .steps = counts[0],
                                 .iterations = counts[1],
                                 .evaluations = counts[2],
                                 .seconds = figures.at(1)}};
  if (archive.tensors.contains("curve")) record.curve = LossCurve(archive.tensor("curve"));
  if (archive.tensors.contains("best_step")) {
    const std::span<double> validation_losses = archive.tensor("validation_losses").span<double>();
    record.validation_losses = {validation_losses.begin(), validation_losses.end()};
    record.summary.best_step = static_cast<int64_t>(archive.tensor("best_step").item());
  }
  return record;
}

std::string fingerprint(const std::vector<Tensor>& tensors, const Execution& execution = {}) {
  Random hash(0);
  for (const Tensor& tensor : tensors) hash = hash.fork(checksum(tensor, execution));
  return text("checksum ", std::hex, hash.bits(0));
}

std::string file_fingerprint(const std::variant<Model, Archive>& file) {
  if (const Model* model = std::get_if<Model>(&file)) return fingerprint({model->weights()});
  std::vector<Tensor> tensors;
  for (const auto& [name, tensor] : std::get<Archive>(file).tensors) tensors.push_back(tensor);
  return fingerprint(tensors);
}

/// Everything that decides a run's result.
Archive identity_of(const Recipe& recipe, const Dataset& data, const Settings& settings, const Session& session) {
  Archive identity;
  identity.texts["the recipe"] = recipe.name;
  identity.texts[setting_key("seed")] = std::to_string(session.seed);
  identity.texts["the data"] = text(
      data.train.rows(), " rows, ",
      fingerprint({data.train.overview().x, data.train.y, data.test.overview().x, data.test.y}, session.execution));
  for (const Option& option : recipe.options) {
    std::vector<std::string> values =
        settings.contains(option.name) ? settings.at(option.name) : std::vector{option.default_value};
    for (std::string& value : values) {
      if (session.files.contains(value)) value = "a file with " + file_fingerprint(session.files.at(value));
    }
    identity.texts[setting_key(option.name)] = join(values, " ");
  }
  return identity;
}

void expect_same_texts(const Archive& saved, const Archive& identity) {
  const auto expect_same = [&](const std::string& name) {
    const std::string& now = identity.text(name);
    const std::string before = saved.texts.contains(name) ? saved.text(name) : "";
    const auto shown = [](const std::string& value) { return value.empty() ? "not set" : in_quotes(value); };
    if (before != now) fail("cannot resume: ", describe_key(name), " was ", shown(before), ", but is now ", shown(now));
  };
  if (identity.texts.contains("the recipe")) expect_same("the recipe");
  for (const auto& [name, value] : identity.texts) expect_same(name);
}

int64_t steps_in(const Archive& checkpoint) {
  int64_t steps = 0;
  for (const auto& [name, tensor] : checkpoint.tensors) {
    if (name.ends_with("/record/counts")) steps += static_cast<int64_t>(tensor.at(0));
  }
  return steps;
}

}  // namespace

bool has_fixed_defaults(const Archive& checkpoint) {
  return !checkpoint.texts.contains("version") || checkpoint.text("version") == "2";
}

PhaseStore::PhaseStore(const Recipe& recipe, const Dataset& data, const Settings& settings, const Session& session)
    : session_(session) {
  if (!session.resume) finished_.texts["version"] = "3";
  if (session.resume && session.resume->texts.contains("version"))
    finished_.texts["version"] = session.resume->text("version");
  if (!session.resume && !session.save_checkpoint && !session.execution.workers) return;
  const Archive identity = identity_of(recipe, data, settings, session);
  for (const auto& [name, value] : identity.texts) {
    expect_agreement("values of " + describe_key(name), std::hash<std::string>()(value), session.execution);
  }
  expect_agreement("checkpoints", session.resume ? steps_in(*session.resume) + 1 : 0, session.execution);
  put_under(finished_, "run/", identity);
  if (!session.resume) return;
  Archive saved = entries_under(*session.resume, "run/");
  // A run that began before an option existed has had its default.
  for (const Option& option : recipe.options) saved.texts.try_emplace(setting_key(option.name), option.default_value);
  expect_same_texts(saved, identity);
  put_under(finished_, "finished/", entries_under(*session.resume, "finished/"));
  resumed_at_step_ = steps_in(*session.resume);
}

bool PhaseStore::standardizes_only_tables() const { return !finished_.texts.contains("version"); }

void PhaseStore::enter(const std::string& key, const Choices::Values& read) {
  Archive options;
  for (const auto& [name, value] : read) {
    if (!session_.files.contains(value)) options.texts[setting_key(name)] = value;
  }
  const std::string prefix = "options/" + key + "/";
  put_under(finished_, prefix, options);
  const Archive saved = session_.resume ? entries_under(*session_.resume, prefix) : Archive();
  std::erase_if(options.texts, [&](const auto& entry) { return !saved.texts.contains(entry.first); });
  expect_same_texts(saved, options);
}

std::optional<PhaseRecord> PhaseStore::restore_finished(const std::string& key, const Model& model) const {
  const Archive phase = entries_under(finished_, "finished/" + key + "/");
  if (phase.tensors.empty()) return std::nullopt;
  model.weights().copy_from(phase.tensor("weights"));
  return record_in(entries_under(phase, "record/"));
}

std::optional<Archive> PhaseStore::restore_running(const std::string& key, PhaseRecord& record) const {
  if (!session_.resume) return std::nullopt;
  const Archive phase = entries_under(*session_.resume, "running/" + key + "/");
  if (phase.tensors.empty()) return std::nullopt;
  record = record_in(entries_under(phase, "record/"));
  return entries_under(phase, "optimizer/");
}

void PhaseStore::finish(const std::string& key, const Model& model, const PhaseRecord& record) {
  put_under(finished_, "finished/" + key + "/record/", archived(record));
  finished_.tensors["finished/" + key + "/weights"] = model.weights().clone();
}

void PhaseStore::save_running(const std::string& key, const PhaseRecord& record, const Archive& optimizer) const {
  Archive checkpoint = finished_;
  put_under(checkpoint, "running/" + key + "/record/", archived(record));
  put_under(checkpoint, "running/" + key + "/optimizer/", optimizer);
  session_.save_checkpoint(checkpoint);
}

void PhaseStore::save_finished() const {
  if (session_.save_checkpoint) session_.save_checkpoint(finished_);
}

}  // namespace plait
