#include <algorithm>

#include "plait/ops/norm/batch_norm_ops.h"
#include "tests/ops/table.h"

namespace plait {
namespace {

constexpr double kLowLimit = -0.5;
constexpr double kHighLimit = 1.5;

Array channel_totals(const Array& x) { return add_up_to(x, {x.dims.back()}); }

Array as_rows(const Arrays& rows) {
  Array all({std::ssize(rows), rows[0].dims[0]});
  all.elements.clear();
  for (const Array& row : rows) all.elements.insert(all.elements.end(), row.elements.begin(), row.elements.end());
  return all;
}

Array moments_by_loops(const Arrays& x) {
  const Array count = channel_totals(map_elements(x, [](const double*) { return 1.0; }));
  const Array mean = map_elements({channel_totals(x[0]), count}, [](const double* v) { return v[0] / v[1]; });
  const Array squares = map_elements({x[0], mean}, [](const double* v) { return (v[0] - v[1]) * (v[0] - v[1]); });
  return as_rows({count, mean, Array(mean.dims), channel_totals(squares)});
}

// The operands below are x, other maps, the pivot, the factor, the shift, the slope and the offset.

Normalization normalization_from(const Values& x, bool limited) {
  return {x[0], x[2], x[3], limited ? x[4] : Value(), {}, kLowLimit, kHighLimit};
}

double normalized_element(const double* v) { return (v[0] - v[2]) * v[3] + v[4]; }

Array gated_by_loops(const Arrays& x, bool gated) {
  return map_elements(x, [=](const double* v) {
    return gated && (normalized_element(v) < kLowLimit || normalized_element(v) > kHighLimit) ? 0 : v[1];
  });
}

void add_channel_rows(Table& table, const std::string& name, const Shape& shape, bool full) {
  std::vector<Sample> operands{reals(shape), reals(shape)};
  operands.resize(7, reals({shape.back()}));
  const std::string variant = name + (full ? "_with_all_inputs" : "");
  table.push_back({"batch_norm_apply", variant, operands,
                   [=](const Values& x) {
                     Normalization normalization = normalization_from(x, true);
                     if (full) normalization.residual = x[1];
                     return batch_norm_apply(normalization);
                   },
                   [=](const Arrays& x) {
                     return map_elements(x, [=](const double* v) {
                       return std::clamp(normalized_element(v) + (full ? v[1] : 0), kLowLimit, kHighLimit);
                     });
                   }});
  table.push_back(
      {"batch_norm_sums", variant, operands,
       [=](const Values& x) {
         return batch_norm_sums({x[1], normalization_from(x, full)});
       },
       [=](const Arrays& x) {
         const Array g = gated_by_loops(x, full);
         const Array products = map_elements({g, x[0], x[2]}, [](const double* v) { return v[0] * (v[1] - v[2]); });
         return as_rows({channel_totals(g), channel_totals(products)});
       }});
  table.push_back({"batch_norm_backward", variant, operands,
                   [=](const Values& x) {
                     return batch_norm_backward({x[1], normalization_from(x, full)}, x[5], x[6]);
                   },
                   [=](Arrays x) {
                     x[1] = gated_by_loops(x, full);
                     return map_elements(x, [](const double* v) { return v[1] * v[3] + (v[0] - v[2]) * v[5] + v[6]; });
                   }});
}

}  // namespace

void add_batch_norm_rows(Table& table) {
  // Few channels are joined into lines of whole vectors, and many end with part of one.
  const std::vector<std::pair<std::string, Shape>> shapes{{"few_channels", {batch, 23, 3}}, {"many", {batch, 133}}};
  for (const auto& [name, shape] : shapes) {
    table.push_back(
        {"batch_moments", name, {reals(shape)}, [](const Values& x) { return batch_moments(x[0]); }, moments_by_loops});
    for (const bool full : {false, true}) add_channel_rows(table, name, shape, full);
  }
}

}  // namespace plait
