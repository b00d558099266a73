#include "plait/models/experiment/phase.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "plait/graph/program.h"
#include "plait/optim/minimize.h"

namespace plait {
namespace {

/// Follows an optimization: keeps its record, reports to the session, and saves checkpoints.
class PhaseWatcher {
 public:
  PhaseWatcher(const TrainingPhase& phase, const Session& session, const PhaseStore& store, PhaseRecord& record)
      : phase_(phase), session_(session), store_(store), record_(record), by_epoch_(has_epochs(phase.method)) {}

  void after_step(Progress& progress) const {
    const Summary& summary = progress.summary();
    const int64_t steps = std::min(progress.total_steps(), phase_.options.max_steps.value_or(progress.total_steps()));
    record_.summary.steps = summary.steps;
    if (!by_epoch_) record_.losses.push_back(summary.loss);
    if (!by_epoch_ && phase_.options.patience) record_.validation_losses.push_back(summary.validation_loss);
    if (by_epoch_) record_.curve.add(summary);
    if (session_.on_step) session_.on_step({phase_.key, summary.steps, steps, summary.loss});
    if (summary.steps == phase_.options.max_steps) return progress.stop();

    const auto [interrupted, checkpoint_due] = requests(session_.interrupted, session_.checkpoint_due);
    if (session_.save_checkpoint && (interrupted || checkpoint_due)) {
      store_.save_running(phase_.key, record_, progress.checkpoint());
    }
    if (interrupted || checkpoint_due) offer_snapshot(progress, steps);
    if (interrupted) throw Interrupted(text("interrupted in ", phase_.key, ", at step ", summary.steps, " of ", steps));
  }

  void after_epoch(const Progress& progress) const {
    const Summary& summary = progress.summary();
    record_.losses.push_back(summary.loss);
    if (phase_.options.patience) record_.validation_losses.push_back(summary.validation_loss);
    if (summary.epochs % phase_.options.score_every != 0) return;
    const Split& data = phase_.data;
    double figure = 0;
    if (data.parts().size() > 1) {
      const auto [part, examples] = data.parts()[1];
      std::tie(record_.score_name, figure) = main_metric(part, score(phase_.model, examples));
      record_.scores.push_back(figure);
    }
    const int64_t epochs = progress.total_steps() / (summary.steps / summary.epochs);
    if (session_.on_epoch)
      session_.on_epoch({phase_.key, summary.epochs, epochs, summary.loss, record_.score_name, figure});
  }

 private:
  /// Scoring takes all the ranks, so each computes a snapshot if any wants one.
  void offer_snapshot(Progress& progress, int64_t steps) const {
    if (!requests(session_.snapshot_due, nullptr).first) return;
    PhaseRecord record = record_;
    record.summary = progress.summary();
    const bool was_better = record.summary.best_step > 0 && record.summary.best_step < record.summary.steps;
    const Model best = was_better ? phase_.model.clone() : phase_.model;
    if (was_better) best.weights().copy_from(progress.checkpoint().tensor("best weights"));
    const Result snapshot = phase_.snapshot(best, record, steps);
    if (session_.save_snapshot) session_.save_snapshot(snapshot);
  }

  /// Whether each of two callbacks returns true on any rank.
  std::pair<bool, bool> requests(const std::function<bool()>& first, const std::function<bool()>& second) const {
    const auto vote = [](const std::function<bool()>& asks) { return asks && asks() ? 1.0 : 0.0; };
    std::array votes{vote(first), vote(second)};
    if (const auto& workers = session_.execution.workers) workers->sum(votes.data(), DType::float64, votes.size());
    return {votes[0] > 0, votes[1] > 0};
  }

  const TrainingPhase& phase_;
  const Session& session_;
  const PhaseStore& store_;
  PhaseRecord& record_;
  bool by_epoch_;
};

/// Notices a phase that has ruined its model without meeting a value that is not finite. Adam at a huge learning rate
/// does that, since the size of its updates is bounded. Methods with a line search only ever lower the loss.
class BlowUpCheck {
 public:
  /// Keeps the weights that the model has before training.
  explicit BlowUpCheck(const TrainingPhase& phase) : phase_(phase) {
    if (std::holds_alternative<Sgd>(phase.method) || std::holds_alternative<Adam>(phase.method)) {
      first_weights_ = phase.model.weights().clone();
    }
  }

