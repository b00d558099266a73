#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

namespace plait {

/// The part of a list of rows that lies in one rank's shard.
struct HeldRows {
  /// Looks for the `listed` rows among `held`, which is in ascending order.
  void find(std::span<const int64_t> listed, std::span<const int64_t> held) {
    rows.clear();
    places.clear();
    for (int64_t place = 0; place < std::ssize(listed); ++place) {
      const auto found = std::ranges::lower_bound(held, listed[place]);
      if (found == held.end() || *found != listed[place]) continue;
      rows.push_back(found - held.begin());
      places.push_back(place);
    }
  }

  std::vector<int64_t> rows;    ///< Each row's position in the shard.
  std::vector<int64_t> places;  ///< Each row's position in the list.
};

}  // namespace plait
