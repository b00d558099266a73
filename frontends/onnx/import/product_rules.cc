// Matrix products, Einsum and attention.

#include <algorithm>
#include <cctype>

#include "plait/frontends/onnx/import/arithmetic.h"
#include "plait/frontends/onnx/import/node.h"

namespace plait::onnx_files {
namespace {

/// Multiplies stacks of matrices.
Value matrix_product(const Value& a, const Value& b) {
  if (a.shape().back() != b.shape()[b.rank() - 2]) fail("it cannot multiply ", a.shape(), " by ", b.shape());
  if (!is_integer(a)) return b.rank() == 2 ? dense_product(a, b) : matmul(a, b);
  // plait's matmul takes no integers.
  const Value terms = combine(Operation::multiply, with_unit_axis(a, a.rank()), with_unit_axis(b, b.rank() - 2));
  const Dims inner_axis{terms.rank() - 2};
  return without_axes(sum_stored(terms, inner_axis), inner_axis);
}

Results import_gemm(const ImportNode& node) {
  const auto matrix = [&](size_t index, const char* flag) {
    return permuted(node.real(index), node.attributes.flag(flag) ? Dims{1, 0} : Dims{0, 1});
  };
  const auto scaled = [&](const Value& x, const char* name) {
    return node.number(name, 1) == 1 ? x : node.number(name, 1) * x;
  };
  const Value a = matrix(0, "transA");
  // As in BLAS, the third input is not read if beta is 0, so it may hold NaN.
  const Value bias = node.has(2) && node.number("beta", 1) != 0 ? scaled(node.real(2), "beta") : Value();
  const Value rows = !bias || bias.rank() < 2 ? as_sequences(a) : a;
  const Value product = scaled(dense_product(rows, matrix(1, "transB")), "alpha");
  if (rows == a) return bias ? product + bias : product;
  return reshaped(bias ? combine(Operation::add, product, bias) : product, {a.shape()[0], -1});
}

Results import_matmul(const ImportNode& node) {
  const Value a = node.input(0);
  const Value b = node.input(1);
  if (a.rank() == 0 || b.rank() == 0) fail("it cannot multiply scalars");
  const Value product =
      matrix_product(a.rank() == 1 ? with_unit_axis(a, 0) : a, b.rank() == 1 ? with_unit_axis(b, 1) : b);
  Dims added;
  if (a.rank() == 1) added.push_back(product.rank() - 2);
  if (b.rank() == 1) added.push_back(product.rank() - 1);
  return wrapped(without_axes(product, added), node.type());
}

/// An operand of Einsum, with a label for each axis. The axes of an ellipsis have the control characters, counted from
/// 1 for its last axis.
struct Labelled {
  Value value;
  std::string labels;

