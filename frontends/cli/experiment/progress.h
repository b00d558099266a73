#pragma once

#include <string>

#include "plait/models/experiment/recipe.h"

namespace plait::cli {

/// Shows on standard error how training goes: a bar on a terminal, and otherwise a line now and then.
class ProgressDisplay {
 public:
  ProgressDisplay();
  ProgressDisplay(const ProgressDisplay&) = delete;
  ProgressDisplay& operator=(const ProgressDisplay&) = delete;
  ~ProgressDisplay() { erase_bar(); }

  void step(const PhaseProgress& progress);
  void epoch(const EpochReport& report);

 private:
  void start_phase(const PhaseProgress& progress, double now);
  std::string status(const PhaseProgress& progress, double now) const;
  void draw_bar(const PhaseProgress& progress, const std::string& status);
  void erase_bar();
  void print_line(const std::string& line);

  bool on_terminal_;
  bool bar_shown_ = false;
  std::string phase_;
  int64_t first_step_ = 0;  ///< The first step seen in this phase. It is not 1 in a resumed run.
  int64_t last_step_ = INT64_MAX;
  double phase_start_ = 0;
  double last_shown_ = 0;
};

}  // namespace plait::cli
