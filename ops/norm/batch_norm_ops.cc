#include "plait/ops/norm/batch_norm_ops.h"

#include <algorithm>
#include <numeric>

#include "plait/graph/autodiff.h"
#include "plait/graph/base/loop_nest.h"
#include "plait/graph/base/machine.h"
#include "plait/graph/base/vectors.h"
#include "plait/ops/elementwise/arithmetic.h"
#include "plait/ops/elementwise/comparison.h"
#include "plait/ops/layout/layout.h"
#include "plait/ops/norm/batch_norm_kernels.h"

namespace plait {
namespace {

constexpr int64_t kMomentRows = 4;

Value sum_by_channel(const Value& x) { return sum_to(x, {x.shape().back()}); }

/// An op whose first input is the maps `x`. Its gradients are those of a formula that gives the same values.
class ChannelOp : public Op {
 public:
  using Op::Op;

  Value gradient(const Value& /*node*/, const Value& /*upstream*/, size_t /*index*/) const override { return {}; }

  std::vector<Value> gradients(const Value& node, const std::vector<Value>& upstreams,
                               const std::vector<bool>& /*needed*/) const override {
    // One input may be computed from another, so the formula gets a view of each, at which its gradient stops.
    std::vector<Value> views;
    for (const Value& input : node.inputs()) views.push_back(reshape(input, input.shape()));
    return backpropagate({formula(views, node.attributes())}, upstreams, views);
  }

  BatchRule batch_rule(const Value& node) const override {
    return node.shape().has_rows() ? BatchRule::row_wise : BatchRule::summed;
  }

 protected:
  virtual Value formula(const std::vector<Value>& inputs, const Attributes& attributes) const = 0;

  /// Checks that the inputs are `maps` values of one shape, and then `coefficients` vectors. Returns the channels.
  static int64_t check(const Application& application, size_t maps, size_t coefficients) {
    application.expect_real_inputs(maps + coefficients);
    const Value& x = application.inputs[0];
    if (x.rank() < 2 || !x.shape().has_rows()) fail(x, " is not [batch, ..., channels]");
    for (size_t i = 1; i < application.inputs.size(); ++i) {
      const Shape wanted = i < maps ? x.shape() : Shape{x.shape().back()};
      if (application.inputs[i].shape() != wanted) fail(application.inputs[i], " must have the shape ", wanted);
    }
    for (const char* limit : {"low", "high"}) {
      if (coefficients > 0 && std::isnan(application.attributes.get<double>(limit))) fail("a limit is NaN");
    }
    return x.shape().fixed(-1);
  }

  using Coefficient = const void* ChannelPass::*;

  /// A kernel that hands its operands to `run`. They are `maps` maps, and then the first of the listed coefficients.
  static Kernel channel_kernel(const KernelSpec& spec, size_t maps, std::vector<Coefficient> coefficients,
                               void (*run)(const ChannelPass&)) {
    const Shape& shape = spec.node.input(0).shape();
    const bool sums = !spec.node.shape().has_rows();
    coefficients.resize(spec.node.input_count() - maps);
    const ChannelPass fixed{.dtype = spec.precision,
                            .channels = shape.fixed(-1),
                            .low = spec.node.attributes().get<double>("low"),
                            .high = spec.node.attributes().get<double>("high")};
    const auto call_kernel = [=, per_row = shape.count() / fixed.channels](const Call& call) {
      const auto [begin, end] = call.share(call.rows * per_row, kCacheLine / size_of(fixed.dtype));
      const int64_t first = begin * fixed.channels;
      ChannelPass pass = fixed;
      pass.positions = end - begin;
      pass.x = advance(call.inputs[0], pass.dtype, first);
      if (maps > 1) pass.other = advance(call.inputs[1], pass.dtype, first);
      for (size_t i = 0; i < coefficients.size(); ++i) pass.*coefficients[i] = call.inputs[maps + i];
      pass.output = advance(call.output, pass.dtype, first);
      pass.scratch = call.scratch;
      if (sums && !call.accumulate) std::fill_n(call.out<double>(), 2 * pass.channels, 0.0);
      run(pass);
    };
    return {.run = call_kernel,
            .scratch_bytes = channel_scratch_bytes(fixed.channels, spec.precision),
            .divisible = !sums,
            .sums_in_double = sums};
  }

  static Value gated(const Value& g, const Value& y, const Attributes& limits) {
    return where((y >= limits.get<double>("low")) * (y <= limits.get<double>("high")), g, 0);
  }
};

/// The rows of `batch_moments`, in doubles.
struct RunningMoments {
  RunningMoments(double* rows, int64_t width)
      : channels(width), counts(rows), pivots(rows + width), deviations(rows + 2 * width), squares(rows + 3 * width) {}

