#pragma once

#include <cstdint>
#include <memory>

namespace plait {

class Profile;
class Workers;

/// How a model's programs run. None of it changes a result beyond rounding.
struct Execution {
  int threads = 0;        ///< 0: as many as the process may use.
  int64_t tile_rows = 0;  ///< 0: what fits the cache.
  /// The most bytes kept between the stages of a program. Beyond it, values are computed again.
  int64_t memory_budget = int64_t{1} << 30;
  /// Runs each node as it was built, over the whole batch, on one thread: no passes, tiles or fusion. For checking.
  bool plain = false;
  std::shared_ptr<Profile> profile;
  /// Other processes to share the rows with. A program that is fed spread tensors sums over all of them, and its
  /// outputs that have rows are spread too. `minimize` spreads its feeds, if they are not.
  std::shared_ptr<Workers> workers;
};

}  // namespace plait
