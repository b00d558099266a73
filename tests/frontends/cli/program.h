#pragma once

#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/types.h>

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace plait::cli_test {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

struct Outcome {
  int status = 0;  ///< The exit status, or minus the signal that ended the command.
  std::string out;
  std::string err;
  double peak_bytes = 0;  ///< The most memory that the command, or any process that it waited for, held.
};

/// A bash command that runs in the current folder, with the built `plait` on its PATH.
class Process {
 public:
  explicit Process(const std::string& command);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  bool running();
  void send(int signal);
  /// Returns when the file exists, or the process has ended.
  void wait_for_file(const std::string& path);
  /// Returns when standard error holds these words, or the process has ended.
  void wait_for_error_text(const std::string& words);
  Outcome finish();

 private:
  std::string log_;
  pid_t pid_ = 0;
  int wait_status_ = 0;
  rusage usage_{};
};

/// A test in a new folder of its own, which holds
///   bars/        IDX files of 12x12 pictures of three kinds of bar, 240 to train on and 60 to test on
///   flowers.csv  90 rows of width, length and species: "rose", "=iris" or "lily, white".
class Cli : public testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;

 private:
  std::filesystem::path home_;
  std::filesystem::path folder_;
};

Outcome shell(const std::string& command);

/// The standard output of `plait ARGUMENTS`, which must succeed.
std::string plait_output(const std::string& arguments);

/// The numbers in what `plait ARGUMENTS --json` prints, which must be one flat object.
std::map<std::string, double> plait_figures(const std::string& arguments);

/// `plait ARGUMENTS` must end with this status, and print nothing but one line that holds `cause`.
void expect_refusal(const std::string& arguments, int status, const std::string& cause);

std::string read_file(const std::filesystem::path& path);
std::vector<std::string> lines_of(const std::string& text);

}  // namespace plait::cli_test
