#include "plait/ops/ops.h"

#include "plait/frontends/python/binding.h"
#include "plait/graph/builtins/state.h"
#include "plait/ops/elementwise/integer.h"

PLAIT_WORDS(Gelu, "exact", "tanh");
PLAIT_WORDS(Interpolation, "nearest", "bilinear");
PLAIT_WORDS(IntegerFunction, "add", "subtract", "multiply", "divide", "modulo", "power", "minimum", "maximum", "equal",
            "less", "less_equal");

namespace plait::python {
namespace {

using Values = std::vector<Value>;
using Axes = std::optional<std::variant<int64_t, Dims>>;

Dims to_dims(const Axes& axes) {
  if (!axes) return {};
  const auto* one = std::get_if<int64_t>(&*axes);
  return one != nullptr ? Dims{*one} : std::get<Dims>(*axes);
}

template <class Signature>
struct Row {
  const char* name;
  Signature* function;
  const char* doc;
};

const Row<Value(const Arg&)> kUnary[] = {
    {"sigmoid", sigmoid, "1 / (1 + exp(-x))."},
    {"tanh", tanh, "The hyperbolic tangent."},
    {"relu", relu, "max(x, 0). NaN stays NaN."},
    {"softplus", softplus, "log(1 + exp(x)), finite for every finite x."},
    {"silu", silu, "x * sigmoid(x)."},
    {"square", square, "x * x."},
    {"sqrt", sqrt, "The square root."},
    {"abs", abs, "The magnitude."},
    {"sign", sign, "-1, 0 or 1."},
    {"exp", exp, "e to the power of x."},
    {"log", log, "The natural logarithm."},
    {"log1p", log1p, "log(1 + x), accurate also for tiny x."},
    {"erf", erf, "Gauss's error function."},
    {"sin", sin, "The sine of radians."},
    {"cos", cos, "The cosine of radians."},
    {"zeros_like", zeros_like, "Zeros in the shape of `x`."},
    {"flatten", flatten, "Keeps the first axis and joins the others."},
    {"stop_gradient", stop_gradient, "Returns `x`, which `grad` then treats as a constant."},
    {"to_real", to_real, "Converts integers to reals."},
    {"to_integer", to_integer, "Converts reals to integers, rounded towards zero. NaN becomes 0."},
    {"softmax", softmax, "The softmax along the last axis."},
    {"log_softmax", log_softmax, "The logarithm of the softmax along the last axis."},
    {"l1", l1, "The sum of the magnitudes."},
    {"l2", l2, "Half the sum of the squares."},
    {"random_uniform_like", random_uniform_like, "Samples from [0, 1), in the shape of `x`."},
    {"random_normal_like", random_normal_like, "Samples of the standard normal distribution, in the shape of `x`."},
    {"global_max_pool", global_max_pool, "Pools whole images or sequences into [batch, channels], by their maximum."},
    {"global_mean_pool", global_mean_pool, "Pools whole images or sequences into [batch, channels], by their mean."},
};

const Row<Value(const Operand&, const Operand&)> kBinary[] = {
    {"minimum", minimum, "The lesser of each pair of elements. At a tie, `a` gets the gradient."},
    {"maximum", maximum, "The greater of each pair of elements. At a tie, `a` gets the gradient."},
    {"equal", equal, "1 where the elements are equal, and 0 elsewhere."},
    {"not_equal", not_equal, "1 where the elements differ, and 0 elsewhere."},
    {"pow", pow, "`a` to the power of `b`."},
    {"if_training", if_training, "`a` in a program for training, and `b` in any other."},
};

const Row<Value(const Arg&, const Dims&, bool)> kReductions[] = {
    {"sum", sum, "The sum over some axes, by default all."},
    {"mean", mean, "The mean over some axes, by default all."},
    {"max", max, "The maximum over some axes, by default all. Equal maxima share the gradient."},
    {"min", min, "The minimum over some axes, by default all. Equal minima share the gradient."},
    {"logsumexp", logsumexp, "log(sum(exp(x))) over some axes, by default all, without overflow."},
};

void bind_elementwise(nb::module_& module) {
  module.def("_integer_binary", integer_binary, "function"_a, "a"_a, "b"_a, "Exact arithmetic on two integer values.");
  for (const auto& row : kUnary) module.def(row.name, row.function, "x"_a, row.doc);
  for (const auto& row : kBinary) {
    const auto call = [function = row.function](Term a, Term b) {
      const std::vector<Operand> operands = to_operands({a, b});
      return function(operands[0], operands[1]);
    };
    module.def(row.name, call, "a"_a, "b"_a, row.doc);
  }
  module.def("leaky_relu", leaky_relu, "x"_a, "slope"_a = 0.01, "x where it is positive, and slope * x elsewhere.")
      .def("gelu", gelu, "x"_a, "form"_a = Gelu::exact,
           "x times the normal distribution function of x, or its approximation by tanh.")
      .def(
          "clip",
          [](const Arg& x, Term low, Term high) {
            const nb::object value = nb::cast(Value(x));
            const std::vector<Operand> operands = to_operands({{value}, low, high});
            return clip(x, operands[1], operands[2]);
          },
          "x"_a, "low"_a, "high"_a, "Limits `x` to the range from `low` to `high`.")
      .def(
          "where",
          [](Term condition, Term a, Term b) {
            const std::vector<Operand> operands = to_operands({condition, a, b});
            return where(operands[0], operands[1], operands[2]);
          },
          "condition"_a, "a"_a, "b"_a, "`a` where `condition` is not zero, and `b` elsewhere.")
      .def("dropout", dropout, "x"_a, "probability"_a,
           "In training, zeroes each element with this probability and scales the others.")
      .def("random_shift", random_shift, "images"_a, "max_shift"_a,
           "In training, moves each image by up to so many pixels each way.");
}

void bind_reductions(nb::module_& module) {
  for (const auto& row : kReductions) {
    const auto call = [function = row.function](const Arg& x, const Axes& axes, bool keep_axes) {
      return function(x, to_dims(axes), keep_axes);
    };
    module.def(row.name, call, "x"_a, "axes"_a = nb::none(), "keep_axes"_a = false, row.doc);
  }
  module.def("cumsum", cumsum, "x"_a, "axis"_a, "reverse"_a = false, "The running sums along an axis.")
      .def("argmax", argmax, "x"_a, "axis"_a = -1, "The position of the first maximum along an axis, as an integer.")
      .def("cyclic_sum", cyclic_sum, "x"_a, "axis"_a, "first"_a, "count"_a,
           "y[i] = x[i + first] + ... + x[i + first + count - 1], along an axis whose ends are joined.");
}

void bind_layout(nb::module_& module) {
  module.def("reshape", reshape, "x"_a, "shape"_a, "The same elements in another shape, of which one size may be -1.")
      .def("broadcast_to", broadcast_to, "x"_a, "shape"_a, "`x` repeated to fill `shape`, by NumPy's rules.")
      .def("sum_to", sum_to, "x"_a, "shape"_a, "`x` summed over the axes along which `shape` would be broadcast.")
      .def("transpose", transpose, "x"_a, "order"_a = nb::tuple(),
           "Axis i of the result is axis `order[i]`. By default they are reversed.")
      .def(
          "slice",
          [](const Arg& x, int64_t axis, int64_t begin, std::optional<int64_t> end) {
            return slice(x, axis, begin, end.value_or(kToEnd));
          },
          "x"_a, "axis"_a, "begin"_a, "end"_a = nb::none(), "The positions from `begin` up to `end` along an axis.")
      .def(
          "concat", [](const Values& parts, int64_t axis) { return concat(parts, axis, caller()); }, "parts"_a,
          "axis"_a, "Joins values along an axis.")
      .def(
          "stack", [](const Values& parts, int64_t axis) { return stack(parts, axis, caller()); }, "parts"_a, "axis"_a,
          "Joins values along a new axis.")
      .def(
          "split",
          [](const Arg& x, const std::variant<int64_t, Dims>& sizes, int64_t axis) {
            return std::visit([&](const auto& given) { return split(x, given, axis); }, sizes);
          },
          "x"_a, "sizes"_a, "axis"_a, "Cuts an axis into parts of one size, or of the listed sizes.")
      .def("pad", pad, "x"_a, "before"_a, "after"_a, "fill"_a = 0.0,
           "Adds `before[axis]` and `after[axis]` elements to each axis.")
      .def("gather", gather, "x"_a, "indices"_a, "axis"_a = 0,
           "Replaces an axis by the axes of the integer `indices`, as numpy.take does.")
      .def("one_hot", one_hot, "labels"_a, "classes"_a, "Adds a last axis that is 1 at the label and 0 elsewhere.");
}

void bind_products(nb::module_& module) {
  module
      .def(
          "matmul",
          [](const Arg& a, const Value& b, bool transpose_a, bool transpose_b) {
            return matmul(a, b, {transpose_a, transpose_b});
          },
          "a"_a, "b"_a, nb::kw_only(), "transpose_a"_a = false, "transpose_b"_a = false,
          "The product of two matrices, or of stacks of them.")
      .def(
          "attention",
          [](const Arg& q, const Value& k, const Value& v, int64_t heads, bool causal, const MaybeValue& mask,
             std::optional<double> scale, double dropout, const MaybeValue& bias) {
            return attention(q, k, v, {heads, causal, or_empty(mask), scale, dropout, or_empty(bias)});
          },
          "q"_a, "k"_a, "v"_a, nb::kw_only(), "heads"_a = 1, "causal"_a = false, "mask"_a = nb::none(),
          "scale"_a = nb::none(), "dropout"_a = 0.0, "bias"_a = nb::none(),
          "Scaled dot-product attention on [batch, positions, width]. A query sees the keys for which `mask` is not "
          "zero,\n"
          "and `bias` is added to the scores. Both broadcast to [batch, heads, queries, keys].")
      .def(
          "conv2d",
          [](const Arg& images, const Value& filters, Extent stride, Extent padding, Extent dilation, int64_t groups,
             const Tensor& connections) {
            return conv2d(images, filters, {stride, padding, dilation, groups, connections});
          },
          "images"_a, "filters"_a, nb::kw_only(), "stride"_a = 1, "padding"_a = 0, "dilation"_a = 1, "groups"_a = 1,
          "connections"_a = nb::none(),
          "Slides `filters` [height, width, inputs / groups, outputs] over `images` [batch, height, width, inputs].")
      .def(
          "conv2d_transpose",
          [](const Arg& maps, const Value& filters, Extent size, Extent stride, Extent padding, Extent dilation,
             int64_t groups, const Tensor& connections) {
            return conv2d_transpose(maps, filters, size, {stride, padding, dilation, groups, connections});
          },
          "maps"_a, "filters"_a, "size"_a, nb::kw_only(), "stride"_a = 1, "padding"_a = 0, "dilation"_a = 1,
          "groups"_a = 1, "connections"_a = nb::none(),
          "Sends `maps` back through the filters of `conv2d`, into images of the given size.")
      .def(
          "conv1d",
          [](const Arg& sequences, const Value& filters, int64_t stride, int64_t padding, int64_t dilation,
             int64_t groups) {
            return conv1d(sequences, filters, {stride, padding, dilation, groups});
          },
          "sequences"_a, "filters"_a, nb::kw_only(), "stride"_a = 1, "padding"_a = 0, "dilation"_a = 1, "groups"_a = 1,
          "Slides `filters` [width, inputs / groups, outputs] along `sequences` [batch, time, inputs].")
      .def("max_pool", max_pool, "images"_a, "window"_a, "stride"_a = 0, "padding"_a = 0,
           "The maximum of each window. A stride of 0 is the window's size.")
      .def("mean_pool", mean_pool, "images"_a, "window"_a, "stride"_a = 0, "padding"_a = 0,
           "The mean of each window. A stride of 0 is the window's size.")
      .def("upsample", upsample, "images"_a, "factor"_a, "interpolation"_a = Interpolation::nearest,
           "Enlarges images by whole factors.");
}

void bind_norms(nb::module_& module) {
  module
      .def(
          "standardize",
          [](const Arg& x, const Axes& axes, double epsilon) { return standardize(x, to_dims(axes), epsilon); }, "x"_a,
          "axes"_a.none() = -1, "epsilon"_a = kNormEpsilon,
          "Gives `x` a mean of 0 and a variance of 1 over some axes, or with None over all.")
      .def(
          "batch_norm",
          [](const Arg& x, const Value& scale, const Value& shift, const Value& mean, const Value& variance,
             double momentum, double epsilon) {
            return batch_norm(x, scale, shift, mean, variance, {momentum, epsilon});
          },
          "x"_a, "scale"_a, "shift"_a, "running_mean"_a, "running_variance"_a, nb::kw_only(),
          "momentum"_a = BatchNormOptions{}.momentum, "epsilon"_a = kNormEpsilon,
          "Standardizes each channel of the last axis: by the batch in training, and otherwise by the two states.")
      .def("layer_norm", layer_norm, "x"_a, "scale"_a, "shift"_a, "epsilon"_a = kNormEpsilon,
           "Standardizes over as many of the last axes as `scale` has.")
      .def("group_norm", group_norm, "x"_a, "scale"_a, "shift"_a, "groups"_a, "epsilon"_a = kNormEpsilon,
           "Standardizes each row's groups of neighbouring channels over all their positions.")
      .def("rms_norm", rms_norm, "x"_a, "scale"_a, "epsilon"_a = kRmsNormEpsilon,
           "Divides by the root mean square over as many of the last axes as `scale` has.");
}

void bind_losses(nb::module_& module) {
  module
      .def(
          "cross_entropy",
          [](const Arg& logits, const Value& targets, const std::vector<double>& class_weights, double label_smoothing,
             std::optional<int64_t> ignored_label) {
            return cross_entropy(logits, targets, {class_weights, label_smoothing, ignored_label});
          },
          "logits"_a, "targets"_a, nb::kw_only(), "class_weights"_a = nb::tuple(), "label_smoothing"_a = 0.0,
          "ignored_label"_a = nb::none(),
          "The mean cross-entropy over the last axis, for integer labels or for probabilities, as in PyTorch.")
      .def("huber_loss", huber_loss, "y"_a, "target"_a, "delta"_a = 1.0,
           "The mean of a loss that is quadratic up to `delta` and linear beyond.")
      .def("softmax_cross_entropy", softmax_cross_entropy, "logits"_a, "targets"_a,
           "The cross-entropy, summed within a row and averaged over the rows.")
      .def("binary_cross_entropy", binary_cross_entropy, "logits"_a, "targets"_a,
           "The cross-entropy of sigmoid(logits), summed within a row and averaged over the rows.")
      .def("squared_error", squared_error, "y"_a, "target"_a,
           "Half the squared difference, summed within a row and averaged over the rows.")
      .def("label_surprise", label_surprise, "logits"_a, "labels"_a, "-log_softmax(logits) at each label.")
      .def("kl_sparsity", kl_sparsity, "activations"_a, "target"_a,
           "The sum of the KL divergences between `target` and each unit's mean activation.")
      .def("smooth_l1", smooth_l1, "x"_a, "epsilon"_a, "The sum of sqrt(x * x + epsilon).");
}

void bind_scan(nb::module_& module) {
  using Both = std::pair<Values, Values>;
  module.def(
      "scan",
      [](const nb::callable& cell, const Values& initial, const Values& sequences, bool reverse, int64_t length) {
        const auto build = [&](const Values& states, const Values& inputs) {
          Both made;
          if (!nb::try_cast(cell(states, inputs), made))
            throw nb::type_error("a cell must return two lists of values: the next states, and its outputs");
          return CellResult{made.first, made.second};
        };
        const CellResult result = scan(build, initial, sequences, {reverse, length}, caller());
        return Both(result.states, result.outputs);
      },
      nb::sig("def scan(cell: collections.abc.Callable[[list[Value], list[Value]], tuple[list[Value], list[Value]]], "
              "initial: collections.abc.Sequence[Value], sequences: collections.abc.Sequence[Value], *, "
              "reverse: bool = False, length: int = 0) -> tuple[list[Value], list[Value]]"),
      "cell"_a, "initial"_a, "sequences"_a, nb::kw_only(), "reverse"_a = false, "length"_a = 0,
      "Runs a cell along the second axis of `sequences`, from the states `initial`, and returns the last states and\n"
      "each output as [batch, time, ...]. `cell(states, inputs)` is called once, and returns `(states, outputs)`.");
}

}  // namespace

void bind_ops(nb::module_& module) {
  for (const auto bind :
       {bind_elementwise, bind_reductions, bind_layout, bind_products, bind_norms, bind_losses, bind_scan})
    bind(module);
}

}  // namespace plait::python
