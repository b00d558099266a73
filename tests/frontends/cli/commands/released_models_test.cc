// Every model in released_models/ was written by plait's first release. answers.txt lists arguments of `plait predict`,
// each followed by the three lines that this release printed for them.

#include <cmath>
#include <sstream>

#include "tests/frontends/cli/program.h"

namespace plait::cli_test {
namespace {

/// Numbers may differ by rounding, since the kernels depend on the processor.
void expect_same_fields(const std::string& line, const std::string& released) {
  std::istringstream fields(line);
  std::istringstream released_fields(released);
  std::string field;
  for (std::string expected; std::getline(released_fields, expected, ',');) {
    ASSERT_TRUE(std::getline(fields, field, ',')) << line;
    if (field == expected) continue;
    EXPECT_NEAR(std::stod(field), std::stod(expected), 1e-5 * std::abs(std::stod(expected))) << line;
  }
  EXPECT_FALSE(std::getline(fields, field, ',')) << line;
}

TEST_F(Cli, ModelsOfTheFirstReleaseGiveTheSameAnswers) {
  std::filesystem::copy(PLAIT_SOURCE_DIR "/tests/frontends/cli/commands/released_models", ".",
                        std::filesystem::copy_options::recursive);
  const std::vector<std::string> released = lines_of(read_file("answers.txt"));
  ASSERT_EQ(released.size(), 40);
  for (size_t call = 0; call < released.size(); call += 4) {
    SCOPED_TRACE(released[call]);
    const std::vector<std::string> lines = lines_of(plait_output("predict " + released[call]));
    ASSERT_EQ(lines.size(), 3);
    for (size_t row = 0; row < lines.size(); ++row) expect_same_fields(lines[row], released[call + 1 + row]);
  }
}

}  // namespace
}  // namespace plait::cli_test
