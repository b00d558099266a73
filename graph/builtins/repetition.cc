#include "plait/graph/builtins/repetition.h"

namespace plait {

Repetition::Repetition(const Shape& small, const Shape& large) {
  for (int back = 1; back <= large.rank(); ++back) {
    const Dim size = large[large.rank() - back];
    if (size == Dim(1)) continue;
    const bool repeated = back > small.rank() || small[small.rank() - back] != size;
    const bool joins_last = !grid_.empty() && grid_.back().repeated == repeated;
    if (joins_last && !(size.batched && grid_.back().size.batched)) {
      grid_.back().size = grid_.back().size * size;
    } else {
      grid_.push_back({size, repeated});
    }
  }
  for (const bool repeated : {false, true}) {
    if (grid_.empty() || grid_.front().repeated != repeated) continue;
    (repeated ? times_ : run_) = grid_.front().size;
    grid_.erase(grid_.begin());
  }
}

}  // namespace plait
