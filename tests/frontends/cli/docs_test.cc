#include <algorithm>

#include "tests/frontends/cli/program.h"

namespace plait::cli_test {
namespace {

const std::filesystem::path kSourceDir = PLAIT_SOURCE_DIR;

/// The commands of the `sh` blocks that stand right under the line `<!-- test -->`.
std::string marked_commands(const std::string& page) {
  std::string commands;
  std::string previous;
  bool inside = false;
  for (const std::string& line : lines_of(read_file(kSourceDir / page))) {
    inside = inside && line != "```";
    if (inside) commands += line + "\n";
    inside = inside || (previous == "<!-- test -->" && line == "```sh");
    previous = line;
  }
  return commands;
}

std::vector<std::string> pages_with_commands() {
  std::vector<std::string> pages = {"README.md"};
  for (const auto& entry : std::filesystem::directory_iterator(kSourceDir / "docs")) {
    if (entry.path().extension() == ".md") pages.push_back("docs" / entry.path().filename());
  }
  std::erase_if(pages, [](const std::string& page) { return marked_commands(page).empty(); });
  std::ranges::sort(pages);
  return pages;
}

class Docs : public Cli, public testing::WithParamInterface<std::string> {};

TEST_P(Docs, CommandsSucceed) {
  const Outcome outcome = shell("mkdir empty; cd empty; set -ex\n" + marked_commands(GetParam()));
  EXPECT_EQ(outcome.status, 0) << outcome.err;
}

INSTANTIATE_TEST_SUITE_P(Each, Docs, testing::ValuesIn(pages_with_commands()),
                         [](const auto& info) { return std::filesystem::path(info.param).stem().string(); });

TEST_F(Cli, TheManualNamesEveryOption) {
  const std::string manual = read_file(kSourceDir / "docs/cli.md");
  for (const std::string& command : lines_of(plait_output("--complete ''"))) {
    for (const std::string& option : lines_of(plait_output("--complete " + command + " --"))) {
      EXPECT_TRUE(manual.find("`" + option) != std::string::npos) << command << " " << option;
    }
  }
}

}  // namespace
}  // namespace plait::cli_test
