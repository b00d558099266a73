#include "plait/frontends/data/io/companion.h"

#include <dlfcn.h>

namespace plait::reading {
namespace {

/// The folder is found as the library loads, since the loader's path may be relative to a working directory that
/// changes.
const std::filesystem::path kLibraryFolder = [] {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&beside_library), &library);
  std::error_code ignored;
  return std::filesystem::absolute(library.dli_fname, ignored).parent_path();
}();

}  // namespace

std::filesystem::path beside_library(std::string_view name) { return kLibraryFolder / name; }

}  // namespace plait::reading
