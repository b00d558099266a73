#include "plait/frontends/cli/experiment/checkpoints.h"

#include <algorithm>
#include <utility>

#include "plait/frontends/cli/terminal/clock.h"
#include "plait/frontends/cli/terminal/stop_signals.h"
#include "plait/frontends/mpi/cluster.h"

namespace plait::cli {
namespace {

/// Decides when a checkpoint is due.
class CheckpointTimer {
 public:
  explicit CheckpointTimer(std::optional<double> interval) : interval_(interval) {}

  /// Call this after every step.
  bool is_due() {
    const double now = coarse_seconds();
    const double step_seconds = now - std::exchange(last_step_, now);
    return now - last_save_ >= interval_.value_or(automatic_interval(step_seconds));
  }

  void saved(double began) {
    last_save_ = last_step_ = coarse_seconds();
    save_seconds_ = last_save_ - began;
  }

 private:
  static constexpr double kMinInterval = 2;
  static constexpr double kMaxInterval = 60;
  /// mpirun kills its ranks one second after it has passed a stop signal on. A longer step than this may not end in
  /// time.
  static constexpr double kLongStepSeconds = 0.25;

  double automatic_interval(double step_seconds) const {
    // If there will be no time for a last checkpoint, each step gets one, as far as that takes under 5% of the time.
    if (launched_ && step_seconds > kLongStepSeconds) return 20 * save_seconds_;
    // Otherwise the interval is a quarter of the run so far, and saving takes under 1% of the time.
    return std::max(std::clamp((last_save_ - start_) / 4, kMinInterval, kMaxInterval), 100 * save_seconds_);
  }

  std::optional<double> interval_;
  bool launched_ = started_by_launcher();
  double start_ = coarse_seconds();
  double last_step_ = start_;
  double last_save_ = start_;
  double save_seconds_ = 0;
};

}  // namespace

void stop_on_signals(Session& session) {
  exit_on_stop_signal("interrupted before the first step had ended");
  session.interrupted = [deferred = false]() mutable {
    if (!std::exchange(deferred, true)) defer_stop_signals();
    return stop_requested();
  };
}

void keep_checkpoints(Session& session, const std::filesystem::path& file, std::optional<double> interval) {
  const auto timer = std::make_shared<CheckpointTimer>(interval);
  session.checkpoint_due = [timer] { return timer->is_due(); };
  session.save_checkpoint = [timer, file](const Archive& state) {
    defer_stop_signals();  // A recipe without steps gets here with signals that would cut the writing short.
    const double began = coarse_seconds();
    save(state, file);
    timer->saved(began);
  };
}

void keep_snapshots(Session& session, std::function<void(const Result&)> save) {
  constexpr double kMaxShareOfTime = 0.03;
  static constexpr double kClockTick = 0.004;
  struct Times {
    double began = 0;
    double next = 0;
  };
  const auto times = std::make_shared<Times>();
  session.snapshot_due = [times] {
    times->began = coarse_seconds();
    return stop_requested() || times->began >= times->next;
  };
  session.save_snapshot = [times, save = std::move(save)](const Result& snapshot) {
    save(snapshot);
    times->next = times->began + std::max(coarse_seconds() - times->began, kClockTick) / kMaxShareOfTime;
  };
}

}  // namespace plait::cli
