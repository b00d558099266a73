#pragma once

#include <filesystem>
#include <optional>

#include "plait/models/experiment/recipe.h"

namespace plait::cli {

/// Makes SIGINT and SIGTERM stop a session after its current step. Until the first step has ended there is nothing to
/// save, so they end the program at once.
void stop_on_signals(Session& session);

/// Makes a session save checkpoints in `file`, both as time passes and before it stops. `interval` is in seconds.
/// Without one, checkpoints are saved as often as is nearly free.
void keep_checkpoints(Session& session, const std::filesystem::path& file, std::optional<double> interval);

/// Makes a session pass snapshots to `save`: before it stops, and at each checkpoint unless the last snapshot was so
/// recent that they would take more than 3% of the time.
void keep_snapshots(Session& session, std::function<void(const Result&)> save);

}  // namespace plait::cli
