#include "plait/graph/io/atomic_file.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <csignal>
#include <thread>

#include "tests/checks.h"
#include "tests/temporary_folder.h"

namespace plait {
namespace {

int64_t files_in(const TemporaryFolder& folder) {
  return std::distance(std::filesystem::directory_iterator(folder.path()), {});
}

/// While it lives, writing beyond 1000 bytes fails as it would on a full disk.
class SmallDisk {
 public:
  SmallDisk() : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &old_);
    const rlimit small{1000, old_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &small);
  }
  ~SmallDisk() {
    setrlimit(RLIMIT_FSIZE, &old_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  void (*handler_)(int);
  rlimit old_{};
};

bool has_unnamed_files(const TemporaryFolder& folder) {
  const int unnamed = open(folder.path().c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, 0600);
  return unnamed >= 0 && close(unnamed) == 0;
}

/// Has the kernel kill this process when it next renames a file.
void die_at_rename() {
#ifdef SYS_rename
  constexpr uint32_t kRename = SYS_rename;
#else
  constexpr uint32_t kRename = SYS_renameat;
#endif
  sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                         BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, kRename, 0, 1),
                         BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
                         BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const sock_fprog filter{std::size(rules), rules};
  const rlimit no_core_file{0, 0};
  setrlimit(RLIMIT_CORE, &no_core_file);
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
}

TEST(AtomicFile, ReplacesContentsAndKeepsPermissions) {
  const TemporaryFolder folder;
  const auto path = folder.write("a", "old");
  permissions(path, std::filesystem::perms::owner_read | std::filesystem::perms::owner_write);
  const std::string_view pieces[] = {"ne", "", "w"};
  replace_file(path, pieces);
  EXPECT_EQ(contents_of(path), "new");
  EXPECT_EQ(status(path).permissions(), std::filesystem::perms::owner_read | std::filesystem::perms::owner_write);
  EXPECT_EQ(files_in(folder), 1);
}

TEST(AtomicFile, AFullDiskLeavesTheOldFile) {
  const TemporaryFolder folder;
  const auto path = folder.write("a", "old");
  const auto write_too_much = [&] {
    const SmallDisk disk;
    replace_file(path, std::string(5000, 'x'));
  };
  EXPECT_REFUSED(write_too_much(), "cannot write " + path.string());
  EXPECT_EQ(contents_of(path), "old");
  EXPECT_EQ(files_in(folder), 1);
}

TEST(AtomicFile, AKillInMidWriteLeavesOnlyTheOldFile) {
  const TemporaryFolder folder;
  const auto path = folder.write("a", "old");
  const auto die_writing = [&] {
    const SmallDisk disk;
    std::signal(SIGXFSZ, [](int) { std::raise(SIGKILL); });
    replace_file(path, std::string(5000, 'x'));
  };
  EXPECT_EXIT(die_writing(), testing::KilledBySignal(SIGKILL), "");
  EXPECT_EQ(contents_of(path), "old");
  if (!has_unnamed_files(folder)) GTEST_SKIP() << "this file system has no unnamed files";
  EXPECT_EQ(files_in(folder), 1);
}

TEST(AtomicFile, TheNextSaveClearsUpAfterAKillAtTheLastMoment) {
  const TemporaryFolder folder;
  if (!has_unnamed_files(folder) || prctl(PR_GET_SECCOMP) < 0) GTEST_SKIP() << "no unnamed files, or no seccomp";
  const auto path = folder.write("a", "old");
  EXPECT_EXIT((die_at_rename(), replace_file(path, "lost")), testing::KilledBySignal(SIGSYS), "");
  EXPECT_EQ(contents_of(path), "old");
  EXPECT_EQ(files_in(folder), 2);
  replace_file(path, "new");
  EXPECT_EQ(contents_of(path), "new");
  EXPECT_EQ(files_in(folder), 1);
}

TEST(AtomicFile, WritersOfOneFileAllSucceedAndLeaveAWholeOne) {
  const TemporaryFolder folder;
  const auto path = folder.write("a", "old");
  {
    std::vector<std::jthread> writers;
    for (const char letter : {'x', 'y', 'z'}) {
      writers.emplace_back([&, letter] {
        for (int i = 0; i < 30; ++i) replace_file(path, std::string(3, letter));
      });
    }
  }
  EXPECT_THAT(contents_of(path), testing::AnyOf("xxx", "yyy", "zzz"));
  EXPECT_EQ(files_in(folder), 1);
}

TEST(AtomicFile, WritesThroughALink) {
  const TemporaryFolder folder;
  create_symlink(folder.write("target", "old"), folder / "link");
  replace_file(folder / "link", "new");
  EXPECT_TRUE(is_symlink(folder / "link"));
  EXPECT_EQ(contents_of(folder / "target"), "new");
}

TEST(AtomicFile, RefusesWhatIsNotAFile) {
  const TemporaryFolder folder;
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  EXPECT_REFUSED(replace_file(folder / "pipe", "x"), "not a regular file");
  EXPECT_REFUSED(replace_file(folder.path(), "x"), "not a regular file");
}

TEST(AtomicFile, ChecksAheadWithoutLeavingAnything) {
  const TemporaryFolder folder;
  check_writable(folder / "a");
  EXPECT_EQ(files_in(folder), 0);
  EXPECT_REFUSED(check_writable(folder / "absent/a"), "No such file or directory");
}

}  // namespace
}  // namespace plait
