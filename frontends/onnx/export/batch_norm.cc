#include "plait/frontends/onnx/export/batch_norm.h"

#include <algorithm>
#include <numeric>

#include "plait/ops/elementwise/arithmetic.h"

namespace plait::onnx_files {
namespace {

/// One input of a node, or an empty Value if the node is empty or has another op.
Value input_if(const Value& node, const Op& op, size_t index) {
  return node && node.is(op) ? node.input(index) : Value();
}

/// The weight of the old statistics in their update, which is what ONNX calls the momentum.
double kept_share(const Value& state) {
  for (const Value& update : state.graph().updates()) {
    if (state_of(update) == state) return 1 - update.attributes().get<double>("rate");
  }
  return 1;
}

}  // namespace

// The nodes are (x - mean)·factor + (shift - offset·factor), where the factor is scale / sqrt(variance + epsilon).
std::optional<BatchNorm> batch_norm_ending_in(const Value& node) {
  const Value scaled = input_if(node, add_op(), 0);
  const Value centred = input_if(scaled, multiply_op(), 0);
  const Value factor = input_if(scaled, multiply_op(), 1);
  const Value padded_variance = input_if(input_if(factor, divide_op(), 1), sqrt_op(), 0);
  const Value constant_term = input_if(node, add_op(), 1);
  const Value offset = input_if(input_if(constant_term, subtract_op(), 1), multiply_op(), 0);
  const Value offset_in_inference = input_if(input_if(offset, if_training_op(), 1), broadcast_to_op(), 0);
  BatchNorm norm{.x = input_if(centred, subtract_op(), 0),
                 .scale = input_if(factor, divide_op(), 0),
                 .shift = input_if(constant_term, subtract_op(), 0),
                 .mean = input_if(input_if(centred, subtract_op(), 1), if_training_op(), 1),
                 .variance = input_if(input_if(padded_variance, add_op(), 0), if_training_op(), 1)};
  if (!norm.mean || !norm.variance || !offset_in_inference || constant_number(offset_in_inference) != 0.0) return {};
  const std::optional<double> epsilon = constant_number(padded_variance.input(1));
  if (!epsilon || node.rank() < 2 || norm.x.shape() != node.shape()) return {};
  for (const Value& vector : {norm.scale, norm.shift, norm.mean, norm.variance}) {
    if (vector.shape() != Shape{node.shape().back()}) return {};
  }
  norm.epsilon = *epsilon;
  return norm;
}

Exported export_batch_norm(const BatchNorm& norm, Exporter& out) {
  const auto normalized = [&](const std::string& channels_second) {
    return out.emit(
        "BatchNormalization",
        {channels_second, out.plain(norm.scale), out.plain(norm.shift), out.plain(norm.mean), out.plain(norm.variance)},
        {{"epsilon", norm.epsilon}, {"momentum", kept_share(norm.mean)}});
  };
  const int rank = norm.x.rank();
  if (rank == 2) return normalized(out.plain(norm.x));
  if (rank == 4) return {normalized(out.channels_first(norm.x)), true};
  Dims there(rank);
  std::iota(there.begin(), there.end(), 0);
  Dims back = there;
  std::rotate(there.begin() + 1, there.end() - 1, there.end());
  std::rotate(back.begin() + 1, back.begin() + 2, back.end());
  return out.emit("Transpose", {normalized(out.emit("Transpose", {out.plain(norm.x)}, {{"perm", there}}))},
                  {{"perm", back}});
}

}  // namespace plait::onnx_files
