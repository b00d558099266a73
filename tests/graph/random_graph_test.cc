#include <cmath>
#include <functional>
#include <limits>

#include "plait/graph/autodiff.h"
#include "plait/graph/program.h"
#include "plait/ops/ops.h"
#include "tests/checks.h"

namespace plait {
namespace {

/// Grows a graph of matrices with rows, each made from earlier ones, and sums some of them into a loss.
class RandomGraph {
 public:
  /// A large graph has few nodes, but weights and filters of the sizes at which the compiler changes its methods.
  RandomGraph(uint64_t seed, bool large) : random_(seed), large_(large) {
    const int64_t rows = large ? one_of<int64_t>({1, 3, 20, 64, 420}) : one_of<int64_t>({1, 2, 5, 16, 33, 70, 150});
    for (const char* name : {"a", "b"}) {
      pool_.push_back(graph.input(name, {batch, any_width()}));
      feeds.emplace_back(name, uniform_tensor(pool_.back().shape().at(rows), random_.fork(name)));
    }
    labels_ = graph.labels("labels");
    feeds.emplace_back(labels_, integer_tensor({rows}, random_.fork("labels"), 0, 3));

    for (int64_t count = 2 + below(large ? 4 : 14); count > 0; --count) pool_.push_back(grown());
    Value loss = loss_term(pool_.back());
    for (int64_t terms = below(3); terms > 0; --terms) loss = loss + 0.3 * loss_term(any());

    std::vector<Value> variables = graph.parameters();
    variables.push_back(any());
    outputs = grad(loss, variables);
    if (below(4) == 0) outputs.push_back(grad(l2(outputs.front()), one_of(variables)));
    outputs.insert(outputs.end(), {loss, any(), pool_.back()});
  }

  Execution any_execution() {
    return {.threads = one_of({1, 2, 3, 4, 7, 16}),
            .tile_rows = large_ ? one_of<int64_t>({0, 0, 0, 16}) : one_of<int64_t>({0, 0, 1, 3, 8, 50}),
            .memory_budget = one_of<int64_t>({0, 2000, Execution().memory_budget})};
  }

  Graph graph;
  Feeds feeds;
  std::vector<Value> outputs;

 private:
  int64_t below(int64_t bound) { return random_.below(bound, draws_++); }

  template <class T>
  T one_of(const std::vector<T>& choices) {
    return choices[below(std::ssize(choices))];
  }

  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return one_of(std::vector<T>(choices));
  }

  int64_t any_width() { return large_ ? one_of<int64_t>({10, 256, 301, 520}) : one_of<int64_t>({1, 3, 8, 16, 21, 36}); }
  Value any() { return below(2) == 0 ? pool_.back() : one_of(pool_); }
  static int64_t width(const Value& x) { return x.shape().fixed(1); }

  /// Returns a new parameter, or sometimes one that is in use already.
  Value weights(const Shape& shape) {
    for (const Value& parameter : graph.parameters()) {
      if (parameter.shape() == shape && below(3) == 0) return parameter;
    }
    const double limit = large_ ? 0.1 : 0.4;
    return graph.parameter(text("p", graph.size()), shape, init::uniform(-limit, limit));
  }

  Value resized(const Value& x, int64_t columns) {
    return width(x) == columns ? x : matmul(x, weights({width(x), columns}));
  }

  /// Returns anything that broadcasts against `x`.
  Value partner(const Value& x) {
    return one_of<std::function<Value()>>({
        [&] { return resized(any(), width(x)); },
        [&] { return weights({width(x)}); },
        [&] { return tanh(weights({})); },
        [&] { return mean(any(), {1}, true); },
        [&] { return mean(x, {0}); },
        [&] { return mean(any()); },
        [&] {
          return graph.constant(one_of({0.0, 1.0, -1.0, 0.5}));
        },
        [&] { return x; },
    })();
  }

  // Large graphs have no kinks, since among so many elements rounding would move some to the other side of one.

  Value activated(const Value& x) { return one_of({sigmoid(x), tanh(x), large_ ? x : relu(x), softplus(x), x}); }

  Value elementwise(const Value& x) {
    const Value y = partner(x);
    if (large_) return one_of({x + y, x * y, x / (1 + square(y))});
    return one_of({x + y, y - x, x * y, x / (1 + square(y)), exp(-square(x)) * y, log(2 + tanh(x)), -x,
                   sqrt(1 + square(x)), where(tanh(x) > 0.1, x, y), maximum(x, y + 0.3), x * stop_gradient(y),
                   sin(x) * cos(y), log1p(square(x)), gelu(x), silu(x), leaky_relu(x)});
  }

  Value dense(const Value& x) {
    const int64_t columns = any_width();
    const Value product =
        below(3) == 0 ? matmul(x, transpose(weights({columns, width(x)}))) : matmul(x, weights({width(x), columns}));
    if (below(4) == 0) pool_.push_back(product);
    return activated(below(4) == 0 ? product : product + weights({columns}));
  }

