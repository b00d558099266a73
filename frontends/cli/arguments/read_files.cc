#include "plait/frontends/cli/arguments/read_files.h"

#include "plait/frontends/cli/arguments/model_files.h"
#include "plait/frontends/cli/terminal/words.h"

namespace plait::cli {

namespace fs = std::filesystem;

Words paths_read(const Arguments& arguments, const Words& models, const std::string& data) {
  Words paths = {data};
  for (const std::string& model : models) paths.push_back(model_file(model));
  for (const char* option : {"labels", "test-data", "test-labels", "classes"}) {
    if (arguments.values(option).size() == 1) paths.push_back(arguments.value(option));
  }
  for (const std::string& binding : arguments.values("input")) paths.push_back(binding.substr(binding.find('=') + 1));
  return paths;
}

void check_not_read(const fs::path& output, const Words& inputs, const std::string& option) {
  // The readers go no deeper than train/CLASS/FILE for a file that could be an array.
  constexpr int kMaxDepth = 2;
  std::error_code error;
  if (!fs::is_regular_file(output, error)) return;
  const auto check = [&](const fs::path& input, const char* relation) {
    if (std::error_code missing; !fs::equivalent(output, input, missing)) return;
    fail("writing ", output.string(), " would destroy ", input.string(), ", which ", relation, "; choose another ",
         option);
  };
  const std::string format = extension_of(output);
  for (const std::string& input : inputs) {
    check(input, "this command reads");
    if (!fs::exists(input, error)) check(input.substr(0, input.rfind(':')), "this command reads");  // FILE:VARIABLE
    if (format != ".npy" && format != ".npz") continue;
    const auto options =
        fs::directory_options::follow_directory_symlink | fs::directory_options::skip_permission_denied;
    for (fs::recursive_directory_iterator entry(input, options, error), end; entry != end; entry.increment(error)) {
      check(entry->path(), "is in the folder of the data");
      if (entry.depth() == kMaxDepth) entry.disable_recursion_pending();
    }
  }
}

}  // namespace plait::cli
