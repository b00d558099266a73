#include "plait/ops/matmul.h"

#include "plait/graph/machine.h"
#include "plait/ops/bias.h"
#include "plait/ops/layout.h"
#include "plait/ops/onednn.h"
#include "plait/ops/product.h"
#include "plait/ops/strided.h"

namespace plait {
namespace {

constexpr double kLeastGain = 1.03;
constexpr double kRowsToPay = 16;  // Transposing a matrix takes as long as multiplying this many rows by it.

/// The share of the processor's multiplications that dot products of this length make use of.
double use_in_dots(int64_t steps, DType dtype) {
  constexpr double kStepsPerLaneSum = 3;  // What adding up a vector's lanes costs, in vector steps.
  const auto vectors = static_cast<double>(ceil_div(steps, vector_lanes(dtype)));
  return lane_use(steps, dtype) * vectors / (vectors + kStepsPerLaneSum);
}

/// The sizes of a matmul node: [rows, steps] by [steps, columns], once the transposes are done.
struct MatmulSizes {
  MatmulSizes(const Value& a, const Value& b, const Attributes& attributes)
      : transpose_a(attributes.flag("transpose_a")),
        transpose_b(attributes.flag("transpose_b")),
        rows(a.shape()[transpose_a ? 1 : 0]),
        steps(a.shape()[transpose_a ? 0 : 1]),
        columns(b.shape()[transpose_b ? 0 : 1]) {}

  explicit MatmulSizes(const Value& node) : MatmulSizes(node.input(0), node.input(1), node.attributes()) {}

