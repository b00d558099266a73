#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "plait/frontends/onnx/import/constant_folder.h"
#include "plait/frontends/onnx/import/lazy_layout.h"
#include "plait/ops/ops.h"

namespace plait::onnx_files {

/// A node of an ONNX graph, whose inputs have been imported. They have ONNX's order of axes.
struct ImportNode {
  Values inputs;  ///< Null where one is left out or has no elements.
  const Attributes& attributes;
  int64_t output_count;
  int64_t opset;
  /// The batch size that the file fixes, if this import is making it dynamic; or else 0.
  int64_t fixed_batch;
  Graph& graph;
  Folder& folder;

  bool has(size_t index) const { return index < inputs.size() && inputs[index]; }
  /// Throws if it is null.
  Value input(size_t index) const;
  /// The input, converted if it holds integers.
  Value real(size_t index) const;
  /// A real `result`, converted if the input holds integers.
  Value typed_like(size_t index, const Value& result) const;
  /// An input of one element, which must be known at import.
  double known_number(size_t index) const;
  /// Likewise, an input that lists sizes.
  Shape sizes(size_t index) const {
    return index < inputs.size() && !inputs[index] ? Shape() : folder.sizes(input(index));
  }

  template <class T>
  T get(std::string_view name, T otherwise) const {
    return attributes.contains(name) ? attributes.get<T>(name) : std::move(otherwise);
  }
  int64_t integer(std::string_view name, int64_t otherwise) const { return get(name, otherwise); }
  double number(std::string_view name, double otherwise) const { return get(name, otherwise); }
  std::string word(std::string_view name, const char* otherwise) const { return get<std::string>(name, otherwise); }
  /// A list that is an attribute in older opsets and an input in newer ones.
  Dims list(std::string_view name, size_t index, Dims otherwise = {}) const;

  /// Null for no elements, like the next two.
  Value constant(const Tensor& values) const { return values.size() == 0 ? Value() : graph.constant(values); }
  /// A constant of `count` elements, `element(0)` and so on.
  Value table(int64_t count, DType dtype, const std::function<double(int64_t)>& element) const;
  /// Along an axis of `x`, `count` elements from the positions `source(0)` and so on.
  Value pick(const Value& x, int64_t axis, int64_t count, const std::function<int64_t(int64_t)>& source) const;
};

/// A node's outputs. A null one has no elements, which a value of plait's cannot.
struct Results : Values {
  using Values::vector;
  Results(Value only) : Values{std::move(only)} {}
};

/// How one ONNX operator is imported.
struct ImportRule {
  /// The attributes that it takes, with "=a|b" after one of which only some values are supported.
  std::vector<std::string> attributes;
  std::function<Results(const ImportNode&)> convert;
  /// Inputs from this one on are statistics or settings. An initializer that is used as nothing else is not trained.
  int first_setting = kMaxNodes;
};

using ImportRules = std::map<std::string, ImportRule, std::less<>>;

ImportRules elementwise_rules();
ImportRules shape_rules();
ImportRules indexing_rules();
ImportRules dense_rules();
ImportRules window_rules();

Value as_real(const Value& x);
/// `x` with that many elements of `fill` before and after each axis; a negative width cuts elements off.
Value pad_or_crop(const Value& x, const Dims& before, const Dims& after, double fill = 0);
/// A vector with `trailing` axes of size 1 after it, so that it is broadcast along an inner axis.
Value column(const Value& vector, int64_t trailing);
/// The product of the sizes of the axes from `begin` to `end`.
Dim joined_size(const Shape& shape, int64_t begin, int64_t end);
/// Throws unless a stride, a width or the like lies between `least` and a bound that rules out overflow.
int64_t checked_extent(int64_t extent, int64_t least, std::string_view what);

}  // namespace plait::onnx_files
