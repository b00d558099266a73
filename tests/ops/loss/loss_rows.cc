#include <cmath>

#include "tests/ops/table.h"

namespace plait {
namespace {

Dims with_last(Dims dims, int64_t last) {
  dims.back() = last;
  return dims;
}

Array log_probabilities(const Arrays& x) {
  const Array powers = map_elements({x[0]}, [](const double* z) { return std::exp(*z); });
  const Array totals = add_up_to(powers, with_last(powers.dims, 1));
  return map_elements({x[0], totals}, [](const double* e) { return e[0] - std::log(e[1]); });
}

Array probabilities(const Arrays& x) {
  return map_elements({log_probabilities(x)}, [](const double* e) { return std::exp(*e); });
}

Array indicators(const Array& labels, int64_t classes) {
  Dims dims = labels.dims;
  dims.push_back(classes);
  return tabulate(dims,
                  [&](const Dims& i) { return labels[Dims(i.begin(), i.end() - 1)] == static_cast<double>(i.back()); });
}

Array negative_log_likelihoods(const Arrays& x) {
  return tabulate(x[1].dims, [logs = log_probabilities(x), &x](Dims index) {
    index.push_back(static_cast<int64_t>(x[1][index]));
    return -logs[index];
  });
}

/// The sum of a formula over the elements, divided by `divisor`.
Array total(const Arrays& x, double divisor, const std::function<double(const double*)>& formula) {
  return add_up_to(map_elements(x, [&](const double* e) { return formula(e) / divisor; }), {});
}

Array binary_loss(const Arrays& x) {
  return total({x[0], x[1].reshaped(x[0].dims)}, 7, [](const double* e) {
    const double p = 1 / (1 + std::exp(-e[0]));
    return -e[1] * std::log(p) - (1 - e[1]) * std::log(1 - p);
  });
}

void add_softmax_rows(Table& table, const std::string& variant, const Shape& shape) {
  const Sample logits = reals(shape, -4, 4);
  const int64_t classes = shape.back().factor;
  const Sample labels = integers(Shape(shape.begin(), shape.end() - 1), 0, static_cast<double>(classes));
  const auto cross_entropy = [](const Values& x) { return softmax_cross_entropy(x[0], x[1]); };
  table.insert(
      table.end(),
      {
          {"softmax", variant, {logits}, [](const Values& x) { return softmax(x[0]); }, probabilities},
          {"log_softmax", variant, {logits}, [](const Values& x) { return log_softmax(x[0]); }, log_probabilities},
          {"label_surprise",
           variant,
           {logits, labels},
           [](const Values& x) { return label_surprise(x[0], x[1]); },
           negative_log_likelihoods},
          {"one_hot",
           variant,
           {labels},
           [=](const Values& x) { return one_hot(x[0], classes); },
           [=](const Arrays& x) { return indicators(x[0], classes); }},
          {"softmax_cross_entropy",
           variant,
           {logits, labels},
           cross_entropy,
           [](const Arrays& x) { return total({negative_log_likelihoods(x)}, 7, [](const double* e) { return *e; }); }},
          {"softmax_cross_entropy",
           variant + "_soft",
           {logits, reals(shape, 0, 1)},
           cross_entropy,
           [](const Arrays& x) {
             return total({log_probabilities(x), x[1]}, 7, [](const double* e) { return -e[0] * e[1]; });
           }},
      });
}

void add_softmax_backward_rows(Table& table) {
  const Sample wide = reals({batch, 2, 19});
  const auto row_sums = [](const Array& x) { return add_up_to(x, with_last(x.dims, 1)); };
  table.push_back({"softmax_backward",
                   "",
                   {wide, wide},
                   [](const Values& x) { return vjp(softmax(x[0]), x[0], x[1]); },
                   [=](const Arrays& x) {
                     const Array p = probabilities(x);
                     const Array mean = row_sums(map_elements({p, x[1]}, [](const double* e) { return e[0] * e[1]; }));
                     return map_elements({p, x[1], mean}, [](const double* e) { return e[0] * (e[1] - e[2]); });
                   }});
  table.push_back({"log_softmax_backward",
                   "",
                   {wide, wide},
                   [](const Values& x) { return vjp(log_softmax(x[0]), x[0], x[1]); },
                   [=](const Arrays& x) {
                     return map_elements({probabilities(x), x[1], row_sums(x[1])},
                                         [](const double* e) { return e[1] - e[0] * e[2]; });
                   }});
  table.push_back({"label_surprise_backward",
                   "",
                   {wide, integers({batch, 2}, 0, 19), reals({batch, 2})},
                   [](const Values& x) { return vjp(label_surprise(x[0], x[1]), x[0], x[2]); },
                   [](const Arrays& x) {
                     return map_elements({probabilities(x), indicators(x[1], 19), x[2].reshaped({7, 2, 1})},
                                         [](const double* e) { return (e[0] - e[1]) * e[2]; });
                   }});
}

/// PyTorch's formula. Labels are first made into rows of probabilities, and a single logit into two.
Array weighted_entropy(const Arrays& x, bool has_labels, const CrossEntropyOptions& options) {
  const int64_t columns = x[0].dims.back();
  const int64_t classes = std::max<int64_t>(columns, 2);
  const int64_t positions = std::ssize(x[0].elements) / columns;
  const Array logs = log_probabilities({tabulate({positions, classes}, [&](const Dims& at) {
    return columns > 1 ? x[0].elements[at[0] * columns + at[1]] : x[0].elements[at[0]] * static_cast<double>(at[1]);
  })});
  double loss = 0;
  double divisor = has_labels ? 0 : static_cast<double>(positions);
  for_each_index(logs.dims, [&](const Dims& at) {
    const double given = x[1].elements[has_labels || columns == 1 ? at[0] : logs.position(at)];
    if (options.ignored_label == static_cast<int64_t>(given)) return;
    double target = columns == 1 && at[1] == 0 ? 1 - given : given;
    if (has_labels) target = given == static_cast<double>(at[1]) ? 1 : 0;
    const double weight = options.class_weights.empty() ? 1 : options.class_weights[at[1]];
    const double share = options.label_smoothing;
    loss -= weight * ((1 - share) * target + share / static_cast<double>(classes)) * logs[at];
    if (has_labels) divisor += weight * target;
  });
  return Array({}, loss / divisor);
}

void add_cross_entropy_rows(Table& table) {
  const auto add = [&](const std::string& variant, const Shape& shape, const Sample& targets,
                       const CrossEntropyOptions& options) {
    table.push_back({"cross_entropy",
                     variant,
                     {reals(shape, -4, 4), targets},
                     [=](const Values& x) { return cross_entropy(x[0], x[1], options); },
                     [=](const Arrays& x) { return weighted_entropy(x, targets.kind == Kind::integer, options); }});
  };
  const Shape logits{batch, 5, 3};
  const Sample labels = integers({batch, 5}, 0, 3);
  const std::vector<double> weights{0.5, 2, 7};
  add("sequences", logits, labels, {});
  add("one_position", {3}, integers({}, 0, 3), {});
  add("weighted", logits, labels, {.class_weights = weights});
  add("smoothed", logits, labels, {.label_smoothing = 0.2});
  add("ignoring_a_class", logits, labels, {.ignored_label = 1});
  add("every_option", logits, integers({batch, 5}, -1, 3), {weights, 0.2, -1});
  add("soft", logits, reals(logits, 0, 1), {weights, 0.2});
  add("binary", {batch, 1}, integers({batch}, 0, 2), {});
  add("binary_sequences", {batch, 5, 1}, integers({batch, 5, 1}, -1, 2), {{1, 4}, 0.1, -1});
  add("binary_soft", {batch, 5, 1}, reals({batch, 5, 1}, 0, 1), {});
}

Row huber_row() {
  const auto term = [](const double* e) {
    const double size = std::abs(e[0] - e[1]);
    return size <= 0.75 ? size * size / 2 : 0.75 * (size - 0.375);
  };
  return {"huber_loss",
          "",
          {reals({batch, 19}), reals({batch, 19})},
          [](const Values& x) { return huber_loss(x[0], x[1], 0.75); },
          [=](const Arrays& x) { return total(x, 7 * 19, term); }};
}

}  // namespace

void add_loss_rows(Table& table) {
  add_cross_entropy_rows(table);
  add_softmax_backward_rows(table);
  table.push_back(huber_row());
  add_softmax_rows(table, "ten", {batch, 10});
  add_softmax_rows(table, "wide", {batch, 53});
  add_softmax_rows(table, "stacked", {batch, 3, 2});
  const Sample wide = reals({batch, 19});
  const auto binary = [](const Values& x) { return binary_cross_entropy(x[0], x[1]); };
  const auto divergence = [](const double* sum) {
    return 0.1 * std::log(0.1 / (*sum / 7)) + 0.9 * std::log(0.9 / (1 - *sum / 7));
  };
  table.insert(
      table.end(),
      {
          {"binary_cross_entropy", "soft", {wide, reals({batch, 19}, 0, 1)}, binary, binary_loss},
          {"binary_cross_entropy", "labels", {reals({batch, 1}), integers({batch}, 0, 2)}, binary, binary_loss},
          {"binary_cross_entropy", "many_labels", {wide, integers({batch, 19}, 0, 2)}, binary, binary_loss},
          {"squared_error",
           "",
           {wide, wide},
           [](const Values& x) { return squared_error(x[0], x[1]); },
           [](const Arrays& x) { return total(x, 14, [](const double* e) { return std::pow(e[0] - e[1], 2); }); }},
          {"kl_sparsity",
           "",
           {reals({batch, 19}, 0.05, 0.95)},
           [](const Values& x) { return kl_sparsity(x[0], 0.1); },
           [=](const Arrays& x) { return total({add_up_to(x[0], {19})}, 1, divergence); }},
          {"l1",
           "",
           {wide},
           [](const Values& x) { return l1(x[0]); },
           [](const Arrays& x) { return total(x, 1, [](const double* e) { return std::abs(*e); }); }},
          {"smooth_l1",
           "",
           {wide},
           [](const Values& x) { return smooth_l1(x[0], 0.1); },
           [](const Arrays& x) { return total(x, 1, [](const double* e) { return std::sqrt(*e * *e + 0.1); }); }},
          {"l2",
           "",
           {reals({5, 19})},
           [](const Values& x) { return l2(x[0]); },
           [](const Arrays& x) { return total(x, 2, [](const double* e) { return *e * *e; }); }},
      });
}

}  // namespace plait
