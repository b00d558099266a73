#include "plait/models/experiment/phase_store.h"

// A checkpoint holds
//   run/...             what identifies the run
//   options/KEY/...     the options that each stage had read
//   finished/KEY/...    "record/..." and "weights", for each finished stage
//   running/KEY/...     "record/..." and "optimizer/...", for the stage that was under way

namespace plait {
namespace {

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

Archive archived(const StageRecord& record) {
  return {.tensors = {{"losses", Tensor::of<double>({std::ssize(record.losses)}, record.losses)},
                      {"scores", Tensor::of<double>({std::ssize(record.scores)}, record.scores)},
                      {"figures", Tensor::of<double>({2}, {record.loss, record.seconds})},
                      {"counts", Tensor::of<int64_t>({3}, {record.steps, record.iterations, record.evaluations})}},
          .texts = {{"score_name", record.score_name}, {"stop_reason", record.stop_reason}}};
}

StageRecord record_in(const Archive& archive) {
  const std::span<double> losses = archive.tensor("losses").span<double>();
  const std::span<double> scores = archive.tensor("scores").span<double>();
  const Tensor& figures = archive.tensor("figures");
  const int64_t* counts = archive.tensor("counts").reshaped({3}).data<int64_t>();
  return {.losses = {losses.begin(), losses.end()},
          .scores = {scores.begin(), scores.end()},
          .score_name = archive.text("score_name"),
          .stop_reason = archive.text("stop_reason"),
          .loss = figures.at(0),
          .seconds = figures.at(1),
          .steps = counts[0],
          .iterations = counts[1],
          .evaluations = counts[2]};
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

/// All that decides a run's result, under the names that a refusal uses.
Archive identity_of(const Recipe& recipe, const Dataset& data, const Settings& settings, const Session& session) {
  Archive identity;
  identity.texts["the recipe"] = recipe.name;
  identity.texts["--seed"] = std::to_string(session.seed);
  identity.texts["the data"] =
      text(data.train.rows(), " rows, ",
           fingerprint({data.train.x, data.train.y, data.test.x, data.test.y}, session.execution));
  for (const Option& option : recipe.options) {
    std::vector<std::string> values =
        settings.contains(option.name) ? settings.at(option.name) : std::vector{option.preset};
    for (std::string& value : values) {
      if (session.files.contains(value)) value = "a file with " + file_fingerprint(session.files.at(value));
    }
    identity.texts["--" + option.name] = join(values, " ");
  }
  return identity;
}

void expect_same_texts(const Archive& saved, const Archive& identity) {
  const auto expect_same = [&](const std::string& name) {
    const std::string& now = identity.text(name);
    const std::string before = saved.texts.contains(name) ? saved.text(name) : "";
    const auto shown = [](const std::string& value) { return value.empty() ? "not set" : in_quotes(value); };
    if (before != now) fail("cannot resume: ", name, " was ", shown(before), ", but is now ", shown(now));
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

StageStore::StageStore(const Recipe& recipe, const Dataset& data, const Settings& settings, const Session& session)
    : session_(session) {
  if (!session.resume && !session.save_checkpoint && !session.execution.workers) return;
  const Archive identity = identity_of(recipe, data, settings, session);
  for (const auto& [name, value] : identity.texts) {
    expect_agreement("values of " + name, std::hash<std::string>()(value), session.execution);
  }
  expect_agreement("checkpoints", session.resume ? steps_in(*session.resume) + 1 : 0, session.execution);
  put_under(finished_, "run/", identity);
  if (!session.resume) return;
  expect_same_texts(entries_under(*session.resume, "run/"), identity);
  put_under(finished_, "finished/", entries_under(*session.resume, "finished/"));
  resumed_at_step_ = steps_in(*session.resume);
}

void StageStore::enter(const std::string& key, const Choices::Values& read) {
  Archive options;
  for (const auto& [name, value] : read) {
    if (!session_.files.contains(value)) options.texts["--" + name] = value;
  }
  const std::string prefix = "options/" + key + "/";
  put_under(finished_, prefix, options);
  const Archive saved = session_.resume ? entries_under(*session_.resume, prefix) : Archive();
  if (!saved.texts.empty()) expect_same_texts(saved, options);
}

std::optional<StageRecord> StageStore::restore_finished(const std::string& key, const Model& model) const {
  const Archive stage = entries_under(finished_, "finished/" + key + "/");
  if (stage.tensors.empty()) return std::nullopt;
  model.weights().copy_from(stage.tensor("weights"));
  return record_in(entries_under(stage, "record/"));
}

std::optional<Archive> StageStore::restore_running(const std::string& key, StageRecord& record) const {
  if (!session_.resume) return std::nullopt;
  const Archive stage = entries_under(*session_.resume, "running/" + key + "/");
  if (stage.tensors.empty()) return std::nullopt;
  record = record_in(entries_under(stage, "record/"));
  return entries_under(stage, "optimizer/");
}

void StageStore::finish(const std::string& key, const Model& model, const StageRecord& record) {
  put_under(finished_, "finished/" + key + "/record/", archived(record));
  finished_.tensors["finished/" + key + "/weights"] = model.weights().clone();
}

void StageStore::save_running(const std::string& key, const StageRecord& record, const Archive& optimizer) const {
  Archive checkpoint = finished_;
  put_under(checkpoint, "running/" + key + "/record/", archived(record));
  put_under(checkpoint, "running/" + key + "/optimizer/", optimizer);
  session_.save_checkpoint(checkpoint);
}

void StageStore::save_finished() const {
  if (session_.save_checkpoint) session_.save_checkpoint(finished_);
}

}  // namespace plait
