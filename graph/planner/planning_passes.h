#pragma once

#include "plait/graph/planner/plan.h"

// The passes that fill in a plan, in the order in which they run. Each reads only what those before it have written.
namespace plait {

/// Starts a plan with its tasks, and with a launch for each fusion.
Plan list_launches(const std::vector<Value>& outputs, size_t streamed, const Target& target,
                   const Execution& execution);

/// Runs all the passes that follow.
void finish_plan(Plan& plan, const Execution& execution);

/// Gives each task a slot, and decides whether its result stays in a tile or is held whole.
void choose_homes(Plan& plan);

/// Decides each stage's groups of threads and the size of its tiles.
void choose_tilings(Plan& plan, const Execution& execution);

/// Makes each launch's kernel, and decides how many threads share it and what they prefetch.
void choose_kernels(Plan& plan, const Execution& execution);

/// Gives copies to the results that several threads add to, and decides when they are added up.
void plan_sums(Plan& plan);

/// Gives each slot and each thread's workspace a place in the arena.
void lay_out_arena(Plan& plan, const Execution& execution);

/// The bytes that one tile of a stage needs if it has this many rows.
int64_t tile_bytes(const Plan& plan, const Stage& stage, int64_t rows);

}  // namespace plait
