#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace plait {

class Profile;
class Workers;

/// How a model's programs run. None of it changes a result beyond rounding.
struct Execution {
  int threads = 0;        ///< 0 means as many as the process may use.
  int64_t tile_rows = 0;  ///< The most rows in a tile. 0 means what fits the cache.
  /// The bytes that plait may spend to save time, on each of three things: values kept between stages that could be
  /// computed again, the threads' copies of sums beyond two, and the programs that `Model::eval` keeps.
  int64_t memory_budget = int64_t{1} << 30;
  /// Runs each node as it was built, over the whole batch, on one thread: no passes, tiles or fusion. For checking.
  bool plain = false;
  std::shared_ptr<Profile> profile;
  /// Other processes to share the rows with. A program that is fed spread tensors sums over all of them, and its
  /// outputs that have rows are spread too. `minimize` spreads its feeds, if they are not.
  std::shared_ptr<Workers> workers;
  /// The rewrite rules and kernel candidates that must not be used, by the names that a profile shows.
  std::vector<std::string> disabled;
};

}  // namespace plait
