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
  /// One kernel, one fused loop, or one exchange of sums.
  struct Line {
    std::string label;
    double flops = 0;    ///< The total of all runs.
    int64_t bytes = 0;   ///< The size of the output for one tile.
    double seconds = 0;  ///< The total of all runs, averaged over the groups of threads.
  };

  struct Stage {
    std::string label;
    int64_t bytes = 0;
    std::vector<Line> lines;
  };

  /// One plan of one program.
  struct Entry {
    std::string label;
    std::string rules;  ///< The rewrite rules that applied, and how often.
    int64_t bytes = 0;
    int64_t runs = 0;
    std::vector<Stage> stages;
  };

  /// Keeps the entry, or finds one with the same labels, for the caller to add its runs to.
  Entry& enter(Entry entry);
  const std::list<Entry>& entries() const { return entries_; }
  /// Whoever changes an entry must hold this.
  std::mutex& mutex() { return mutex_; }

 private:
  std::mutex mutex_;
  std::list<Entry> entries_;
};

/// A table of each plan's stages and kernels, the costliest plan first.
std::ostream& operator<<(std::ostream& out, const Profile& profile);

}  // namespace plait
