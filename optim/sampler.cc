#include "plait/optim/sampler.h"

#include <algorithm>

#include "plait/graph/base/machine.h"
#include "plait/optim/range.h"

namespace plait {

std::string to_string(Sampling sampling) {
  constexpr const char* kNames[] = {"shuffled", "with_replacement", "in_order"};
  return kNames[static_cast<int>(sampling)];
}

Sampler::Sampler(int64_t rows, int64_t batch_size, uint64_t seed, Sampling sampling)
    : batch_size_(std::min(rows, kAtLeastOne.check(Setting{"batch"}, batch_size))),
      random_(Random(seed).fork("batches")),
      sampling_(sampling) {
  if (rows < 1) fail("there are no rows to make batches of");
  steps_per_epoch_ = ceil_div(rows, batch_size_);
  order_.resize(rows);
}

std::span<const int64_t> Sampler::rows_of(int64_t step) {
  const int64_t epoch = kNotNegative.check("the step", step) / steps_per_epoch_;
  if (epoch != drawn_epoch_) draw(epoch);
  const int64_t first = step % steps_per_epoch_ * batch_size_;
  return std::span(order_).subspan(first, std::min(batch_size_, std::ssize(order_) - first));
}

void Sampler::draw(int64_t epoch) {
  const Random random = random_.fork(epoch);
  const int64_t rows = std::ssize(order_);
  for (int64_t i = 0; i < rows; ++i) {
    order_[i] = sampling_ == Sampling::with_replacement ? random.below(rows, i) : i;
    if (sampling_ == Sampling::shuffled) std::swap(order_[i], order_[random.below(i + 1, i)]);
  }
  drawn_epoch_ = epoch;
}

}  // namespace plait
