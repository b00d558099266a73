#include "plait/graph/base/system_files.h"

#include <algorithm>
#include <fstream>
#include <iterator>
#include <sstream>
#include <string>
#include <vector>

namespace plait {
namespace {

/// The number that starts a file, or 0 if the file is absent or starts with a word such as "max".
int64_t leading_number(const std::filesystem::path& file) {
  int64_t number = 0;
  std::ifstream(file) >> number;
  return number;
}

void tighten_by_group(const std::filesystem::path& group, CgroupLimits& limits) {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    quota = leading_number(group / "cpu.cfs_quota_us");
    period = leading_number(group / "cpu.cfs_period_us");
  }
  // The quota is rounded down because our threads wait for one another, so one that is throttled stalls them all.
  if (quota > 0 && period > 0) limits.cores = std::clamp<int64_t>(quota / period, 1, limits.cores);
  for (const char* file : {"memory.max", "memory.limit_in_bytes"}) {
    if (const int64_t bytes = leading_number(group / file); bytes > 0) {
      limits.memory_bytes = std::min(limits.memory_bytes, bytes);
    }
  }
}

bool lists_option(const std::string& commas, const std::string& option) {
  return ("," + commas + ",").find("," + option + ",") != std::string::npos;
}

/// The process's group in the hierarchy that has a controller of version 1, or for "" in that of version 2.
std::filesystem::path own_cgroup(const std::filesystem::path& root, const std::string& controller) {
  std::ifstream groups(root / "proc/self/cgroup");
  std::string id;
  std::string controllers;
  std::string group;
  while (std::getline(groups, id, ':') && std::getline(groups, controllers, ':') && std::getline(groups, group)) {
    if (lists_option(controllers, controller)) return group;
  }
  return {};
}

}  // namespace

CgroupLimits read_cgroup_limits(const std::filesystem::path& root) {
  CgroupLimits limits;
  std::ifstream mounts(root / "proc/self/mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    // A line reads "ID PARENT DEVICE MOUNTED_GROUP MOUNT_POINT ... - TYPE SOURCE OPTIONS".
    std::istringstream words(line);
    const std::vector<std::string> fields(std::istream_iterator<std::string>(words), {});
    if (fields.size() < 9) continue;
    const std::string& type = fields[fields.size() - 3];
    for (const std::string controller : {"", "cpu", "memory"}) {
      if (controller.empty() ? type != "cgroup2" : type != "cgroup" || !lists_option(fields.back(), controller))
        continue;
      std::filesystem::path group = root / std::filesystem::path(fields[4]).relative_path();
      tighten_by_group(group, limits);
      // A container mounts only its own part of the hierarchy.
      for (const std::filesystem::path& name : own_cgroup(root, controller).lexically_relative(fields[3])) {
        if (name == "..") break;
        tighten_by_group(group /= name, limits);
      }
    }
  }
  return limits;
}

std::optional<int64_t> read_smallest_l2_cache(const std::filesystem::path& root) {
  std::optional<int64_t> smallest;
  std::error_code unreadable;
  for (const auto& core : std::filesystem::directory_iterator(root / "sys/devices/system/cpu", unreadable)) {
    // The indices 0 and 1 are the first-level caches for data and instructions.
    const std::filesystem::path cache = core.path() / "cache/index2";
    const int64_t bytes = leading_number(cache / "size") << 10;  // The file says "512K".
    if (bytes > 0 && bytes < smallest.value_or(bytes + 1) && leading_number(cache / "level") == 2) smallest = bytes;
  }
  return smallest;
}

}  // namespace plait
