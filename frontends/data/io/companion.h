#pragma once

#include <filesystem>
#include <string_view>

namespace plait::reading {

/// The path of a module or a helper program of plait's, which are installed beside the library.
std::filesystem::path beside_library(std::string_view name);

}  // namespace plait::reading