  bool transpose_a;
  bool transpose_b;
  Dim rows;
  Dim steps;
  Dim columns;
};

/// One thread's share of a call. Threads share out the rows of the result, or its columns if there are few rows.
Product share_of(const MatmulSizes& sizes, DType dtype, bool has_bias, const Call& call) {
  const int64_t rows = sizes.rows.at(call.rows);
  const int64_t steps = sizes.steps.at(call.rows);
  const int64_t columns = sizes.columns.at(call.rows);
  const int64_t size = size_of(dtype);
  const bool by_columns = !sizes.transpose_a && columns > rows && columns >= call.parts * kCacheLine / size;
  const auto [first_row, end_row] = by_columns ? std::pair(int64_t{0}, rows) : call.share(rows);
  const auto [first_column, end_column] =
      by_columns ? call.share(columns, kCacheLine / size) : std::pair(int64_t{0}, columns);
  const int64_t a_row_stride = sizes.transpose_a ? 1 : steps;
  return {.dtype = dtype,
          .rows = end_row - first_row,
          .columns = end_column - first_column,
          .steps = steps,
          .a = call.in<std::byte>(0) + first_row * a_row_stride * size,
          .a_rows = {a_row_stride},
          .a_steps = {sizes.transpose_a ? rows : 1},
          .b = call.in<std::byte>(1) + first_column * (sizes.transpose_b ? steps : 1) * size,
          .b_stride = sizes.transpose_b ? steps : columns,
          .c = call.out<std::byte>() + (first_row * columns + first_column) * size,
          .c_rows = {columns},
          .bias = has_bias ? call.in<std::byte>(2) + first_column * size : nullptr,
          .accumulate = call.accumulate};
}

/// Whether a sample of A's elements are mostly zeros that `multiply` can skip, as the pixels of digits are.
bool looks_sparse(const Product& product) {
  constexpr int64_t kSamples = 24;
  constexpr Random kPlaces(0);
  if (product.dtype != DType::float32) return false;
  int64_t zeros = 0;
  for (int64_t i = 0; i < kSamples; ++i) {
    const auto row = static_cast<int64_t>(kPlaces.uniform(2 * i) * static_cast<double>(product.rows));
    const auto step = static_cast<int64_t>(kPlaces.uniform(2 * i + 1) * static_cast<double>(product.steps));
    zeros += static_cast<const float*>(product.a)[product.a_rows[row] + product.a_steps[step]] == 0 ? 1 : 0;
  }
  return 2 * zeros >= kSamples;
}

/// oneDNN is the fastest on dense float32 matrices, unless they are small, or long and narrow enough for dot products.
/// It needs a pass of its own for a bias, which puts it behind where B fits the cache and its rows fill whole vectors.
bool suits_onednn(const Product& product, bool transpose_b) {
  constexpr int64_t kFewestMultiplications = 1 << 20;
  constexpr int64_t kFewestToRepack = 64;
  if (product.dtype != DType::float32 || product.rows * product.columns * product.steps < kFewestMultiplications)
    return false;
  if (transpose_b) return std::min(product.rows, product.columns) >= kFewestToRepack;
  const bool is_handy = product.b_stride % vector_lanes(product.dtype) == 0 &&
                        product.steps * product.columns * size_of(product.dtype) < core_cache_size() / 2;
  return !(product.bias != nullptr && is_handy) && !looks_sparse(product);
}

void multiply_fastest(const Product& product, const MatmulSizes& sizes) {
  if (suits_onednn(product, sizes.transpose_b)) return onednn::multiply(product, sizes.transpose_a, sizes.transpose_b);
  return sizes.transpose_b ? multiply_transposed(product) : multiply(product);
}

/// The last columns of A·B, if they would leave so much of a vector empty that dot products are faster.
int64_t ragged_columns(int64_t columns, int64_t steps, DType dtype) {
  const int64_t ragged = columns > vector_lanes(dtype) ? columns % vector_lanes(dtype) : 0;
  return ragged > 0 && 1.6 * lane_use(ragged, dtype) < use_in_dots(steps, dtype) ? ragged : 0;
}

/// Computes A·B, and its ragged columns from a transposed copy of B's in the scratch memory.
void multiply_ragged(Product product, const MatmulSizes& sizes, std::byte* scratch) {
  const DType dtype = product.dtype;
  const int64_t ragged = ragged_columns(product.columns, product.steps, dtype);
  if (ragged == 0 || static_cast<double>(product.rows) < 2 * kRowsToPay || looks_sparse(product))
    return multiply_fastest(product, sizes);
  product.columns -= ragged;
  multiply_fastest(product, sizes);
  LoopNest{{ragged, 1, product.steps}, {product.steps, product.b_stride, 1}}.copy(
      dtype, advance(product.b, dtype, product.columns), scratch);
  product.b = scratch;
  product.b_stride = product.steps;
  product.c = advance(product.c, dtype, product.columns);
  if (product.bias != nullptr) product.bias = advance(product.bias, dtype, product.columns);
  product.columns = ragged;
  multiply_transposed(product);
}

/// Adds up Aᵀ·B over the tiles. Where it fills more lanes, it adds up Bᵀ·A in the kept memory, and transposes that
/// last.
void multiply_either_way(const Product& product, const MatmulSizes& sizes, double gain_by_turning, const Call& call) {
  constexpr double kGainBySkipping = 1.2;
  bool& turned = *reinterpret_cast<bool*>(call.kept);
  if (call.first_tile) {
    const double needed = kLeastGain + kRowsToPay / static_cast<double>(sizes.steps.at(call.batch));
    turned =
        product.rows > 0 && gain_by_turning > needed && (gain_by_turning > kGainBySkipping || !looks_sparse(product));
  }
  if (!turned) return multiply_fastest(product, sizes);
  std::byte* const sums = call.kept + kCacheLine;
  multiply_fastest({.dtype = product.dtype,
                    .rows = product.columns,
                    .columns = product.rows,
                    .steps = product.steps,
                    .a = product.b,
                    .a_rows = {1},
                    .a_steps = {product.b_stride},
                    .b = product.a,
                    .b_stride = product.a_steps.stride,
                    .c = sums,
                    .c_rows = {product.rows},
                    .accumulate = product.accumulate},
                   sizes);
  if (call.last_tile)
    LoopNest{{product.rows, 1, product.columns}, {product.columns, product.rows, 1}}.copy(product.dtype, sums,
                                                                                          product.c);
}

class Matmul : public Op {
 public:
  Matmul() : Op("matmul") {}

  Type infer(const Application& application) const override {
    application.expect_real_inputs(application.inputs.size() == 3 ? 3 : 2);
    const Value& a = application.inputs[0];
    const Value& b = application.inputs[1];
    for (const Value& operand : {a, b}) {
      if (operand.rank() != 2) fail(operand, " is not a matrix");
    }
    const MatmulSizes sizes(a, b, application.attributes);
    if (sizes.transpose_a && sizes.transpose_b) fail("a node transposes one operand at most");
    const Dim b_steps = b.shape()[sizes.transpose_b ? 1 : 0];
    if (sizes.steps != b_steps) {
      fail(a, " has ", sizes.steps, sizes.transpose_a ? " rows" : " columns", " but ", b, " has ", b_steps,
           sizes.transpose_b ? " columns" : " rows");
    }
    check_bias(application, sizes.columns);
    return {{sizes.rows, sizes.columns}};
  }

