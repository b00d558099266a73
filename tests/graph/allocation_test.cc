#include <dlfcn.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <new>

#include "plait/graph/workers.h"
#include "tests/graph/network.h"

namespace {

std::atomic<bool> counting_allocations = false;
std::atomic<int> allocations = 0;

/// oneDNN allocates a little in each call.
void note_allocation(const void* caller) {
  Dl_info place;
  if (!counting_allocations || dladdr(caller, &place) == 0) return;
  if (std::string_view(place.dli_fname).find("libdnnl") == std::string_view::npos) ++allocations;
}

}  // namespace

[[gnu::noinline]] void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  return std::malloc(bytes);
}

[[gnu::noinline]] void* operator new(size_t bytes) {
  note_allocation(__builtin_return_address(0));
  if (void* memory = operator new(bytes, std::nothrow)) return memory;
  throw std::bad_alloc();
}

[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, size_t /*bytes*/) noexcept { std::free(memory); }

namespace plait {
namespace {

int allocations_in(FunctionRef<void()> action) {
  allocations = 0;
  counting_allocations = true;
  action();
  counting_allocations = false;
  return allocations;
}

TEST(Allocation, ASteadyRunMakesNone) {
  const Network net;
  const Value rearranged = cyclic_sum(concat({slice(net.logits, 1, 2), softmax(net.logits)}, 1), 1, -1, 3);
  const Value picked = gather(transpose(net.graph["w2"]), net.labels) * max(rearranged, {1}, true);
  std::vector<Value> outputs = {net.graph.loss(), to_real(argmax(picked)), grad(sum(picked), net.graph["w2"])};
  outputs.insert(outputs.end(), net.gradients.begin(), net.gradients.end());
  const Dims rows = Random(1).permutation(200);

  for (const int threads : {1, 2}) {
    Program program(Model(net.graph, {.execution = {.threads = threads}}), outputs, {.training = true, .streamed = 2});
    program.bind(net.feeds(200));
    const auto step = [&] {
      program.run();
      program.run(rows);
      program.stream([](const Chunk&) {});
    };
    EXPECT_GT(allocations_in(step), 0);
    EXPECT_EQ(allocations_in(step), 0) << threads;
  }
}

TEST(Allocation, ASteadyRunOnAShardMakesNone) {
  /// The first of two ranks, with which the other agrees, and to whose sums it adds nothing.
  struct FirstRank : Workers {
    FirstRank() : Workers(0, 2) {}
    void sum(void* /*reals*/, DType /*dtype*/, int64_t /*count*/) override {}
    void all_gather(const void* own, void* all, std::span<const int64_t> byte_counts) override {
      for (const int64_t offset : {int64_t{0}, byte_counts[0]})
        std::memcpy(static_cast<std::byte*>(all) + offset, own, std::ranges::min(byte_counts));
    }
  };
  const Execution execution{.threads = 2, .workers = std::make_shared<FirstRank>()};
  const Network net;
  Feeds feeds = net.feeds(200);
  feeds[0].tensor = spread(feeds[0].tensor, execution);
  const Dims rows = Random(1).permutation(200);
  Program program(Model(net.graph, {.execution = execution}), net.gradients, {.training = true});
  program.bind(feeds);
  const auto step = [&] {
    program.run();
    program.run(std::span(rows).first(100));
    program.run(std::span(rows).last(100));
  };
  EXPECT_GT(allocations_in(step), 0);
  EXPECT_EQ(allocations_in(step), 0);
}

TEST(Allocation, NoKernelOfAConvolutionMakesAny) {
  struct Layer {
    const char* kernel;
    int64_t side;
    Shape filters;
    int64_t groups = 1;
  };
  for (const Layer& layer :
       {Layer{"gemm", 6, {3, 3, 4, 32}}, Layer{"widened", 18, {3, 3, 1, 5}}, Layer{"fft", 28, {11, 11, 4, 32}},
        Layer{"onednn", 6, {3, 3, 2, 8}, 4}, Layer{"onednn", 3, {3, 3, 512, 512}}}) {
    Graph graph;
    const Value x = graph.input("x", {batch, layer.side, layer.side, layer.filters.fixed(2) * layer.groups});
    const Value w = graph.parameter("w", layer.filters, init::constant(0.5));
    const Value maps = conv2d(x, w, {.groups = layer.groups});
    Execution execution{.threads = 2, .disabled = {"gemm", "widened", "onednn", "fft"}};
    std::erase(execution.disabled, layer.kernel);
    Program program(Model(graph, {.execution = execution}), grad(l2(maps), {x, w}), {.training = true});
    program.bind({{x, uniform_tensor(x.shape().at(8), Random(1)).to(DType::float32)}});
    EXPECT_GT(allocations_in([&] { program.run(); }), 0);
    EXPECT_EQ(allocations_in([&] { program.run(); }), 0) << layer.kernel << " for " << w;
  }
}

}  // namespace
}  // namespace plait
