#include "plait/graph/base/system_files.h"

#include <gtest/gtest.h>

#include "tests/temporary_folder.h"

namespace plait {
namespace {

class SystemFiles : public testing::Test {
 protected:
  void write(const std::string& name, const std::string& contents) const {
    create_directories((root / name).parent_path());
    root.write(name, contents + "\n");
  }

  TemporaryFolder root;
};

TEST_F(SystemFiles, GiveTheTightestLimitsOfNestedGroupsOfVersion1) {
  write("proc/self/mountinfo",
        "30 25 0:26 / /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n"
        "31 25 0:27 / /sys/fs/cgroup/cpu,cpuacct rw shared:9 - cgroup cgroup rw,cpu,cpuacct\n"
        "32 25 0:28 / /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory");
  write("proc/self/cgroup", "5:cpuset:/other\n4:memory:/slurm/job\n3:cpu,cpuacct:/slurm/job");
  for (const auto& [group, quota] : {std::pair("", "-1"), {"slurm/", "350000"}, {"slurm/job/", "800000"}}) {
    write(text("sys/fs/cgroup/cpu,cpuacct/", group, "cpu.cfs_quota_us"), quota);
    write(text("sys/fs/cgroup/cpu,cpuacct/", group, "cpu.cfs_period_us"), "100000");
  }
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712");
  write("sys/fs/cgroup/memory/slurm/job/memory.limit_in_bytes", "5000");
  write("sys/fs/cgroup/memory/slurm/sibling/memory.limit_in_bytes", "10");
  EXPECT_EQ(read_cgroup_limits(root.path()).cores, 3);
  EXPECT_EQ(read_cgroup_limits(root.path()).memory_bytes, 5000);
}

TEST_F(SystemFiles, GiveTheLimitsOfVersion2InAContainerThatMountsOnlyItsOwnGroup) {
  write("proc/self/mountinfo", "30 25 0:26 /pod /sys/fs/cgroup rw - cgroup2 cgroup2 rw");
  write("proc/self/cgroup", "0::/pod/app");
  write("sys/fs/cgroup/cpu.max", "max 100000");
  write("sys/fs/cgroup/memory.max", "7000");
  write("sys/fs/cgroup/app/cpu.max", "50000 100000");
  write("sys/fs/cgroup/app/memory.max", "max");
  EXPECT_EQ(read_cgroup_limits(root.path()).cores, 1);
  EXPECT_EQ(read_cgroup_limits(root.path()).memory_bytes, 7000);
}

TEST_F(SystemFiles, GiveTheSmallerCacheOfTwoKindsOfCore) {
  for (const auto& [core, size] : {std::pair(0, "4096K"), {1, "1280K"}, {2, "4096K"}}) {
    write(text("sys/devices/system/cpu/cpu", core, "/cache/index2/level"), "2");
    write(text("sys/devices/system/cpu/cpu", core, "/cache/index2/size"), size);
  }
  write("sys/devices/system/cpu/online", "0-2");
  EXPECT_EQ(read_smallest_l2_cache(root.path()), 1280 << 10);
}

TEST_F(SystemFiles, MayBeAbsent) {
  EXPECT_EQ(read_cgroup_limits(root.path()).cores, CgroupLimits().cores);
  EXPECT_EQ(read_cgroup_limits(root.path()).memory_bytes, CgroupLimits().memory_bytes);
  EXPECT_FALSE(read_smallest_l2_cache(root.path()));
}

}  // namespace
}  // namespace plait
