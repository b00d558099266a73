#include "plait/graph/runtime/executor.h"

#include <algorithm>
#include <chrono>
#include <cstring>

#include "plait/graph/base/denormals.h"
#include "plait/graph/base/machine.h"
#include "plait/graph/base/vectors.h"
#include "plait/graph/compiler/node_kernel.h"

namespace plait {
namespace {

constexpr int64_t kChunk = 2048;

/// Adds its own lifetime to a total, if it is given one.
class Stopwatch {
 public:
  explicit Stopwatch(double* seconds)
      : seconds_(seconds), start_(seconds != nullptr ? Clock::now() : Clock::time_point()) {}
  Stopwatch(const Stopwatch&) = delete;
  Stopwatch& operator=(const Stopwatch&) = delete;
  ~Stopwatch() {
    if (seconds_ != nullptr) *seconds_ += std::chrono::duration<double>(Clock::now() - start_).count();
  }

 private:
  using Clock = std::chrono::steady_clock;

  double* seconds_;
  Clock::time_point start_;
};

/// Reads a byte of each cache line. Prefetch instructions would not do: most of a long burst of them is dropped.
void fetch(const volatile std::byte* from, int64_t bytes) {
  for (int64_t byte = 0; byte < bytes; byte += kCacheLine) [[maybe_unused]]
    const std::byte read = from[byte];
}

std::pair<int64_t, int64_t> share_of(const Sum& sum, int adder, int adders) {
  return Call{.part = adder, .parts = adders}.share(sum.count, kCacheLine);
}

int threads_to_add(const std::vector<Sum>& sums, int adders) {
  int64_t total = 0;
  for (const Sum& sum : sums) total += sum.count;
  return Team::parts_for(total, adders);
}

/// Calls `visit(adder, sum, begin, count)` for each chunk of each adder's share of each of `sums`.
template <class Visit>
void for_each_chunk(Team& team, int threads, int adders, std::span<const Sum> sums, const Visit& visit) {
  team.run(threads, [&](int thread) {
    for (int adder = thread; adder < adders; adder += threads) {
      for (size_t index = 0; index < sums.size(); ++index) {
        const auto [begin, end] = share_of(sums[index], adder, adders);
        for (int64_t start = begin; start < end; start += kChunk)
          visit(adder, index, start, std::min(kChunk, end - start));
      }
    }
  });
}

/// The profile's lines for a plan: each stage's steps and then its sums, and last the stream.
Profile::Entry profile_entry(const Plan& plan) {
  Profile::Entry entry{text(plan.target.training ? "training" : "inference", " program, ", plan.target.batch, " rows"),
                       plan.bytes()};
  for (const Stage& stage : plan.stages) {
    const Tiling& tiling = stage.tiling;
    Profile::Stage& lines = entry.stages.emplace_back();
    lines.label = stage.tiled ? text("tiles of ", tiling.rows, " rows, in ", tiling.parts,
                                     tiling.parts == 1 ? " range" : " ranges")
                              : "untiled";
    lines.bytes = stage.tile_bytes * tiling.parts;
    for (const Step& step : stage.steps)
      lines.steps.push_back({step.label, step.flops, plan.bytes_of(step.task, tiling.rows)});
    if (!stage.mailed.empty()) lines.steps.push_back({"pass sums between the threads"});
    const int64_t exchanged = stage.exchanged * size_of(plan.target.precision);
    if (!stage.sums.empty()) {
      lines.steps.push_back(
          {exchanged > 0 ? text("add up the ranks' sums, ", exchanged, " bytes") : "add up the threads' sums"});
    }
  }
  if (!plan.streams.empty()) entry.stages.push_back({"streamed", 0, {{"add up the gradients and hand them on"}}});
  return entry;
}

}  // namespace

Executor::Executor(Plan plan, const Model& model, const Binding& binding)
    : plan_(std::move(plan)),
      team_(model.team()),
      workers_(model.options().execution.workers),
      profile_(model.options().execution.profile) {
  if (plan_.bytes() > available_memory()) {
    fail("the program needs ", plan_.bytes() >> 20, " MiB for a batch of ", plan_.target.batch,
         ", and this machine has ", available_memory() >> 20);
  }
  operand_bytes_ = round_up(static_cast<int64_t>(plan_.most_operands * sizeof(void*)), kCacheLine);
  workspace_bytes_ = spaced_apart(operand_bytes_ + plan_.scratch_bytes + plan_.tile_bytes + plan_.kept_bytes);
  const int64_t shared_bytes = spaced_apart(plan_.shared_bytes);
  memory_ = allocate(shared_bytes + plan_.threads * workspace_bytes_);
  workspaces_ = memory_.get() + shared_bytes;
  for (int slot = 0; slot < std::ssize(plan_.slots); ++slot) addresses_.push_back(address_of(slot, model));

  loads_.resize(plan_.tasks.size());
  for (int task = 0; task < std::ssize(plan_.tasks); ++task) {
    if (plan_.tasks[task].action != Task::Action::load) continue;
    loads_[task] = {binding.index_of(plan_.tasks[task].node.name()), addresses_[task]};
    load_tasks_.push_back(task);
  }

  if (plan_.target.spread) {
    int64_t most = 0;
    for (const Stage& stage : plan_.stages) most = std::max(most, stage.exchanged);
    parcel_ = allocate(most * size_of(plan_.target.precision));
  }

  if (!profile_) return;
  entry_ = &profile_->enter(profile_entry(plan_));
  for (const Profile::Stage& stage : entry_->stages) timers_ += stage.steps.size();
  timers_ += kCacheLine;  // Keeps the threads' timers apart.
  seconds_.resize(timers_ * plan_.threads);
}

Executor::Address Executor::address_of(int slot, const Model& model) {
  const Slot& place = plan_.slots[slot];
  switch (place.home) {
    case Slot::Home::parameter:
      return {model[plan_.tasks[slot].node].bytes(), 0, place.row_bytes};
    case Slot::Home::constant: {
      const Value& node = plan_.tasks[slot].node;
      return {
          constants_.emplace_back(node.attributes().get<Tensor>("values").to(node.type().dtype(plan_.target.precision)))
              .bytes()};
    }
    case Slot::Home::shared:
      return {memory_.get() + place.offset, place.part_bytes, place.row_bytes};
    case Slot::Home::tile:
      return {workspaces_ + operand_bytes_ + plan_.scratch_bytes + place.offset, workspace_bytes_, 0};
    default:
      return {nullptr, 0, place.row_bytes};
  }
}

void Executor::attach(const Binding& binding, std::vector<Tensor>& outputs) {
  binding_ = &binding;
  for (const int task : load_tasks_) {
    Load& load = loads_[task];
    const Binding::Input& input = binding[load.input];
    load.in_place = input.data.dtype() == input.dtype && (rows_.empty() || input.row_size == 0);
    addresses_[task] =
        load.in_place ? Address{input.data.bytes(), 0, input.row_size * size_of(input.dtype)} : load.buffer;
  }
  outputs.resize(plan_.outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    const int task = plan_.outputs[i];
    if (outputs[i].shared() || outputs[i].is_spread() || outputs[i].dims() != plan_.output_dims[i]) {
      outputs[i] = {};  // First, so that the old memory and the new are not held at once.
      outputs[i] =
          Tensor::uninitialized(plan_.output_dims[i], plan_.tasks[task].node.type().dtype(plan_.target.precision));
    }
    addresses_[task].base = outputs[i].bytes();
  }
}

void Executor::run(const Binding& binding, std::span<const int64_t> rows, std::span<const int64_t> places,
                   Random random, std::vector<Tensor>& outputs) {
  const FlushDenormals flush;
  rows_ = rows;
  places_ = places;
  random_ = random;
  attach(binding, outputs);
  size_t first_timer = 0;
  for (const Stage& stage : plan_.stages) {
    run_stage(stage, first_timer);
    first_timer += stage.steps.size() + (stage.mailed.empty() ? 0 : 1);
    if (stage.sums.empty()) continue;
    const Stopwatch watch(profile_ ? &timer(0, first_timer++) : nullptr);
    finish_sums(stage.sums, threads_to_add(stage.sums, plan_.adders));
    if (stage.exchanged > 0) sum_over_workers(stage);
  }
  if (profile_) report(1);
}

void Executor::run_stage(const Stage& stage, size_t first_timer) {
  const Tiling& tiling = stage.tiling;
  const int64_t rows = stage.tiled && plan_.target.spread ? std::ssize(places_) : plan_.target.batch;
  team_.run(tiling.parts, [&](int part) {
    const auto [begin, end] = Call{.part = part, .parts = tiling.parts}.share(rows);
    if (begin == end) {
      for (const Sum& sum : stage.sums)
        std::memset(addresses_[sum.copies].at(part, 0), 0, sum.count * size_of(sum.dtype));
    }
    for (int64_t first_row = begin; first_row < end; first_row += tiling.rows) {
      const Tile tile{part, first_row, std::min(tiling.rows, end - first_row), first_row == begin,
                      first_row + tiling.rows >= end};
      size_t index = first_timer;
      for (const Step& step : stage.steps) {
        const Stopwatch watch(profile_ ? &timer(part, index++) : nullptr);
        if (step.preparation && !tile.first) continue;
        if (step.parts == 1) {
          run_step(step, tile, 0);
        } else {
          share_step(step, tile);
        }
      }
    }
    const Stopwatch watch(profile_ && !stage.mailed.empty() ? &timer(part, first_timer + stage.steps.size()) : nullptr);
    for (const Sum& sum : stage.mailed) mail(sum, part);
  });
}

void Executor::share_step(const Step& step, const Tile& tile) {
  team_.run(step.parts, [&](int share) {
    run_step(step, tile, share);
    if (step.terms && step.terms->mail != step.terms->copies) mail(*step.terms, share);
  });
  if (step.terms) finish_sums({&*step.terms, 1}, plan_.adders);
}

void Executor::run_step(const Step& step, const Tile& tile, int share) {
  // Either the tiles or the step are shared among threads, never both, so the sum of the two numbers is the thread's.
  std::byte* workspace = workspaces_ + (tile.part + share) * workspace_bytes_;
  const int owner = step.in_tiles ? tile.part : share;
  if (tile.first) {
    for (const auto& [slot, bytes] : step.fetched) fetch(addresses_[slot].base, bytes);
  }
  auto** operands = reinterpret_cast<void**>(workspace);
  for (size_t i = 0; i < step.operands.size(); ++i)
    operands[i] = addresses_[step.operands[i]].at(owner, tile.first_row);

  const Call call{.inputs = operands,
                  .output = operands[step.operands.size() - 1],
                  .rows = tile.rows,
                  .first_row = step.preparation ? 0 : tile.first_row,
                  .batch = plan_.target.whole_batch(),
                  .accumulate = step.summed && !tile.first,
                  .part = share,
                  .parts = step.parts,
                  .scratch = workspace + operand_bytes_,
                  .kept = workspace + operand_bytes_ + plan_.scratch_bytes + plan_.tile_bytes + step.kept_offset,
                  .first_tile = tile.first,
                  .last_tile = tile.last || step.preparation,
                  .random = random_};
  if (!step.kernel.run) return load(step, call);
  try {
    step.row_strides.empty() ? step.kernel.run(call) : run_row_by_row(step, call, operands);
  } catch (const Error& error) {
    blame(plan_.tasks[step.task].node, error);
  }
}

void Executor::run_row_by_row(const Step& step, Call call, void** operands) const {
  const std::span<const int64_t> places = places_.subspan(call.first_row, call.rows);
  const bool last_tile = call.last_tile;
  for (const int64_t& place : places) {
    call.last_tile = last_tile && &place == &places.back();
    call.output = operands[step.operands.size() - 1];
    call.rows = 1;
    call.first_row = place;
    step.kernel.run(call);
    call.accumulate = step.summed;
    call.first_tile = false;
    for (size_t i = 0; i < step.operands.size(); ++i)
      operands[i] = static_cast<std::byte*>(operands[i]) + step.row_strides[i];
  }
}

void Executor::load(const Step& step, const Call& call) const {
  if (!loads_[step.task].in_place) (*binding_)[loads_[step.task].input].read(rows_, call, step.by_columns);
}

void Executor::mail(const Sum& sum, int part) const {
  const int64_t size = size_of(sum.dtype);
  for (int adder = 0; adder < plan_.adders; ++adder) {
    if (adder == part) continue;
    const auto [begin, end] = share_of(sum, adder, plan_.adders);
    publish(addresses_[sum.copies].at(part, 0) + begin * size, (end - begin) * size,
            addresses_[sum.mail].at(part, 0) + begin * size);
  }
}

const void* Executor::add_copies(const Sum& sum, int adder, int64_t begin, int64_t count, void* to) const {
  const auto copy = [&](int part) {
    return addresses_[part == adder ? sum.copies : sum.mail].at(part, 0) + begin * size_of(sum.dtype);
  };
  const void* so_far = copy(0);
  for (int part = 1; part < sum.parts; ++part) {
    add_arrays(sum.dtype, so_far, copy(part), to, count);
    so_far = to;
  }
  return so_far;
}

void Executor::finish_sums(std::span<const Sum> sums, int threads) {
  const DType precision = plan_.target.precision;
  for_each_chunk(team_, threads, plan_.adders, sums, [&](int adder, size_t index, int64_t begin, int64_t count) {
    const Sum& sum = sums[index];
    alignas(kCacheLine) double buffer[kChunk];
    const void* added = add_copies(sum, adder, begin, count, buffer);
    convert(added, sum.dtype, addresses_[sum.total].base + begin * size_of(precision), precision, count);
  });
}

void Executor::sum_over_workers(const Stage& stage) {
  const int64_t size = size_of(plan_.target.precision);
  std::byte* next = parcel_.get();
  for (const Sum& sum : stage.sums) next = std::copy_n(addresses_[sum.total].base, sum.count * size, next);
  workers_->sum(parcel_.get(), plan_.target.precision, stage.exchanged);
  next = parcel_.get();
  for (const Sum& sum : stage.sums) {
    std::copy_n(next, sum.count * size, addresses_[sum.total].base);
    next += sum.count * size;
  }
}

void Executor::stream(FunctionRef<void(const Chunk&)> consume) {
  {
    const Stopwatch watch(profile_ && !plan_.streams.empty() ? &timer(0, timers_ - kCacheLine - 1) : nullptr);
    for_each_chunk(team_, threads_to_add(plan_.streams, plan_.adders), plan_.adders, plan_.streams,
                   [&](int part, size_t index, int64_t begin, int64_t count) {
                     alignas(kCacheLine) double buffer[kChunk];
                     consume({index, begin, count, add_copies(plan_.streams[index], part, begin, count, buffer), part});
                   });
  }
  if (profile_) report(0);
}

void Executor::report(int64_t runs) {
  const std::lock_guard lock(profile_->mutex());
  entry_->runs += runs;
  size_t index = 0;
  for (Profile::Stage& stage : entry_->stages) {
    for (Profile::Step& step : stage.steps) {
      double total = 0;
      int threads = 0;
      for (int part = 0; part < plan_.threads; ++part) {
        threads += timer(part, index) > 0 ? 1 : 0;
        total += std::exchange(timer(part, index), 0);
      }
      step.seconds += total / std::max(threads, 1);
      ++index;
    }
  }
}

}  // namespace plait
