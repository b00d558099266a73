#include "plait/graph/runtime/plan_cache.h"

#include <algorithm>
#include <bit>

#include "plait/graph/base/machine.h"

namespace plait {

int64_t planned_rows(int64_t rows) {
  constexpr int64_t kSmall = 32;
  constexpr int64_t kLarge = 4096;
  const auto count = static_cast<uint64_t>(std::max<int64_t>(rows, 1));
  if (rows <= kSmall) return static_cast<int64_t>(std::bit_ceil(count));
  // The values that are held whole grow with the plan's size, so a large batch has more plans to each doubling.
  const int64_t plans_per_doubling = rows <= kLarge ? 4 : 32;
  return round_up(rows, static_cast<int64_t>(std::bit_floor(count)) / plans_per_doubling);
}

PlanCache::PlanCache(Model model, const std::vector<Value>& outputs, const ProgramOptions& options)
    : model_(std::move(model)), outputs_(remove_dead_code(outputs)), options_(options) {}

Plan PlanCache::make(int64_t batch_size, std::optional<int64_t> shard_rows) const {
  const Execution& execution = model_.options().execution;
  const Target target{.precision = model_.precision(),
                      .batch = batch_size,
                      .training = options_.training,
                      .threads = model_.team().size(),
                      .shard_rows = shard_rows,
                      .disabled = execution.disabled};
  return make_plan(outputs_, options_.streamed, target, execution);
}

void PlanCache::run(int64_t batch_size, std::optional<int64_t> shard_rows, const Binding& binding, const Batch& batch,
                    std::vector<Tensor>& results) {
  constexpr size_t kMaxPlans = 36;  // This many cover every batch of up to 4,096 rows.
  const auto found = std::ranges::find_if(executors_, [&](const Executor& executor) {
    return executor.plan().target.batch == batch_size && executor.plan().target.shard_rows == shard_rows;
  });
  if (found != executors_.end()) {
    executors_.splice(executors_.begin(), executors_, found);
  } else {
    Plan plan = make(batch_size, shard_rows);
    if (plan.bytes(batch.rows) > available_memory()) {
      fail("the program needs ", plan.bytes(batch.rows) >> 20, " MiB for a batch of ", batch.whole_rows,
           ", and this machine has ", available_memory() >> 20);
    }
    if (executors_.size() == kMaxPlans) executors_.pop_back();
    executors_.emplace_front(std::move(plan), model_, binding);
  }
  if (const int64_t needed = last_used().plan().arena.bytes; needed > arena_bytes_) {
    free_arena();
    arena_ = allocate(needed);
    arena_bytes_ = needed;
  }
  last_used().run(arena_.get(), binding, batch, results);
}

void PlanCache::free_arena() {
  arena_.reset();
  arena_bytes_ = 0;
}

}  // namespace plait
