#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

namespace plait {

/// Those of a list of rows that one worker holds.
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

  std::vector<int64_t> rows;    ///< Where each is among those that the worker holds.
  std::vector<int64_t> places;  ///< Where each is in the list.
};

}  // namespace plait
