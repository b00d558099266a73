#include "plait/models/experiment/phase.h"

#include <array>

#include "plait/optim/minimize.h"

namespace plait {
namespace {

/// Follows an optimization: keeps its record, reports to the session, and saves checkpoints.
class StageWatcher {
 public:
  StageWatcher(const Optimization& stage, const Session& session, const StageStore& store, StageRecord& record)
      : stage_(stage), session_(session), store_(store), record_(record), by_epoch_(has_epochs(stage.method)) {}

  void after_step(Progress& progress) const {
    const Summary& summary = progress.summary();
    const int64_t steps = std::min(progress.total_steps(), stage_.options.most_steps.value_or(progress.total_steps()));
    record_.steps = summary.steps;
    if (!by_epoch_) record_.losses.push_back(summary.loss);
    if (session_.on_step) session_.on_step({stage_.key, summary.steps, steps, summary.loss});
    if (summary.steps == stage_.options.most_steps) return progress.stop();

    const auto [interrupted, checkpoint_due] = requests();
    if (session_.save_checkpoint && (interrupted || checkpoint_due)) {
      store_.save_running(stage_.key, record_, progress.checkpoint());
    }
    if (interrupted) throw Interrupted(text("interrupted in ", stage_.key, ", at step ", summary.steps, " of ", steps));
  }

  void after_epoch(const Progress& progress) const {
    const Summary& summary = progress.summary();
    record_.losses.push_back(summary.loss);
    const Split& data = stage_.data;
    double figure = 0;
    if (data.parts().size() > 1) {
      const auto [part, examples] = data.parts()[1];
      std::tie(record_.score_name, figure) = headline(part, score(stage_.model, examples));
      record_.scores.push_back(figure);
    }
    const int64_t epochs = progress.total_steps() / (summary.steps / summary.epochs);
    if (session_.on_epoch)
      session_.on_epoch({stage_.key, summary.epochs, epochs, summary.loss, record_.score_name, figure});
  }

 private:
  /// Whether any worker is interrupted, and whether any has a checkpoint due.
  std::pair<bool, bool> requests() const {
    const auto vote = [](const std::function<bool()>& asks) { return asks && asks() ? 1.0 : 0.0; };
    std::array votes{vote(session_.interrupted), vote(session_.checkpoint_due)};
    if (const auto& workers = session_.execution.workers) workers->sum(votes.data(), DType::float64, votes.size());
    return {votes[0] > 0, votes[1] > 0};
  }

  const Optimization& stage_;
  const Session& session_;
  const StageStore& store_;
  StageRecord& record_;
  bool by_epoch_;
};

}  // namespace

std::pair<std::string, double> headline(const std::string& part, const Score& score) {
  if (score.accuracy) return {part + "_accuracy", *score.accuracy};
  if (score.rmse) return {part + "_rmse", *score.rmse};
  return {part + "_loss", score.loss};
}

StageRecord run_stage(const Optimization& stage, const Session& session, StageStore& store) {
  if (std::optional<StageRecord> finished = store.restore_finished(stage.key, stage.model)) return *finished;

  StageRecord record;
  const StageWatcher watcher(stage, session, store, record);
  const TrainOptions options{.loss = stage.options.loss,
                             .trained = stage.options.trained,
                             .on_step = [&](Progress& progress) { watcher.after_step(progress); },
                             .on_epoch = [&](Progress& progress) { watcher.after_epoch(progress); },
                             .resume = store.restore_running(stage.key, record),
                             .on_divergence = OnDivergence::stop,
                             // The store compares the raw data. Prepared data may differ by rounding on other threads.
                             .compare_on_resume = false,
                             .callbacks_only_read = true};
  const Summary summary =
      minimize(stage.model, feeds_for(stage.model.graph(), stage.data.train), stage.method, options);
  if (summary.stop_reason == StopReason::diverged) {
    throw TrainingDiverged(text(stage.key, " diverged after ", summary.steps, " steps: ", summary.divergence),
                           stage.data.for_raw_examples(stage.model));
  }

  // The watcher stops an optimizer only at `most_steps`, and then the stage has done all that was asked.
  const bool stopped = summary.stop_reason == StopReason::interrupted;
  record.stop_reason = to_string(stopped ? StopReason::finished : summary.stop_reason);
  record.loss = summary.loss;
  record.seconds = summary.seconds;
  record.steps = summary.steps;
  record.iterations = summary.iterations;
  record.evaluations = summary.evaluations;
  if (const Execution& execution = session.execution; execution.workers) {
    expect_agreement("weights after " + stage.key, checksum(stage.model.weights().reshaped({1, -1}), execution),
                     execution);
  }
  store.finish(stage.key, stage.model, record);
  return record;
}

}  // namespace plait
