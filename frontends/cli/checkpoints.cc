#include "plait/frontends/cli/checkpoints.h"

#include <algorithm>
#include <atomic>
#include <csignal>

#include "plait/frontends/cli/clock.h"

namespace plait::cli {
namespace {

/// When the first signal came; 0 until then.
std::atomic<double> stop_asked_at = 0;

/// A later signal ends the program without waiting for the step to end. One that follows at once is the same request:
/// `timeout`, for one, signals both the process and its group.
void ask_to_stop(int signal) {
  constexpr double kEchoSeconds = 1;
  if (stop_asked_at == 0) {
    stop_asked_at = coarse_seconds();
  } else if (coarse_seconds() > stop_asked_at + kEchoSeconds) {
    std::signal(signal, SIG_DFL);
    std::raise(signal);
  }
}

/// The seconds from one checkpoint to the next: a quarter of the run so far, within bounds, but always enough that
/// saving takes no more than a hundredth of the time.
double automatic_interval(double run_seconds, double save_seconds) {
  constexpr double kShortest = 2;
  constexpr double kLongest = 60;
  return std::max(std::clamp(run_seconds / 4, kShortest, kLongest), 100 * save_seconds);
}

}  // namespace

void keep_checkpoints(Session& session, const std::filesystem::path& file, std::optional<double> interval) {
  std::signal(SIGINT, ask_to_stop);
  std::signal(SIGTERM, ask_to_stop);
  session.interrupted = [] { return stop_asked_at != 0; };

  const double start = coarse_seconds();
  const auto due = std::make_shared<double>(start + interval.value_or(automatic_interval(0, 0)));
  session.checkpoint_due = [due] { return coarse_seconds() >= *due; };
  session.save_checkpoint = [=](const Archive& state) {
    const double before = coarse_seconds();
    save(state, file);
    const double after = coarse_seconds();
    *due = after + interval.value_or(automatic_interval(after - start, after - before));
  };
}

}  // namespace plait::cli