  /// Moves each pivot to the nearest T to its mean.
  template <class T>
  void recentre(double count) const {
    const double share = 1 / count;
    for (int64_t c = 0; c < channels; ++c) {
      const double pivot = static_cast<T>(pivots[c] + deviations[c] * share);
      const double moved = std::exchange(pivots[c], pivot) - pivot;
      squares[c] += moved * (2 * deviations[c] + count * moved);
      deviations[c] += count * moved;
      counts[c] = count;
    }
  }

  int64_t channels;
  double* counts;
  double* pivots;
  double* deviations;
  double* squares;
};

template <class T>
void merge_moments(double* into, const double* from, int64_t size) {
  const int64_t channels = size / kMomentRows;
  const double count = from[0];
  if (count == 0) return;
  if (into[0] == 0) return void(std::copy_n(from, size, into));
  const RunningMoments moments(into, channels);
  for (int64_t c = 0; c < channels; ++c) {
    const double moved = from[channels + c] - moments.pivots[c];
    const double deviations = from[2 * channels + c];
    moments.squares[c] += from[3 * channels + c] + moved * (2 * deviations + count * moved);
    moments.deviations[c] += deviations + count * moved;
  }
  moments.recentre<T>(moments.counts[0] + count);
}

/// Each block of positions is measured from the mean of all before it. That loses few digits, however the block lies,
/// as long as it is not many times larger than they are.
template <class T>
void add_moments(const Call& call, int64_t positions, int64_t channels) {
  constexpr int64_t kFirstBlock = 32;
  constexpr int64_t kGrowth = 7;
  const RunningMoments moments(call.out<double>(), channels);
  const T* x = call.in<T>(0);
  const auto add = [&](int64_t block, double earlier) {
    convert(moments.pivots, DType::float64, call.scratch, dtype_of<T>, channels);
    add_channel_sums({.dtype = dtype_of<T>,
                      .positions = block,
                      .channels = channels,
                      .x = x,
                      .pivot = call.scratch,
                      .output = moments.deviations,
                      .scratch = call.scratch + round_up(channels * size_of(dtype_of<T>), kCacheLine)});
    moments.recentre<T>(earlier + static_cast<double>(block));
  };
  if (!call.accumulate) {
    std::copy_n(x, channels, moments.pivots);
    std::fill_n(moments.deviations, 2 * channels, 0.0);
    add(std::min(positions, kFirstBlock), 0);
    std::fill_n(moments.deviations, 2 * channels, 0.0);
    moments.counts[0] = 0;
  }
  while (positions > 0) {
    const double earlier = moments.counts[0];
    const int64_t block = std::min(positions, kGrowth * std::max(static_cast<int64_t>(earlier), kFirstBlock));
    add(block, earlier);
    x += block * channels;
    positions -= block;
  }
}

class BatchMoments : public ChannelOp {
 public:
  BatchMoments() : ChannelOp("batch_moments") {}

  Type infer(const Application& application) const override { return {{kMomentRows, check(application, 1, 0)}}; }

  Kernel kernel(const KernelSpec& spec) const override {
    const int64_t channels = spec.node.shape().fixed(-1);
    const int64_t per_row = spec.node.input(0).shape().count() / channels;
    return visit_real(spec.precision, [&]<class T>(T) {
      return Kernel{.run = [=](const Call& call) { add_moments<T>(call, call.rows * per_row, channels); },
                    .scratch_bytes = round_up(channels * size_of(spec.precision), kCacheLine) +
                                     channel_scratch_bytes(channels, spec.precision),
                    .sums_in_double = true,
                    .merge = merge_moments<T>};
    });
  }

 private:
  Value formula(const std::vector<Value>& inputs, const Attributes& /*attributes*/) const override {
    const Value& x = inputs[0];
    const Value count = sum_by_channel(broadcast_to(x.graph().constant(1.0), x.shape()));
    const Value pivot = sum_by_channel(x) / count;
    return stack({count, pivot, sum_by_channel(x - pivot), sum_by_channel(square(x - pivot))}, 0);
  }
};

/// The inputs are x, perhaps the residual, and then the pivot, the factor and the shift.
class BatchNormApply : public ChannelOp {
 public:
  BatchNormApply() : ChannelOp("batch_norm_apply") {}

  Type infer(const Application& application) const override {
    check(application, application.inputs.size() == 5 ? 2 : 1, 3);
    return application.inputs[0].type();
  }

  bool may_overwrite(const Value& node, size_t input) const override { return input + 3 < node.input_count(); }

