#pragma once

#include <string>

#include "plait/graph/base/error.h"

namespace plait::cli {

/// A setting of the library as a user of the command line types it: "--examples-in rows".
std::string as_flag(const Setting& setting);

}  // namespace plait::cli
