#include "plait/graph/runtime/pending_updates.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "plait/graph/builtins/state.h"

namespace plait {

PendingUpdates::PendingUpdates(const Model& model, const std::vector<Value>& updates) {
  for (const Value& update : updates) {
    entries_.push_back({update, update.attributes().get<double>("rate"), model[state_of(update)], {}});
  }
}

void PendingUpdates::take_from(std::vector<Tensor>& results) {
  for (size_t i = entries_.size(); i-- > 0; results.pop_back()) entries_[i].computed = std::move(results.back());
  is_pending_ = true;
}

void PendingUpdates::give_back(std::vector<Tensor>& results) {
  is_pending_ = false;
  for (Entry& entry : entries_) {
    if (entry.computed.defined()) results.push_back(std::exchange(entry.computed, {}));
  }
}

Value PendingUpdates::first_non_finite() const {
  for (const Entry& entry : entries_) {
    if (!entry.computed.defined()) continue;
    const bool is_finite = visit_real(entry.stored.dtype(), [&]<class T>(T) {
      return std::ranges::all_of(entry.computed.span<T>(), [](T element) { return std::isfinite(element); });
    });
    if (!is_finite) return entry.update;
  }
  return {};
}

void PendingUpdates::commit() {
  if (!std::exchange(is_pending_, false)) return;
  for (const Entry& entry : entries_) {
    visit_real(entry.stored.dtype(), [&]<class T>(T) {
      const std::span<T> stored = entry.stored.span<T>();
      const auto rate = static_cast<T>(entry.rate);
      std::ranges::transform(stored, entry.computed.span<T>(), stored.begin(),
                             [rate](T old, T computed) { return std::lerp(old, computed, rate); });
    });
  }
}

}  // namespace plait
