#include <fcntl.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <future>

#include "tests/frontends/data/fixture.h"

namespace plait {
namespace {

class MatFiles : public DataTest {
 protected:
  std::string version73() const {
    samples::write_mat(path("sound.mat"), {samples::mat_array("x", {1, 6}, counting(6))}, MAT_FT_MAT73,
                       MAT_COMPRESSION_NONE);
    return path("sound.mat");
  }
};

TEST_F(MatFiles, OneThatAnotherProgramHasLockedIsRead) {
  const std::string name = version73();
  const int descriptor = open(name.c_str(), O_RDWR | O_CLOEXEC);
  ASSERT_EQ(flock(descriptor, LOCK_EX), 0);
  EXPECT_EQ(numbers_of(read_array(name)), counting(6));
  close(descriptor);
}

TEST_F(MatFiles, AStringOfLengthOneMayHaveNoBytes) {
  const auto integers = [](const Numbers& numbers) { return samples::elements(numbers, "<u4"); };
  const std::string blank =
      integers({MAT_T_UINT32, 8, MAT_C_CHAR, 0, MAT_T_INT32, 8, 1, 1, 1 << 16 | MAT_T_INT8, 's'}) +
      integers({MAT_T_UINT16, 0});
  const std::string contents = samples::mat5("x", {1, 6}, counting(6), '<') +
                               integers({MAT_T_MATRIX, static_cast<double>(blank.size())}) + blank;
  EXPECT_EQ(numbers_of(read_array(file("a.mat", contents) + ":x")), counting(6));
}

/// This damages each byte of the array's header, where HDF5 trusts sizes that it should not.
TEST_F(MatFiles, DamageInVersion73EndsOnlyTheReader) {
  const std::string sound = samples::read(version73());
  const size_t attribute = sound.find("MATLAB_class");
  ASSERT_NE(attribute, std::string::npos);
  for (size_t at = attribute - 8; at < attribute + 24; ++at) {
    std::string damaged = sound;
    damaged[at] = '\xff';
    const std::string outcome =
        error_of([&] { EXPECT_EQ(numbers_of(read_array(file("a.mat", damaged))), counting(6)); });
    EXPECT_THAT(outcome, testing::AnyOf("no error", HasSubstr("a.mat"))) << at;
  }
}

TEST_F(MatFiles, ReadingWorksInThreadsWhateverTheHostDoesWithSignals) {
  const std::string name = version73();
  const auto previous = std::signal(SIGCHLD, SIG_IGN);
  std::vector<std::future<Tensor>> reads(3);
  for (auto& read : reads) read = std::async(std::launch::async, [&] { return read_array(name); });
  for (auto& read : reads) EXPECT_EQ(numbers_of(read.get()), counting(6));
  EXPECT_EQ(std::signal(SIGCHLD, previous), SIG_IGN);

  read_array(name);
  EXPECT_EQ(waitpid(-1, nullptr, WNOHANG), -1) << "a child is left";
}

}  // namespace
}  // namespace plait
