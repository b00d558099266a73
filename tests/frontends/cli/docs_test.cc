#include <algorithm>
#include <regex>

#include "plait/models/support/words.h"
#include "tests/frontends/cli/program.h"

namespace plait::cli_test {
namespace {

const std::filesystem::path kSourceDir = PLAIT_SOURCE_DIR;

/// The shell examples of a page. They run in order in one folder, and each must succeed.
///
///   <!-- test -->           marks the ```sh block under it as an example.
///   <!-- test: output -->   marks the ```text block under it as lines that the last example must print, in this order.
///                           In them, "..." stands for any text.
///   <!-- test: check        starts shell commands that readers need not see, up to the line "-->". They check what the
///                           page claims of the last example, whose standard output is in the file "$output". They can
///                           use `expect JSON_FILE KEY CONDITION`, as in: expect runs/a/metrics.json loss '< 0.5'
struct Examples {
  std::string script;
  std::vector<std::vector<std::string>> expected_lines;  ///< The lines that each example must print.
};

constexpr const char* kExpectFunction = R"(expect() {
  awk -F '": ' -v key="  \"$2" '$1 == key && $2 + 0 '"$3"' { found = 1 } END { exit !found }' "$1" || { cat "$1" >&2; false; }
}
)";

Examples examples_of(const std::string& page) {
  Examples examples;
  const std::vector<std::string> lines = lines_of(read_file(kSourceDir / page));
  for (size_t i = 1; i < lines.size(); ++i) {
    const auto lines_until = [&](const std::string& end) {
      std::vector<std::string> taken;
      while (lines.at(++i) != end) taken.push_back(lines[i]);
      return taken;
    };
    if (lines[i - 1] == "<!-- test -->" && lines[i] == "```sh") {
      examples.script += text("output=$outputs/", examples.expected_lines.size(), "\n{\n",
                              join(lines_until("```"), "\n"), "\n} >\"$output\"\n");
      examples.expected_lines.emplace_back();
    } else if (lines[i - 1] == "<!-- test: output -->") {
      examples.expected_lines.at(examples.expected_lines.size() - 1) = lines_until("```");
    } else if (lines[i] == "<!-- test: check") {
      examples.script += join(lines_until("-->"), "\n") + "\n";
    }
  }
  return examples;
}

/// Whether the line is the pattern, in which "..." stands for any text and a run of blanks for any such run.
bool matches_line(const std::string& line, const std::string& pattern) {
  std::string expression = std::regex_replace(pattern, std::regex(R"([\\^$.|?*+()\[\]{}])"), R"(\$&)");
  expression = std::regex_replace(expression, std::regex(R"((\\\.){3})"), ".*");
  return std::regex_match(line, std::regex(std::regex_replace(expression, std::regex(" +"), " +")));
}

std::vector<std::string> pages_with_commands() {
  std::vector<std::string> pages = {"README.md"};
  for (const auto& entry : std::filesystem::directory_iterator(kSourceDir / "docs")) {
    if (entry.path().extension() == ".md") pages.push_back("docs" / entry.path().filename());
  }
  std::erase_if(pages, [](const std::string& page) { return examples_of(page).script.empty(); });
  std::ranges::sort(pages);
  return pages;
}

class Docs : public Cli, public testing::WithParamInterface<std::string> {};

TEST_P(Docs, CommandsDoWhatThePageSays) {
  const Examples examples = examples_of(GetParam());
  const Outcome outcome =
      shell(text(kExpectFunction, "outputs=$PWD; mkdir empty; cd empty; set -ex\n", examples.script));
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  for (size_t example = 0; example < examples.expected_lines.size(); ++example) {
    const std::string output = read_file(std::to_string(example));
    const std::vector<std::string> printed = lines_of(output);
    auto next = printed.begin();
    for (const std::string& pattern : examples.expected_lines[example]) {
      next = std::find_if(next, printed.end(), [&](const std::string& line) { return matches_line(line, pattern); });
      ASSERT_TRUE(next != printed.end()) << "no line '" << pattern << "' in\n" << output;
      ++next;
    }
  }
}

TEST(DocsPatterns, MatchWholeLines) {
  EXPECT_TRUE(matches_line("test accuracy   84.1% (a)", "test accuracy 8...% (a)"));
  EXPECT_FALSE(matches_line("loss 0x5", "loss 0.5"));
  EXPECT_FALSE(matches_line("steps 600", "steps 60"));
}

INSTANTIATE_TEST_SUITE_P(Each, Docs, testing::ValuesIn(pages_with_commands()), [](const auto& info) {
  std::string name = std::filesystem::path(info.param).stem();
  std::ranges::replace(name, '-', '_');
  return name;
});

TEST_F(Cli, TheManualNamesEveryOption) {
  const std::string manual = read_file(kSourceDir / "docs/cli.md") + read_file(kSourceDir / "docs/data.md");
  for (const std::string& command : lines_of(plait_output("--complete ''"))) {
    for (const std::string& option : lines_of(plait_output("--complete " + command + " --"))) {
      EXPECT_TRUE(manual.find("`" + option) != std::string::npos) << command << " " << option;
    }
  }
}

}  // namespace
}  // namespace plait::cli_test
