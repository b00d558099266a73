#include "tests/ops/table.h"

namespace plait {
namespace {

/// This pins the samples that seed 1 gives at step 0, which a saved model must go on giving. The product has gradients.
Row sampling_row(bool normal, const std::string& variant, const Shape& shape) {
  const auto expect = [=](const Arrays& x) {
    const Random stream = Random(1).fork("noise").fork(uint64_t{0}).fork(1);
    return tabulate(x[0].dims, [&](const Dims& at) {
      return x[0][at] * (normal ? stream.normal(x[0].position(at)) : stream.uniform(x[0].position(at)));
    });
  };
  const auto build = [=](const Values& x) { return x[0] * (normal ? random_normal_like : random_uniform_like)(x[0]); };
  return {normal ? "random_normal" : "random_uniform", variant, {reals(shape)}, build, expect};
}

}  // namespace

void add_sampling_rows(Table& table) {
  for (const bool normal : {false, true}) {
    table.push_back(sampling_row(normal, "rows", {batch * 2, 19}));
    table.push_back(sampling_row(normal, "weights", {5, 3}));
  }
}

}  // namespace plait