  Dim size(char label) const { return value.shape()[labels.find(label)]; }
  /// The value with its axes in the order of `order`.
  Value arranged(const std::string& order) const {
    Dims axes;
    for (const char label : order) axes.push_back(static_cast<int64_t>(labels.find(label)));
    return permuted(value, axes);
  }
};

bool has_label(const std::string& labels, char label) { return labels.find(label) != std::string::npos; }

/// The labels that `others` has too, or else those that it lacks.
std::string filtered(std::string labels, const std::string& others, bool shared) {
  std::erase_if(labels, [&](char label) { return has_label(others, label) != shared; });
  return labels;
}

/// Gives a term's ellipsis, if it has one, that many labels.
std::string labels_of(std::string term, int64_t ellipsis_rank) {
  std::string ellipsis;
  for (int64_t label = ellipsis_rank; label > 0; --label) ellipsis += static_cast<char>(label);
  const size_t dots = term.find("...");
  if (dots != std::string::npos) term.erase(dots, 3);
  const auto is_letter = [](unsigned char label) { return std::isalpha(label) != 0; };
  if (!std::ranges::all_of(term, is_letter)) fail("a term of its equation may hold only letters and one ellipsis");
  return dots == std::string::npos ? term : term.insert(dots, ellipsis);
}

/// Takes the diagonal wherever two axes have one label.
Labelled without_repeats(const ImportNode& node, Labelled x) {
  for (size_t first = 0; first < x.labels.size();) {
    const size_t second = x.labels.find(x.labels[first], first + 1);
    if (second == std::string::npos) {
      ++first;
      continue;
    }
    const auto axis = static_cast<int>(first);
    const Value pair = moved_axis(x.value, static_cast<int>(second), axis + 1);
    Shape shape = pair.shape();
    const int64_t size = shape.fixed(axis);
    if (shape[axis + 1] != shape[axis])
      fail("the axes '", x.labels[first], "' of ", x.value.shape(), " differ in size");
    shape[axis] = shape[axis] * shape[axis];
    shape.erase(shape.begin() + axis + 1);
    x.value = node.pick(reshaped(pair, shape), axis, size, [=](int64_t i) { return i * (size + 1); });
    x.labels.erase(second, 1);
  }
  return x;
}

/// Sums over the axes whose labels are not in `kept`.
Labelled summed_to(const Labelled& x, const std::string& kept) {
  Dims axes;
  for (const char label : filtered(x.labels, kept, false)) axes.push_back(static_cast<int64_t>(x.labels.find(label)));
  return {axes.empty() ? x.value : without_axes(sum_stored(x.value, axes), axes), filtered(x.labels, kept, true)};
}

/// Removes the axes of size 1 that are broadcast against `other`.
Labelled without_broadcast_axes(const Labelled& x, const Labelled& other) {
  Dims axes;
  std::string dropped;
  for (const char label : filtered(x.labels, other.labels, true)) {
    if (x.size(label) == other.size(label) || other.size(label) == Dim(1)) continue;
    if (x.size(label) != Dim(1))
      fail(x.value.shape(), " and ", other.value.shape(), " differ in an axis that they share");
    axes.push_back(static_cast<int64_t>(x.labels.find(label)));
    dropped += label;
  }
  return {without_axes(x.value, axes), filtered(x.labels, dropped, false)};
}

/// Multiplies two operands by one product of stacks of matrices, which sums over the labels that are not in `kept`.
Labelled contracted(Labelled a, Labelled b, const std::string& kept) {
  if (b.value.shape().batched() && !a.value.shape().batched()) std::swap(a, b);
  a = without_broadcast_axes(a, b);
  b = without_broadcast_axes(b, a);
  a = summed_to(a, kept + b.labels);
  b = summed_to(b, kept + a.labels);
  const std::string shared = filtered(a.labels, b.labels, true);
  const std::string stack = filtered(shared, kept, true);
  const std::string inner = filtered(shared, kept, false);
  const std::string left = filtered(a.labels, shared, false);
  const std::string right = filtered(b.labels, shared, false);
  const auto matrices = [&](const Labelled& x, const std::string& rows, const std::string& columns) {
    const Value arranged = x.arranged(stack + rows + columns);
    const int64_t split = std::ssize(stack) + std::ssize(rows);
    Shape shape(arranged.shape().begin(), arranged.shape().begin() + std::ssize(stack));
    shape.push_back(joined_size(arranged.shape(), std::ssize(stack), split));
    shape.push_back(joined_size(arranged.shape(), split, arranged.rank()));
    return reshaped(arranged, shape);
  };
  Shape shape;
  for (const char label : stack + left) shape.push_back(a.size(label));
  for (const char label : right) shape.push_back(b.size(label));
  const Value first = matrices(a, left, inner);
  return {reshaped(matrix_product(first, matrices(b, inner, right)), shape), stack + left + right};
}

/// Without an arrow, the result has the ellipsis, and then the letters that occur once, in alphabetical order.
std::string implied_result(const std::string& terms) {
  std::string letters;
  for (char letter = 'A'; letter <= 'z'; ++letter) {
    if (std::ranges::count(terms, letter) == 1) letters += letter;
  }
  return "..." + letters;
}

Results import_einsum(const ImportNode& node) {
  std::string equation = node.attributes.get<std::string>("equation");
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  const std::string terms = equation.substr(0, arrow);
  if (std::ranges::count(terms, ',') + 1 != std::ssize(node.inputs)) fail("its equation needs one term for each input");
  std::vector<Labelled> operands;
  int64_t ellipsis_rank = 0;
  for (size_t start = 0; operands.size() < node.inputs.size(); start = terms.find(',', start) + 1) {
    const std::string term = terms.substr(start, terms.find(',', start) - start);
    const Value x = node.input(operands.size());
    const int64_t unnamed = x.rank() - std::ssize(labels_of(term, 0));
    const std::string labels = labels_of(term, unnamed);
    if (std::ssize(labels) != x.rank()) fail("the term '", term, "' does not fit ", x.shape());
    ellipsis_rank = std::max(ellipsis_rank, unnamed);
    operands.push_back(without_repeats(node, {x, labels}));
  }
  const std::string wanted =
      labels_of(arrow == std::string::npos ? implied_result(terms) : equation.substr(arrow + 2), ellipsis_rank);

  // A label is kept while the result or a later operand has it.
  std::vector<std::string> kept(operands.size(), wanted);
  for (size_t i = operands.size() - 1; i > 0; --i) kept[i - 1] = kept[i] + filtered(operands[i].labels, kept[i], false);
  Labelled result = operands[0];
  for (size_t i = 1; i < operands.size(); ++i) result = contracted(result, operands[i], kept[i]);
  result = summed_to(result, wanted);
  if (!std::ranges::is_permutation(result.labels, wanted))
    fail("each letter of its result must occur once, and in a term");
  return wrapped(result.arranged(wanted), node.type());
}

/// An input of Attention as [batch, heads, time, width of a head].
Value by_heads(const ImportNode& node, size_t index, const char* count) {
  const Value x = node.real(index);
  if (x.rank() == 4) return x;
  if (x.rank() != 3) fail("its input ", index + 1, " needs 3 or 4 axes, not ", x.shape());
  const int64_t heads = checked_extent(node.attributes.get<int64_t>(count), 1, count);
  return moved_axis(reshaped(x, {x.shape()[0], x.shape()[1], heads, -1}), 2, 1);
}

Results import_attention(const ImportNode& node) {
  if (node.has(6)) fail("nonpad_kv_seqlen is not supported");
  if (node.has(4) && node.attributes.flag("is_causal")) fail("is_causal together with past keys is not supported");
  const Value queries = by_heads(node, 0, "q_num_heads");
  Value keys = by_heads(node, 1, "kv_num_heads");
  Value values = by_heads(node, 2, "kv_num_heads");
  if (node.has(4)) {
    keys = joined({node.real(4), keys}, 2);
    values = joined({node.real(5), values}, 2);
  }
  const int64_t heads = queries.shape().fixed(1);
  // Each head of the keys and values may serve a group of neighbouring heads of the queries.
  const auto side_by_side = [&](const Value& x) {
    const int64_t own = x.shape().fixed(1);
    if (heads % own != 0) fail(own, " heads of keys or values cannot serve ", heads, " heads of queries");
    const Value all = own == heads ? x : node.pick(x, 1, heads, [&](int64_t head) { return head / (heads / own); });
    return reshaped(moved_axis(all, 1, 2), {x.shape()[0], x.shape()[2], -1});
  };
  AttentionOptions options{.heads = heads, .causal = node.attributes.flag("is_causal")};
  if (node.attributes.contains("scale")) options.scale = node.number("scale", 1);
  if (node.has(3)) (node.type(3) == ElementType::boolean ? options.mask : options.bias) = node.real(3);
  const Values operands{side_by_side(queries), side_by_side(keys), side_by_side(values)};
  Value y = attention(operands[0], operands[1], operands[2], options);
  if (node.input(0).rank() == 4) y = moved_axis(reshaped(y, {y.shape()[0], y.shape()[1], heads, -1}), 2, 1);
  return Results({y, keys, values}, {node.type(), node.type(), node.type(2)});
}

}  // namespace

ImportRules product_rules() {
  return {
      {"Attention",
       {{"is_causal", "kv_num_heads", "q_num_heads", "qk_matmul_output_mode", "scale", "softcap=0",
         "softmax_precision"},
        import_attention,
        3}},
      {"Einsum", {{"equation"}, import_einsum}},
      {"Gemm", {{"alpha", "beta", "transA", "transB"}, import_gemm}},
      {"MatMul", {{}, import_matmul}},
  };
}

}  // namespace plait::onnx_files
