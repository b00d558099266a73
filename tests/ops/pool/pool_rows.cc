#include <cmath>

#include "tests/ops/pool/pool_case.h"

namespace plait {
namespace {

void add_pool_case(Table& table, const PoolCase& pool) {
  const Sample images = reals({batch, pool.image[0], pool.image[1], pool.image[2]});
  const Sample pooled = reals(pool.pooled_shape());
  const auto forward = [=](const Values& x) {
    return (pool.by_maximum ? max_pool : mean_pool)(x[0], pool.window, pool.stride);
  };
  const auto backward = [=](const Values& x) { return pull_back(forward(x), x[1], x[0]); };
  const auto pool_last = [=](const Arrays& x) {
    Array result(pooled.shape.at(x[0].dims[0]));
    pool.for_each_share(
        x[0], [&](const Dims& at, const Dims& pixel, double weight) { result[at] += weight * x.back()[pixel]; });
    return result;
  };
  const auto spread = [=](const Arrays& x) {
    Array result(x[0].dims);
    pool.for_each_share(x[0],
                        [&](const Dims& at, const Dims& pixel, double weight) { result[pixel] += weight * x[1][at]; });
    return result;
  };
  const std::string kind = pool.by_maximum ? "max" : "mean";
  table.push_back({kind + "_pool", pool.variant, {images}, forward, pool_last, 3});
  table.push_back({kind + "_unpool", pool.variant, {images, pooled}, backward, spread, 3});
  if (!pool.by_maximum) return;
  table.push_back({"max_pool_select",
                   pool.variant,
                   {images, pooled, images},
                   [=](const Values& x) { return pull_back(backward(x), x[2], x[1]); },
                   pool_last,
                   3});
}

/// Rewrite rules move an activation, its slope and a bias's sum to the pooled side.
void add_activated_pool_rows(Table& table) {
  for (const bool by_maximum : {false, true}) {
    const PoolCase pool{by_maximum ? "tanh_then_max" : "tanh_then_mean", {7, 6, 5}, {3, 2}, 2, by_maximum};
    const auto build = [=](const Values& x) {
      return (by_maximum ? max_pool : mean_pool)(tanh(x[0] + x[1]), pool.window, pool.stride);
    };
    const auto expect = [=](const Arrays& x) {
      const Array activated = tabulate(x[0].dims, [&](const Dims& at) { return std::tanh(x[0][at] + x[1][at]); });
      Array result(pool.pooled_shape().at(x[0].dims[0]));
      pool.for_each_share(activated, [&](const Dims& at, const Dims& pixel, double weight) {
        result[at] += weight * activated[pixel];
      });
      return result;
    };
    table.push_back({"tanh", pool.variant, {reals({batch, 7, 6, 5}, -1, 1), reals({5}, -1, 1)}, build, expect, 3});
  }
}

}  // namespace

void add_pool_rows(Table& table) {
  add_activated_pool_rows(table);
  for (const bool by_maximum : {false, true}) {
    add_pool_case(table, {"halving", {4, 6, 19}, 2, 2, by_maximum});
    add_pool_case(table, {"remainder", {5, 7, 1}, 2, 2, by_maximum});
    add_pool_case(table, {"overlapping", {6, 5, 3}, {3, 2}, {2, 1}, by_maximum});
    add_pool_case(table, {"gaps", {7, 8, 3}, 2, 3, by_maximum});
  }
}

}  // namespace plait
