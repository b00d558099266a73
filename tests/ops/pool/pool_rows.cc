#include <algorithm>
#include <cmath>

#include "tests/ops/pool/pool_case.h"

namespace plait {
namespace {

void add_pool_case(Table& table, const PoolCase& pool) {
  const Sample images = reals({batch, pool.image[0], pool.image[1], pool.image[2]});
  const Sample pooled = reals(pool.pooled_shape());
  const auto forward = [=](const Values& x) {
    return (pool.by_maximum ? max_pool : mean_pool)(x[0], pool.window, pool.stride, 0);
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
      return (by_maximum ? max_pool : mean_pool)(tanh(x[0] + x[1]), pool.window, pool.stride, 0);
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

/// The pixels are negative, so padding with zeros would change the maxima.
Row padded_pool_row(bool by_maximum) {
  const auto expect = [=](const Arrays& x) {
    return tabulate({3, 3, 6, 2}, [&](const Dims& at) {
      double result = by_maximum ? -HUGE_VAL : 0;
      for_each_index({3, 4}, [&](const Dims& cell) {
        const Dims pixel{at[0], 2 * at[1] + cell[0] - 1, at[2] + cell[1] - 2, at[3]};
        if (pixel[1] < 0 || pixel[1] >= 6 || pixel[2] < 0 || pixel[2] >= 5) return;
        result = by_maximum ? std::max(result, x[0][pixel]) : result + x[0][pixel] / 12;
      });
      return result;
    });
  };
  const auto build = [=](const Values& x) { return (by_maximum ? max_pool : mean_pool)(x[0], {3, 4}, {2, 1}, {1, 2}); };
  return {by_maximum ? "max_pool" : "mean_pool", "padded", {reals({batch, 6, 5, 2}, -3, -1)}, build, expect, 3};
}

Row global_pool_row(bool by_maximum, const std::string& variant, const Shape& shape) {
  const auto expect = [=](const Arrays& x) {
    const Array lines = x[0].reshaped({7, 12, 5});
    const auto combine = [=](double a, double b) { return by_maximum ? std::max(a, b) : a + b / 12; };
    return fold_to(lines, {7, 1, 5}, by_maximum ? -HUGE_VAL : 0, combine).reshaped({7, 5});
  };
  const auto build = [=](const Values& x) { return by_maximum ? global_max_pool(x[0]) : global_mean_pool(x[0]); };
  return {by_maximum ? "global_max_pool" : "global_mean_pool", variant, {reals(shape)}, build, expect};
}

Row upsample_row(const std::string& variant, Extent factor, Interpolation interpolation) {
  // An old pixel's weight falls off with its distance from the new one's centre, as a box or as a tent.
  const auto weight = [=](int64_t old, int64_t size, int64_t fresh, int64_t times) {
    if (interpolation == Interpolation::nearest) return fresh / times == old ? 1.0 : 0.0;
    const double centre = static_cast<double>(2 * fresh + 1 - times) / static_cast<double>(2 * times);
    return std::max(1 - std::abs(std::clamp(centre, 0.0, static_cast<double>(size - 1)) - static_cast<double>(old)),
                    0.0);
  };
  const auto expect = [=](const Arrays& x) {
    return tabulate({3, 3 * factor.height, 4 * factor.width, 2}, [&](const Dims& at) {
      double total = 0;
      for_each_index({3, 4}, [&](const Dims& old) {
        total += x[0][{at[0], old[0], old[1], at[3]}] * weight(old[0], 3, at[1], factor.height) *
                 weight(old[1], 4, at[2], factor.width);
      });
      return total;
    });
  };
  const auto build = [=](const Values& x) { return upsample(x[0], factor, interpolation); };
  return {"upsample", variant, {reals({batch, 3, 4, 2})}, build, expect, 3};
}

}  // namespace

void add_pool_rows(Table& table) {
  table.insert(table.end(), {upsample_row("nearest", {2, 3}, Interpolation::nearest),
                             upsample_row("bilinear", {2, 3}, Interpolation::bilinear),
                             upsample_row("bilinear_across", {1, 4}, Interpolation::bilinear)});
  add_activated_pool_rows(table);
  for (const bool by_maximum : {false, true}) {
    add_pool_case(table, {"halving", {4, 6, 19}, 2, 2, by_maximum});
    add_pool_case(table, {"remainder", {5, 7, 1}, 2, 2, by_maximum});
    add_pool_case(table, {"overlapping", {6, 5, 3}, {3, 2}, {2, 1}, by_maximum});
    add_pool_case(table, {"gaps", {7, 8, 3}, 2, 3, by_maximum});
    table.insert(table.end(), {padded_pool_row(by_maximum), global_pool_row(by_maximum, "images", {batch, 3, 4, 5}),
                               global_pool_row(by_maximum, "sequences", {batch, 12, 5})});
  }
}

}  // namespace plait
