#pragma once

#include <filesystem>
#include <optional>

#include "plait/models/experiment/recipe.h"

namespace plait::cli {

/// Makes a session stop after its next step for SIGINT or SIGTERM, which are caught from now on.
void stop_on_signals(Session& session);

/// Makes a session save checkpoints in `file`: as time passes, and before it stops.
/// `interval` is in seconds; without one, checkpoints come as often as is nearly free.
void keep_checkpoints(Session& session, const std::filesystem::path& file, std::optional<double> interval);

}  // namespace plait::cli