  Value convolved(const Value& x) {
    const int64_t channels = one_of<int64_t>({1, 2});
    const int64_t maps = large_ ? one_of<int64_t>({5, 16}) : one_of<int64_t>({1, 3, 8});
    const int64_t side = large_ ? 16 : 6;
    const int64_t filter = large_ ? one_of<int64_t>({3, 9}) : 3;
    const Value images = reshape(resized(x, side * side * channels), {batch, side, side, channels});
    const Value filtered = conv2d(images, weights({filter, filter, channels, maps}), {.padding = below(2)});
    const Value hidden = activated(filtered + weights({maps}));
    if (large_) return flatten(mean_pool(hidden, 3));
    return flatten(
        one_of({max_pool(hidden, 2), mean_pool(hidden, 2), mean_pool(random_shift(hidden, 1), 3, 2),
                max_pool(hidden, 3, 2, 1), global_mean_pool(hidden),
                upsample(mean_pool(hidden, 3), 2, one_of({Interpolation::nearest, Interpolation::bilinear}))}));
  }

  Value rearranged(const Value& x) {
    const int64_t columns = width(x);
    return one_of<std::function<Value()>>({
        [&] {
          return concat({x, any()}, 1);
        },
        [&] { return slice(x, 1, below(columns)); },
        [&] {
          return pad(x, {0, below(3)}, {0, 1});
        },
        [&] { return cyclic_sum(x, 1, -1, std::min<int64_t>(columns, 3)) / 3; },
        [&] {
          return reshape(reshape(x, {batch * columns, 1}) * weights({2}), {batch, -1});
        },
        [&] {
          return flatten(transpose(reshape(resized(x, 6), {batch, 2, 3}), {0, 2, 1}));
        },
        [&] {
          return x + gather(weights({3, columns}), labels_);
        },
        [&] { return dropout(x, 0.3); },
        [&] { return x * random_uniform_like(x) + random_normal_like(partner(x)); },
        [&] { return cumsum(x, 1, below(2) == 0) / std::sqrt(columns); },
        [&] { return x - logsumexp(x, {1}, true); },
        [&] { return flatten(stack(split(resized(x, 6), 2, 1), 2)); },
        [&] {
          return flatten(conv1d(reshape(resized(x, 12), {batch, 6, 2}), weights({3, 2, 3}), {.padding = below(2)}));
        },
        [&] {
          return one_of({softmax(x), log_softmax(x)});
        },
    })();
  }

  Value attended(const Value& x) {
    const auto sequence = [&](const Value& from) { return reshape(tanh(resized(from, 12)), {batch, 3, 4}); };
    const Value q = sequence(x);
    const Value k = sequence(any());
    if (below(3) == 0) return flatten(matmul(q, one_of({k, weights({1, 3, 4})}), {.transpose_a = true}));
    const Value mask = below(2) == 0 ? Value() : reshape(one_hot(labels_, 3), {batch, 1, 1, 3});
    return flatten(
        attention(q, k, one_of({q, k}),
                  {.heads = 1 + below(2), .causal = below(2) == 0, .mask = mask, .dropout = one_of({0.0, 0.2})}));
  }

  /// Runs a random cell along three positions, with a captured value that has rows.
  Value scanned(const Value& x) {
    const Value context = resized(any(), 4);
    const auto cell = [&](const std::vector<Value>& states, const std::vector<Value>& inputs) {
      const Value mixed = matmul(states[0], weights({4, 4})) + matmul(inputs[0], weights({2, 4}));
      const Value next = tanh(one_of({mixed, mixed * context, dropout(mixed, 0.2) + weights({4})}));
      return CellResult{{next}, {one_of({next, states[0], matmul(next, weights({4, 3}))})}};
    };
    const CellResult result =
        scan(cell, {context}, {reshape(resized(x, 6), {batch, 3, 2})}, {.reverse = below(2) == 0});
    return one_of({result.states[0], flatten(result.outputs[0])});
  }

  /// These nodes need sums over the batch, or all of it at once.
  Value across_rows(const Value& x) {
    const Value centred = x - mean(x, {0});
    return one_of({centred / sqrt(0.1 + mean(square(centred), {0})), x - max(x, {0}, true), x - min(x, {0}),
                   cumsum(x, 0) / graph.batch_size(), transpose(tanh(transpose(x))),
                   tanh(matmul(x, matmul(x, x, {.transpose_a = true}) / graph.batch_size())),
                   matmul(softmax(matmul(x, x, {.transpose_b = true})), x)});
  }

  /// The epsilon is large, since a deviation near zero would magnify rounding. Without a path around the norm, the
  /// gradient for an earlier bias would be nothing but rounding.
  Value normalized(const Value& x) {
    const Shape features{width(x)};
    const Value scale = 1 + weights(features);
    const Value shift = weights(features);
    const auto state = [&] { return graph.state(text("s", graph.size()), features, init::uniform(0.5, 1)); };
    const Value y = one_of<std::function<Value()>>({
        [&] {
          const Value running_mean = state();
          return batch_norm(x, scale, shift, running_mean, state(), {.epsilon = 0.1});
        },
        [&] { return layer_norm(x, scale, shift, 0.1); },
        [&] { return group_norm(x, scale, shift, width(x) % 4 == 0 ? 2 : 1, 0.1); },
        [&] { return rms_norm(x, scale, 0.1); },
        [&] {
          const Value average = state();
          graph.update(average, mean(x, {0}) * scale, {.rate = 0.5});
          return if_training(x * average + shift, log(x));
        },
    })();
    return y + 0.3 * x;
  }

