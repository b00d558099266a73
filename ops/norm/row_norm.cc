// Layer norm and RMS norm, which differ only in whether they centre a row and shift it.

#include "plait/ops/norm/row_norm.h"

#include <array>
#include <cmath>

#include "plait/ops/common/composed_op.h"
#include "plait/ops/elementwise/arithmetic.h"
#include "plait/ops/layout/layout.h"
#include "plait/ops/norm/row_norm_kernels.h"
#include "plait/ops/reduce/reduce.h"

namespace plait {
namespace {

/// An example is one position on the first axis, unless that is the axis of the features.
Dim examples_of(const Shape& x) { return x.rank() > 1 ? x.front() : Dim(1); }

/// What the ops of both passes share. Their first inputs are x and the scale.
class OverFeatures : public ComposedOp {
 public:
  OverFeatures(std::string name, bool centred) : ComposedOp(std::move(name)), centred_(centred) {}

  BatchRule batch_rule(const Value& /*node*/) const override { return BatchRule::row_wise; }
  double flops(const Value& node, int64_t batch_size) const override { return 16 * Op::flops(node, batch_size); }

 protected:
  bool centred() const { return centred_; }

  static void check_vector(const Value& vector, const Value& x) {
    if (x.rank() == 0 || x.shape().back().batched || vector.shape() != Shape{x.shape().back()}) {
      fail(vector, " needs one element for each feature of ", x);
    }
  }

  static void check_operands(const Application& application, size_t count) {
    application.expect_real_inputs(count);
    check_vector(application.inputs[1], application.inputs[0]);
    const auto epsilon = application.attributes.get<double>("epsilon");
    if (!(epsilon >= 0 && std::isfinite(epsilon))) fail("epsilon must be finite and at least 0, not ", epsilon);
  }

  static Value row_mean(const Value& x) { return mean(x, {-1}, true); }
  Value centre(const Value& x) const { return centred_ ? x - row_mean(x) : x; }

  /// The standardized rows, and what they were divided by. Centring twice takes out the rounding error of a large mean.
  std::pair<Value, Value> standardized(const Value& x, const Attributes& attributes) const {
    const Value deviations = centre(centre(x));
    const Value divisor = sqrt(row_mean(square(deviations)) + attributes.get<double>("epsilon"));
    return {deviations / divisor, divisor};
  }

  NormRows settings(const KernelSpec& spec) const {
    return {.dtype = spec.precision,
            .width = spec.node.input(0).shape().fixed(-1),
            .centred = centred_,
            .epsilon = spec.node.attributes().get<double>("epsilon")};
  }

  /// A call's share of `count` rows, cut at multiples of `unit`.
  static NormRows share_of(NormRows rows, const Call& call, int64_t count, int64_t unit) {
    std::tie(rows.begin, rows.end) = call.share(count, unit);
    rows.x = call.inputs[0];
    rows.scale = call.inputs[1];
    return rows;
  }

 private:
  bool centred_;
};

/// Its third input is the upstream gradient. Its results are the gradients for x, the scale and the shift. The last two
/// are summed only within each example, so that the node stays row-wise.
class RowNormBackward : public OverFeatures {
 public:
  using OverFeatures::OverFeatures;

  Type infer(const Application& application) const override {
    check_operands(application, 3);
    const Value& x = application.inputs[0];
    if (application.inputs[2].shape() != x.shape()) fail(application.inputs[2], " is not shaped like ", x);
    const Type sums{{examples_of(x.shape()), x.shape().back()}};
    return {.results = {x.type(), sums, sums}};
  }

  std::vector<Value> composed(const std::vector<Value>& inputs, const Attributes& attributes) const override {
    const Shape& shape = inputs[0].shape();
    const auto [standard, divisor] = standardized(inputs[0], attributes);
    const Value scaled = inputs[2] * inputs[1];
    const auto by_example = [&](const Value& terms) {
      Shape kept(Dims(shape.size(), 1));
      kept.front() = shape.front();
      kept.back() = shape.back();
      return reshape(sum_to(terms, kept), {examples_of(shape), shape.back()});
    };
    return {(centre(scaled) - standard * row_mean(scaled * standard)) / divisor, by_example(inputs[2] * standard),
            by_example(inputs[2])};
  }

  Kernel kernel(const KernelSpec& spec) const override {
    const auto run = [norm = settings(spec), shape = spec.node.input(0).shape(),
                      read = spec.results](const Call& call) {
      std::array<void*, 3> results{};
      for (size_t i = 0; i < read.size(); ++i) results[read[i]] = call.outputs[i];
      const int64_t rows = shape.count(call.rows) / norm.width;
      const int64_t per_example = rows / examples_of(shape).at(call.rows);
      row_norm_backward(share_of(norm, call, rows, per_example), call.inputs[2],
                        {results[0], results[1], results[2], per_example});
    };
    return {.run = run, .divisible = true};
  }
};

class RowNorm : public OverFeatures {
 public:
  RowNorm(const std::string& name, bool centred)
      : OverFeatures(name, centred), backward_(name + "_backward", centred) {}

  Type infer(const Application& application) const override {
    check_operands(application, centred() ? 3 : 2);
    if (centred()) check_vector(application.inputs[2], application.inputs[0]);
    return application.inputs[0].type();
  }

  std::vector<Value> composed(const std::vector<Value>& inputs, const Attributes& attributes) const override {
    const Value scaled = standardized(inputs[0], attributes).first * inputs[1];
    return {centred() ? scaled + inputs[2] : scaled};
  }

  std::vector<Value> gradients(const Value& node, const std::vector<Value>& upstreams,
                               const std::vector<bool>& needed) const override {
    const Value backward = apply(backward_, node.input(0), {node.input(1), upstreams[0]}, node.attributes());
    std::vector<Value> shares(needed.size());
    for (size_t i = 0; i < needed.size(); ++i) {
      if (needed[i]) shares[i] = result_of(backward, i);
    }
    return shares;
  }

  Kernel kernel(const KernelSpec& spec) const override {
    const auto run = [norm = settings(spec), shape = spec.node.shape()](const Call& call) {
      row_norm_forward(share_of(norm, call, shape.count(call.rows) / norm.width, 1),
                       norm.centred ? call.inputs[2] : nullptr, call.output);
    };
    return {.run = run, .divisible = true};
  }

 private:
  RowNormBackward backward_;
};

const RowNorm kLayerNorm("layer_norm", true);
const RowNorm kRmsNorm("rms_norm", false);

}  // namespace

Value normalize_rows(const Arg& x, const Value& scale, const Value& shift, double epsilon) {
  const Attributes attributes{{"epsilon", epsilon}};
  return shift ? apply(kLayerNorm, x, {scale, shift}, attributes) : apply(kRmsNorm, x, {scale}, attributes);
}

}  // namespace plait
