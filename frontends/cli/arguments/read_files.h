#pragma once

#include <filesystem>

#include "plait/frontends/cli/arguments/arguments.h"

namespace plait::cli {

/// The paths that a call reads: its `models`, its `data`, and those that its options name.
Words paths_read(const Arguments& arguments, const Words& models, const std::string& data);

/// Throws if `output` is, under any name, one of the `inputs`, or an array in a folder among them. `option` is what
/// the user must change.
void check_not_read(const std::filesystem::path& output, const Words& inputs, const std::string& option);

}  // namespace plait::cli
