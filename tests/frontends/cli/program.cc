#include "tests/frontends/cli/program.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>

#include "plait/graph/base/error.h"
#include "plait/graph/base/random.h"

namespace plait::cli_test {
namespace {

namespace fs = std::filesystem;

constexpr int kSide = 12;

/// An IDX file of bytes, whose sizes are all below 256.
void write_idx(const std::string& path, const std::vector<int>& dims, const std::string& bytes) {
  std::string header = {0, 0, 8, static_cast<char>(dims.size())};
  for (const int size : dims) header += std::string(3, '\0') + static_cast<char>(size);
  std::ofstream(path) << header << bytes;
}

void write_bars(const std::string& part, int rows) {
  const Random random = Random(1).fork(part);
  std::string pixels;
  std::string labels;
  for (int row = 0; row < rows; ++row) {
    labels += static_cast<char>(row % 3);
    for (int y = 0; y < kSide; ++y) {
      for (int x = 0; x < kSide; ++x) {
        const std::array on_bar = {y / 2 == 2 + row % 2, x / 2 == 2 + row % 2, x / 2 == y / 2};
        pixels += static_cast<char>((on_bar[row % 3] ? 190 : 0) + random.below(60, pixels.size()));
      }
    }
  }
  write_idx("bars/" + part + "-images-idx3-ubyte", {rows, kSide, kSide}, pixels);
  write_idx("bars/" + part + "-labels-idx1-ubyte", {rows}, labels);
}

void write_flowers() {
  const Random random(2);
  constexpr std::array kSpecies = {"rose", "=iris", "\"lily, white\""};
  std::ofstream table("flowers.csv");
  table << "width,length,species\n";
  for (uint64_t row = 0; row < 90; ++row) {
    table << (row % 3 == 1 ? 5 : 1) + random.uniform(2 * row) << ','
          << (row % 3 == 2 ? 900 : 300) + 100 * random.uniform(2 * row + 1) << ',' << kSpecies[row % 3] << '\n';
  }
}

}  // namespace

Process::Process(const std::string& command) {
  static int count = 0;
  log_ = fs::absolute(text("../log", ++count));
  const std::string script =
      text("exec </dev/null >'", log_, ".out' 2>'", log_, ".err'; PATH='", PLAIT_PROGRAM_DIR, "':$PATH\n", command);
  const std::array<const char*, 4> words = {"bash", "-c", script.c_str(), nullptr};
  if (posix_spawnp(&pid_, words[0], nullptr, nullptr, const_cast<char**>(words.data()), environ) != 0) {
    fail("cannot start bash");
  }
}

Process::~Process() {
  send(SIGKILL);
  finish();
}

bool Process::running() {
  if (pid_ != 0 && wait4(pid_, &wait_status_, WNOHANG, &usage_) != 0) pid_ = 0;
  return pid_ != 0;
}

void Process::send(int signal) {
  if (running()) kill(pid_, signal);
}

void Process::wait_for_file(const std::string& path) {
  while (running() && !fs::exists(path)) usleep(500);
}

void Process::wait_for_error_text(const std::string& words) {
  while (running() && read_file(log_ + ".err").find(words) == std::string::npos) usleep(500);
}

Outcome Process::finish() {
  if (pid_ != 0) wait4(std::exchange(pid_, 0), &wait_status_, 0, &usage_);
  return {WIFEXITED(wait_status_) ? WEXITSTATUS(wait_status_) : -WTERMSIG(wait_status_), read_file(log_ + ".out"),
          read_file(log_ + ".err"), 1024 * static_cast<double>(usage_.ru_maxrss)};
}

void Cli::SetUp() {
  std::string pattern = fs::temp_directory_path() / "plait-cli-XXXXXX";
  ASSERT_NE(mkdtemp(pattern.data()), nullptr);
  folder_ = pattern;
  home_ = fs::current_path();
  fs::create_directories(folder_ / "work" / "bars");
  fs::current_path(folder_ / "work");
  write_bars("train", 240);
  write_bars("t10k", 60);
  write_flowers();
}

void Cli::TearDown() {
  fs::current_path(home_);
  fs::remove_all(folder_);
}

Outcome shell(const std::string& command) { return Process(command).finish(); }

std::string plait_output(const std::string& arguments) {
  const Outcome outcome = shell("exec plait " + arguments);
  if (outcome.status != 0) fail("plait ", arguments, " ended with ", outcome.status, ": ", outcome.err);
  return outcome.out;
}

std::map<std::string, double> plait_figures(const std::string& arguments) {
  const auto object = nlohmann::json::parse(plait_output(arguments + " --json"));
  std::map<std::string, double> figures;
  for (const auto& item : object.items()) {
    EXPECT_TRUE(item.value().is_primitive()) << item.key();
    if (item.value().is_number()) figures[item.key()] = item.value();
  }
  return figures;
}

void expect_refusal(const std::string& arguments, int status, const std::string& cause) {
  SCOPED_TRACE("plait " + arguments);
  const Outcome outcome = shell("exec plait " + arguments);
  EXPECT_EQ(outcome.status, status);
  EXPECT_EQ(outcome.out, "");
  EXPECT_THAT(lines_of(outcome.err), testing::ElementsAre(AllOf(testing::StartsWith("plait: "), HasSubstr(cause))));
}

std::string read_file(const fs::path& path) {
  std::ostringstream contents;
  contents << std::ifstream(path).rdbuf();
  return contents.str();
}

std::vector<std::string> lines_of(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream in(text);
  for (std::string line; std::getline(in, line);) lines.push_back(line);
  return lines;
}

}  // namespace plait::cli_test
