#include <fcntl.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <future>

#include "plait/frontends/data/io/byte_order.h"
#include "tests/frontends/data/fixture.h"

namespace plait {
namespace {

/// The addresses in a file of version 7.3 count from here.
constexpr size_t kHdf5Start = 512;

class MatFiles : public DataTest {
 protected:
  std::string version73() const {
    samples::write_mat(path("sound.mat"), {samples::mat_array("x", {1, 6}, counting(6))}, MAT_FT_MAT73,
                       MAT_COMPRESSION_NONE);
    return path("sound.mat");
  }
};

TEST_F(MatFiles, WithoutItsHeaderOneIsPlainHdf5AndHasItsExamplesFirst) {
  std::ifstream sound(version73(), std::ios::binary);
  const std::string plain = file("a.h5", std::string(std::istreambuf_iterator<char>(sound), {}).substr(kHdf5Start));
  EXPECT_EQ(read_array(plain + ":/x"), Tensor::of<double>({6, 1}, counting(6)));
  EXPECT_EQ(read_dataset(plain).train.rows(), 6);
  EXPECT_THAT(refusal(file("cut.h5", "\x89HDF\r\n\x1a\n")), HasSubstr("cut off or damaged"));
}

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

TEST_F(MatFiles, DamageThatCrashesHdf5EndsOnlyTheReader) {
  // The root of the tree of names becomes its own child, so HDF5 recurses until its stack overflows.
  std::string contents = samples::read(version73());
  const size_t tree = contents.find("TREE");
  contents.at(tree + 5) = 1;
  contents.replace(tree + 32, 8, samples::elements({static_cast<double>(tree - kHdf5Start)}, "<u8"));
  EXPECT_THAT(refusal(file("a.mat", contents)), HasSubstr("damaged"));
}

TEST_F(MatFiles, DamageThatHangsHdf5EndsOnlyTheReader) {
  // A heap's first free block becomes its own successor, so HDF5 follows the list for ever.
  std::string contents = samples::read(version73());
  const size_t heap = contents.find("HEAP");
  const auto address_at = [&](size_t at) { return reading::unsigned_at(&contents.at(at), 8, false); };
  contents.replace(kHdf5Start + address_at(heap + 24) + address_at(heap + 16), 8, contents.substr(heap + 16, 8));
  EXPECT_THAT(refusal(file("a.mat", contents)), HasSubstr("damaged"));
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