  Value gradient(const Value& node, const Value& g, size_t index) const override {
    const MatmulSizes sizes(node);
    const Value a = node.input(0);
    const Value b = node.input(1);
    if (index == 2) return g;
    if (index == 0) {
      return sizes.transpose_a ? matmul(b, g, {.transpose_b = true})
                               : matmul(g, b, {.transpose_b = !sizes.transpose_b});
    }
    return sizes.transpose_b ? matmul(g, a, {.transpose_a = true}) : matmul(a, g, {.transpose_a = !sizes.transpose_a});
  }

  BatchRule batch_rule(const Value& node) const override {
    if (MatmulSizes(node).steps.batched) return node.input_count() == 2 ? BatchRule::summed : BatchRule::whole;
    return BatchRule::row_wise;
  }

  Kernel kernel(const KernelSpec& spec) const override {
    const MatmulSizes sizes(spec.node);
    const DType dtype = spec.precision;
    const bool has_bias = spec.node.input_count() == 3;
    const int64_t rows = sizes.rows.at(spec.rows);
    const int64_t columns = sizes.columns.at(spec.rows);
    const int64_t steps = sizes.steps.at(spec.rows);
    if (!sizes.transpose_a && !sizes.transpose_b && ragged_columns(columns, steps, dtype) > 0) {
      return {
          .run =
              [=](const Call& call) { multiply_ragged(share_of(sizes, dtype, has_bias, call), sizes, call.scratch); },
          .scratch_bytes = vector_lanes(dtype) * steps * size_of(dtype),
          .divisible = true};
    }
    const double gain_by_turning = lane_use(rows, dtype) / lane_use(columns, dtype);
    if (!sizes.transpose_a || has_bias || gain_by_turning <= kLeastGain) {
      return {.run = [=](const Call& call) { multiply_fastest(share_of(sizes, dtype, has_bias, call), sizes); },
              .divisible = true};
    }
    return {.run =
                [=](const Call& call) {
                  multiply_either_way(share_of(sizes, dtype, false, call), sizes, gain_by_turning, call);
                },
            .kept_bytes = kCacheLine + rows * columns * size_of(dtype),
            .divisible = true};
  }

  double flops(const Value& node, int64_t batch_size) const override {
    return 2.0 * static_cast<double>(node.shape().count(batch_size)) *
           static_cast<double>(MatmulSizes(node).steps.at(batch_size));
  }
};

const Matmul kMatmul;

Value matmul_node(const Arg& a, const Value& b, MatmulOptions options, const Value& bias = {}) {
  Attributes flags{{"transpose_a", int64_t{options.transpose_a}}, {"transpose_b", int64_t{options.transpose_b}}};
  return apply(kMatmul, a, bias ? std::vector{b, bias} : std::vector{b}, std::move(flags));
}

const RewriteRule kMatmulWithBias([](const Value& node, Rewriter& rewriter) {
  return absorb_bias(kMatmul, node, rewriter);
});

/// Vectors run along the columns of the result, or with a transposed `b` along the steps. This turns the product to
/// the way that wastes fewer lanes, if there are enough rows to pay for transposing the weights once.
const RewriteRule kFillLanes([](const Value& node, Rewriter& rewriter) {
  if (!node.is(kMatmul) || batch_rule_of(node) == BatchRule::whole) return Value();
  const Target& target = rewriter.target();
  const MatmulSizes sizes(node);
  if (sizes.transpose_a) return Value();
  const int64_t rows = sizes.rows.at(target.batch);
  const int64_t steps = sizes.steps.at(target.batch);
  const double along_columns = lane_use(sizes.columns.at(target.batch), target.precision);
  const std::vector<Value> inputs = rewriter.inputs(node);
  const Value bias = inputs.size() == 3 ? inputs[2] : Value();

  const double along_steps = use_in_dots(steps, target.precision);
  const double gain = sizes.transpose_b ? along_columns / along_steps : along_steps / along_columns;
  if (gain < 1.05 + kRowsToPay / static_cast<double>(rows)) return Value();
  return matmul_node(inputs[0], transpose(inputs[1]), {.transpose_b = !sizes.transpose_b}, bias);
});

}  // namespace

Value matmul(const Arg& a, const Value& b, MatmulOptions options) {
  const Composite call("matmul", a);
  if (options.transpose_a && options.transpose_b) return matmul(a, transpose(b), {.transpose_a = true});
  if (a.rank() <= 2 || options.transpose_a) return matmul_node(a, b, options);

  Shape shape(a.shape().begin(), a.shape().end() - 1);
  const Value product = matmul_node(reshape(a, {-1, a.shape().back()}), b, options);
  shape.push_back(product.shape().back());
  return reshape(product, shape);
}

}  // namespace plait
