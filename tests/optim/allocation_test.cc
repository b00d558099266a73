#include <atomic>
#include <cstdlib>

#include "tests/optim/support.h"

namespace {

std::atomic<int64_t> allocations = 0;

void* counted_allocation(size_t bytes, size_t alignment = alignof(std::max_align_t)) {
  ++allocations;
  return std::aligned_alloc(alignment, (bytes / alignment + 1) * alignment);
}

}  // namespace

void* operator new(size_t bytes) { return counted_allocation(bytes); }
void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept { return counted_allocation(bytes); }
void* operator new(size_t bytes, std::align_val_t alignment) { return counted_allocation(bytes, size_t(alignment)); }
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*bytes*/) noexcept { std::free(memory); }
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*bytes*/, std::align_val_t /*alignment*/) noexcept { std::free(memory); }

namespace plait {
namespace {

TEST(Allocation, NoneInTheSecondHalfOfARun) {
  const SmallNet net(53, 0.2);
  for (const MethodCase& method : all_methods()) {
    if (method.name == "Alternating") continue;  // Each round copies its rows, for the phases that are functions.
    int64_t at_half = 0;
    int64_t at_end = 0;
    const auto count = [&](const Progress& progress) {
      (2 * progress.summary().steps <= progress.total_steps() ? at_half : at_end) = allocations;
    };
    method.run(Model(net.graph), net, {.on_step = count});
    EXPECT_EQ(at_end, at_half) << method.name;
  }
}

TEST(Allocation, NoneInSparseStepsOfOneBatchSize) {
  Graph g;
  const Value rows = g.labels("rows");
  g.loss(l2(gather(g.parameter("table", {2000, 4}, init::normal(1)), rows)));
  int64_t at_start = 0;
  int64_t at_end = 0;
  const auto count = [&](const Progress& progress) {
    (progress.summary().steps <= 4 ? at_start : at_end) = allocations;
  };
  minimize(Model(g), {{rows, Tensor::of<int64_t>({8}, {1, 1, 1, 1, 1, 2, 3, 4})}},
           Sgd{.epochs = 150, .batch = 4, .momentum = 0, .clip_norm = 1}, {.on_step = count});
  EXPECT_EQ(at_end, at_start);
}

TEST(Allocation, NoneInALoopOfOnesOwn) {
  SmallNet net(53, 0.2);
  net.graph.update(net.graph.state("average", {7}, init::zeros), mean(net.hidden, {0}), {.rate = 0.1});
  ModelObjective objective((Model(net.graph)));
  objective.bind(net.feeds);
  Sampler sampler(50, 10);
  for (const auto& stepper :
       {make_stepper(objective, Sgd{}, 5), make_stepper(objective, Adam{}, 5), make_stepper(objective, Lbfgs{})}) {
    int64_t at_half = 0;
    for (int64_t step = 0; step < 20; ++step) {
      if (step == 10) at_half = allocations;
      objective.select(sampler.rows_of(step / 2));
      stepper->step();
    }
    EXPECT_EQ(allocations, at_half);
  }
}

}  // namespace
}  // namespace plait