  Kernel kernel(const KernelSpec& spec) const override {
    return channel_kernel(spec, spec.node.input_count() - 3,
                          {&ChannelPass::pivot, &ChannelPass::factor, &ChannelPass::shift}, normalize_channels);
  }

 private:
  Value formula(const std::vector<Value>& inputs, const Attributes& attributes) const override {
    const Value y = (inputs[0] - inputs.end()[-3]) * inputs.end()[-2] + inputs.back();
    return clip(inputs.size() == 5 ? y + inputs[1] : y, attributes.get<double>("low"), attributes.get<double>("high"));
  }
};

/// The inputs are x, the upstream gradient and the pivot, and for a gate the factor and the shift.
class BatchNormSums : public ChannelOp {
 public:
  BatchNormSums() : ChannelOp("batch_norm_sums") {}

  Type infer(const Application& application) const override {
    return {{2, check(application, 2, application.inputs.size() == 5 ? 3 : 1)}};
  }

  Kernel kernel(const KernelSpec& spec) const override {
    return channel_kernel(spec, 2, {&ChannelPass::pivot, &ChannelPass::factor, &ChannelPass::shift}, add_channel_sums);
  }

 private:
  Value formula(const std::vector<Value>& inputs, const Attributes& attributes) const override {
    const Value deviations = inputs[0] - inputs[2];
    const Value g = inputs.size() == 5 ? gated(inputs[1], deviations * inputs[3] + inputs[4], attributes) : inputs[1];
    return stack({sum_by_channel(g), sum_by_channel(g * deviations)}, 0);
  }
};

/// The inputs are x, the upstream gradient, the pivot, the factor, the slope and the offset, and for a gate the shift.
class BatchNormBackward : public ChannelOp {
 public:
  BatchNormBackward() : ChannelOp("batch_norm_backward") {}

  Type infer(const Application& application) const override {
    check(application, 2, application.inputs.size() == 7 ? 5 : 4);
    return application.inputs[0].type();
  }

  bool may_overwrite(const Value& /*node*/, size_t input) const override { return input < 2; }

  Kernel kernel(const KernelSpec& spec) const override {
    return channel_kernel(
        spec, 2,
        {&ChannelPass::pivot, &ChannelPass::factor, &ChannelPass::slope, &ChannelPass::offset, &ChannelPass::shift},
        backpropagate_channels);
  }

 private:
  Value formula(const std::vector<Value>& inputs, const Attributes& attributes) const override {
    const Value deviations = inputs[0] - inputs[2];
    const Value g = inputs.size() == 7 ? gated(inputs[1], deviations * inputs[3] + inputs[6], attributes) : inputs[1];
    return g * inputs[3] + (deviations * inputs[4] + inputs[5]);
  }
};

const BatchMoments kBatchMoments;
const BatchNormApply kBatchNormApply;
const BatchNormSums kBatchNormSums;
const BatchNormBackward kBatchNormBackward;

/// Applies an op to those of the inputs that are not empty.
Value apply_with_limits(const Op& op, const Normalization& of, std::vector<Value> others) {
  std::erase(others, Value());
  return apply(op, of.x, std::move(others), {{"low", of.low}, {"high", of.high}});
}

}  // namespace

Value batch_moments(const Value& x) { return apply(kBatchMoments, x); }

Value batch_norm_apply(const Normalization& normalization) {
  return apply_with_limits(kBatchNormApply, normalization,
                           {normalization.residual, normalization.pivot, normalization.factor, normalization.shift});
}

std::optional<Normalization> normalization_of(const Value& node) {
  if (!node.is(kBatchNormApply)) return std::nullopt;
  const size_t maps = node.input_count() - 3;
  return Normalization{.x = node.input(0),
                       .pivot = node.input(maps),
                       .factor = node.input(maps + 1),
                       .shift = node.input(maps + 2),
                       .residual = maps == 2 ? node.input(1) : Value(),
                       .low = node.attributes().get<double>("low"),
                       .high = node.attributes().get<double>("high")};
}

Value batch_norm_sums(const NormalizationGradient& gradient) {
  const auto& [upstream, of] = gradient;
  return apply_with_limits(kBatchNormSums, of, {upstream, of.pivot, of.shift ? of.factor : Value(), of.shift});
}

Value batch_norm_backward(const NormalizationGradient& gradient, const Value& slope, const Value& offset) {
  const auto& [upstream, of] = gradient;
  return apply_with_limits(kBatchNormBackward, of, {upstream, of.pivot, of.factor, slope, offset, of.shift});
}

}  // namespace plait
