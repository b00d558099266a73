#include "plait/frontends/cli/experiment/progress.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "plait/frontends/cli/experiment/metrics.h"
#include "plait/frontends/cli/terminal/clock.h"
#include "plait/frontends/cli/terminal/console.h"
#include "plait/frontends/cli/terminal/words.h"

namespace plait::cli {
namespace {

constexpr double kSecondsBetweenBars = 0.1;
constexpr double kMinSecondsBetweenLines = 5;
constexpr int kBarCells = 24;
constexpr std::string_view kEraseRestOfLine = "\x1b[K";

bool can_redraw_lines() {
  const char* terminal = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && (terminal == nullptr || std::string_view(terminal) != "dumb");
}

int terminal_columns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

/// Formats a duration as "0:07" or "1:02:03".
std::string clock_time(double seconds) {
  const int64_t whole = std::llround(seconds);
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

}  // namespace

ProgressDisplay::ProgressDisplay() : on_terminal_(can_redraw_lines()) {}

void ProgressDisplay::step(const PhaseProgress& progress) {
  const double now = coarse_seconds();
  if (progress.step < last_step_ || progress.phase != phase_) start_phase(progress, now);
  last_step_ = progress.step;
  // Lines grow rarer as a phase goes on, so that the log of a long run stays short.
  const double pause =
      on_terminal_ ? kSecondsBetweenBars : std::max(kMinSecondsBetweenLines, (now - phase_start_) / 10);
  if (now < last_shown_ + pause) return;
  last_shown_ = now;
  if (on_terminal_) {
    draw_bar(progress, status(progress, now));
  } else {
    print_line(phase_ + ": " + status(progress, now));
  }
}

void ProgressDisplay::epoch(const EpochReport& report) {
  std::string line =
      fmt::format("{}: epoch {}/{}  loss {}", report.phase, report.epoch, report.epochs, reading_of({"", report.loss}));
  if (!report.metric.empty()) {
    const Metric score{std::string(report.metric), report.score};
    line += fmt::format("  {} {}", title_of(score), reading_of(score));
  }
  print_line(line);
  last_shown_ = on_terminal_ ? 0 : coarse_seconds();
}

void ProgressDisplay::start_phase(const PhaseProgress& progress, double now) {
  phase_ = progress.phase;
  first_step_ = progress.step;
  phase_start_ = now;
  last_shown_ = 0;
}

std::string ProgressDisplay::status(const PhaseProgress& progress, double now) const {
  std::string line = fmt::format("step {}/{}  loss {:<#7.4g}", progress.step, progress.steps, progress.loss);
  if (progress.step > first_step_) {
    const double seconds_per_step = (now - phase_start_) / static_cast<double>(progress.step - first_step_);
    const int64_t steps_left = std::max<int64_t>(progress.steps - progress.step, 0);
    line += fmt::format("  {} left", clock_time(seconds_per_step * static_cast<double>(steps_left)));
  }
  return line.substr(0, line.find_last_not_of(' ') + 1);
}

void ProgressDisplay::draw_bar(const PhaseProgress& progress, const std::string& status) {
  const double share = static_cast<double>(progress.step) / static_cast<double>(std::max<int64_t>(progress.steps, 1));
  const std::string done(std::clamp(static_cast<int>(share * kBarCells), 0, kBarCells), '=');
  std::string line = fmt::format("{} [{:<{}}] {}", printable(phase_), done, kBarCells, status);
  // A line that wraps cannot be drawn over, so it loses its start, which matters least.
  line.erase(0, std::max<int64_t>(std::ssize(line) - (terminal_columns() - 1), 0));
  print_to_stderr(fmt::format("\r{}{}", line, kEraseRestOfLine));
  bar_shown_ = true;
}

void ProgressDisplay::erase_bar() {
  if (std::exchange(bar_shown_, false)) print_to_stderr(fmt::format("\r{}", kEraseRestOfLine));
}

void ProgressDisplay::print_line(const std::string& line) {
  erase_bar();
  print_to_stderr(printable(line) + "\n");
}

}  // namespace plait::cli