  Value grown() {
    const auto grow =
        one_of({&RandomGraph::dense, &RandomGraph::dense, &RandomGraph::elementwise, &RandomGraph::elementwise,
                &RandomGraph::convolved, &RandomGraph::rearranged, &RandomGraph::rearranged, &RandomGraph::across_rows,
                &RandomGraph::attended, &RandomGraph::normalized, &RandomGraph::scanned});
    return (this->*grow)(any());
  }

  Value loss_term(const Value& x) {
    return one_of<std::function<Value()>>({
        [&] { return softmax_cross_entropy(resized(x, 3), labels_); },
        [&] { return squared_error(x, resized(any(), width(x))); },
        [&] {
          return cross_entropy(resized(x, 3), labels_, {{0.5, 1, 2}, 0.1, below(4)});
        },
        [&] { return huber_loss(x, resized(any(), width(x))); },
        [&] { return kl_sparsity(sigmoid(tanh(x)), 0.2); },
        [&] {
          return mean(x) + l2(weights({width(x), 3}));
        },
        [&] { return square(mean(x)); },
    })();
  }

  Random random_;
  bool large_;
  uint64_t draws_ = 0;
  std::vector<Value> pool_;
  Value labels_;
};

double largest_difference(const Tensor& a, const Tensor& b) {
  const std::vector<double> first = elements_of(a);
  const std::vector<double> second = elements_of(b);
  double largest = 0;
  for (size_t i = 0; i < first.size(); ++i) largest = std::max(largest, std::abs(first[i] - second[i]));
  return largest;
}

void expect_same_results_plain_and_optimized(RandomGraph sample) {
  const auto run = [&](DType precision, const Execution& execution, uint64_t weights_seed = 1) {
    const Model model =
        Model(sample.graph, {.seed = weights_seed}).clone({.precision = precision, .execution = execution});
    Program program(model, sample.outputs, {.training = true, .updates = sample.graph.updates()});
    std::vector<Tensor> results = program(sample.feeds);
    program.commit();
    for (const Value& state : model.states()) results.push_back(model[state]);
    return results;
  };
  const std::vector<Tensor> narrow = run(DType::float32, {.plain = true});
  const std::vector<Tensor> wide = run(DType::float64, {.plain = true});
  // Each result is judged by its own size. If its terms cancel, float32's plain error reveals how large they are.
  std::vector<double> term_sizes;
  for (size_t i = 0; i < narrow.size(); ++i) {
    double error = largest_difference(narrow[i], wide[i]);
    // They may happen to cancel exactly in float32 alone. Then it takes other weights to see that error.
    const bool is_hidden = error > 0 && largest_difference(narrow[i], Tensor(narrow[i].dims())) == 0;
    for (uint64_t seed = 2; is_hidden && seed <= 4; ++seed) {
      error = std::max(error, largest_difference(run(DType::float32, {.plain = true}, seed)[i],
                                                 run(DType::float64, {.plain = true}, seed)[i]));
    }
    term_sizes.push_back(error / std::numeric_limits<float>::epsilon());
  }
  for (const DType precision : {DType::float64, DType::float32, DType::float64, DType::float32}) {
    const Execution execution = sample.any_execution();
    const std::vector<Tensor> results = run(precision, execution);
    for (size_t i = 0; i < results.size(); ++i) {
      // These graphs are several times as deep as one op and its gradients.
      EXPECT_TRUE(agree(results[i], (precision == DType::float32 ? narrow : wide)[i], 10 * rounding_of(precision),
                        term_sizes[i]))
          << (i < sample.outputs.size() ? text(sample.outputs[i]) : "a state") << " in " << precision << ", "
          << execution.threads << " threads, tiles of " << execution.tile_rows << ", a budget of "
          << execution.memory_budget;
    }
  }
}

using RandomGraphs = testing::TestWithParam<int>;
using LargeRandomGraphs = testing::TestWithParam<int>;

TEST_P(RandomGraphs, GiveTheSameValuesAndGradientsPlainAndOptimized) {
  expect_same_results_plain_and_optimized({static_cast<uint64_t>(GetParam()), false});
}

TEST_P(LargeRandomGraphs, GiveTheSameValuesAndGradientsPlainAndOptimized) {
  expect_same_results_plain_and_optimized({static_cast<uint64_t>(GetParam()), true});
}

INSTANTIATE_TEST_SUITE_P(, RandomGraphs, testing::Range(0, 200));
INSTANTIATE_TEST_SUITE_P(, LargeRandomGraphs, testing::Range(0, 24));

}  // namespace
}  // namespace plait
