#pragma once

#include <cstdint>
#include <iosfwd>
#include <list>
#include <mutex>
#include <string>
#include <vector>

namespace plait {

/// Where the time and memory of compiled programs went. Put one in `Execution::profile`, run, and print it.
class Profile {
 public:
  /// One kernel, or one fused group of elementwise ops.
  struct Step {
    std::string label;
    double flops = 0;    ///< In one run.
    int64_t bytes = 0;   ///< Of the outputs, for one tile.
    double seconds = 0;  ///< Over all runs, averaged over the threads.
  };

  struct Stage {
    std::string label;
    int64_t bytes = 0;
    std::vector<Step> steps;
  };

  /// One program at one batch size.
  struct Entry {
    std::string label;
    int64_t bytes = 0;
    int64_t runs = 0;
    std::vector<Stage> stages;
  };

  /// Keeps the entry, or finds one with the same labels, for the caller to add its runs to.
  Entry& enter(Entry entry);
  const std::list<Entry>& entries() const { return entries_; }
  /// To be held while changing an entry.
  std::mutex& mutex() { return mutex_; }

 private:
  std::mutex mutex_;
  std::list<Entry> entries_;
};

/// A table of each program's stages and steps, the costliest program first.
std::ostream& operator<<(std::ostream& out, const Profile& profile);

}  // namespace plait
