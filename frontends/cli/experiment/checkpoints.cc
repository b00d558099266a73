#include "plait/frontends/cli/experiment/checkpoints.h"

#include <algorithm>

#include "plait/frontends/cli/terminal/clock.h"
#include "plait/frontends/cli/terminal/stop_signals.h"

namespace plait::cli {
namespace {

/// The seconds from one checkpoint to the next: a quarter of the run so far, within bounds, but always enough that
/// saving takes no more than a hundredth of the time.
double automatic_interval(double run_seconds, double save_seconds) {
  constexpr double kShortest = 2;
  constexpr double kLongest = 60;
  return std::max(std::clamp(run_seconds / 4, kShortest, kLongest), 100 * save_seconds);
}

}  // namespace

void stop_on_signals(Session& session) {
  defer_stop_signals();
  session.interrupted = stop_requested;
}

void keep_checkpoints(Session& session, const std::filesystem::path& file, std::optional<double> interval) {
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