  /// If the loss has blown up, puts the first weights back and says what happened. Otherwise it returns empty text.
  std::string undo_blow_up() const {
    if (!first_weights_.defined()) return "";
    const Examples& all = phase_.data.train;
    // A sample clears a sound run cheaply. One outlier could dominate it, so only all the rows can condemn a run.
    if (!losses_on(all.sample(kSampleRows)).blew_up()) return "";
    const Losses losses = losses_on(all);
    if (!losses.blew_up()) return "";
    phase_.model.weights().copy_from(first_weights_);
    return text("the loss grew from ", losses.first, " to ", losses.last, "; try a lower ", Setting{"rate"});
  }

 private:
  static constexpr int64_t kSampleRows = 256;
  static constexpr double kMaxGrowth = 10;

  struct Losses {
    double first = 0;
    double last = 0;

    bool blew_up() const {
      return std::isfinite(first) && (std::isnan(last) || last - first > kMaxGrowth * std::max(std::abs(first), 1.0));
    }
  };

  Losses losses_on(const Examples& rows) const {
    const Model& model = phase_.model;
    const Feeds feeds = feeds_for(model.graph(), rows);
    Program program(model, {phase_.options.loss ? phase_.options.loss : model.graph().loss()});
    const double last = program(feeds)[0].item();
    const Tensor last_weights = model.weights().clone();
    model.weights().copy_from(first_weights_);
    const double first = program(feeds)[0].item();
    model.weights().copy_from(last_weights);
    return {first, last};
  }

  const TrainingPhase& phase_;
  Tensor first_weights_;
};

std::optional<EarlyStopping> early_stopping_of(const TrainingPhase& phase) {
  if (!phase.options.patience) return std::nullopt;
  if (phase.data.validation.empty()) fail("the ", phase.key, " phase has no validation rows to stop by");
  const Graph graph = phase.model.graph();
  return EarlyStopping{feeds_for(graph, phase.data.validation), *phase.options.patience,
                       phase.options.validation_loss ? phase.options.validation_loss : graph.loss()};
}

}  // namespace

std::pair<std::string, double> main_metric(const std::string& part, const Score& score) {
  if (score.accuracy) return {part + "_accuracy", *score.accuracy};
  if (score.rmse) return {part + "_rmse", *score.rmse};
  return {part + "_loss", score.loss};
}

PhaseRecord run_phase(const TrainingPhase& phase, const Session& session, PhaseStore& store) {
  if (std::optional<PhaseRecord> finished = store.restore_finished(phase.key, phase.model)) return *finished;

  PhaseRecord record;
  const PhaseWatcher watcher(phase, session, store, record);
  const BlowUpCheck check(phase);
  // The store compares the raw data and the options on resuming. The optimizer would compare prepared features, whose
  // rounding depends on the numbers of threads and ranks.
  const TrainOptions options{.loss = phase.options.loss,
                             .trained = phase.options.trained,
                             .frozen = phase.options.frozen,
                             .on_step = [&](Progress& progress) { watcher.after_step(progress); },
                             .on_epoch = [&](Progress& progress) { watcher.after_epoch(progress); },
                             .resume = store.restore_running(phase.key, record),
                             .on_divergence = OnDivergence::stop,
                             .compare_on_resume = false,
                             .callbacks_only_read = true,
                             .early_stopping = early_stopping_of(phase)};
  // A phase's noise and batches must not depend on whether the phases before it were run or restored.
  phase.model.set_training_step(0);
  Summary summary = minimize(phase.model, feeds_for(phase.model.graph(), phase.data.train), phase.method, options);
  const std::string divergence =
      summary.stop_reason == StopReason::diverged ? summary.divergence : check.undo_blow_up();
  if (!divergence.empty()) {
    throw TrainingDiverged(text(phase.key, " diverged after ", summary.steps, " steps: ", divergence),
                           phase.data.for_raw_examples(phase.model));
  }

  // The watcher stops an optimizer only at `max_steps`, and then the phase has done all that was asked.
  if (summary.stop_reason == StopReason::interrupted) summary.stop_reason = StopReason::finished;
  record.summary = summary;
  if (const Execution& execution = session.execution; execution.workers) {
    expect_agreement("weights after " + phase.key, checksum(phase.model.weights().reshaped({1, -1}), execution),
                     execution);
  }
  store.finish(phase.key, phase.model, record);
  return record;
}

}  // namespace plait
