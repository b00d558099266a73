#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "plait/frontends/onnx/common/element_type.h"
#include "plait/frontends/onnx/import/constant_folder.h"
#include "plait/frontends/onnx/import/lazy_layout.h"
#include "plait/ops/ops.h"

namespace plait::onnx_files {

/// A node's outputs. A null Value stands for a tensor without elements, which a graph cannot hold.
struct Results {
  Results() = default;
  Results(Value only) : values{std::move(only)} {}
  Results(Value only, ElementType type) : values{std::move(only)}, types{type} {}
  explicit Results(Values all, std::vector<ElementType> their_types = {})
      : values(std::move(all)), types(std::move(their_types)) {}

  Values values;
  /// The outputs' element types. If the list is empty, all have the type of the node's first input.
  std::vector<ElementType> types;
};

/// A node of an ONNX graph whose inputs have been imported. The inputs have ONNX's order of axes.
struct ImportNode {
  Values inputs;  ///< An input is null if the node leaves it out, or if it has no elements.
  std::vector<ElementType> input_types;
  const Attributes& attributes;
  ElementType value_type;  ///< The type of the tensor attribute, if there is one.
  int64_t output_count;
  int64_t opset;
  /// The batch size that the file fixes, if this import is making it dynamic, and otherwise 0.
  int64_t fixed_batch;
  Graph& graph;
  ConstantFolder& folder;
  std::string name;
  bool in_loop;
  /// Imports the node's body, with these values as its inputs. It returns no values if the body has a problem.
  std::function<Results(const Results& arguments)> import_body;

  bool has(size_t index) const { return index < inputs.size() && inputs[index]; }
  /// Throws if the input is null.
  Value input(size_t index) const;
  /// Throws if the input is null or holds integers.
  Value real(size_t index) const;
  ElementType type(size_t index = 0) const;
  /// The largest finite number of the first input's type, which must be real.
  double largest_real() const;
  /// An input of one element, which must be known at import.
  double known_number(size_t index) const;
  /// An input that lists sizes, which must be known at import.
  Shape sizes(size_t index) const {
    return index < inputs.size() && !inputs[index] ? Shape() : folder.sizes(input(index));
  }

  /// A name that starts with the node's own, and that no value has yet.
  std::string new_name(std::string_view suffix) const;

  template <class T>
  T get(std::string_view name, T otherwise) const {
    return attributes.contains(name) ? attributes.get<T>(name) : std::move(otherwise);
  }
  int64_t integer(std::string_view name, int64_t otherwise) const { return get(name, otherwise); }
  double number(std::string_view name, double otherwise) const { return get(name, otherwise); }
  std::string word(std::string_view name, const char* otherwise) const { return get<std::string>(name, otherwise); }
  /// A list that is an attribute in older opsets and an input in newer ones.
  Dims list(std::string_view name, size_t index, Dims otherwise = {}) const;

  // These three return a null Value if the result has no elements.

  Value constant(const Tensor& values) const { return values.size() == 0 ? Value() : graph.constant(values); }
  /// A constant vector of `element(0)` up to `element(count - 1)`.
  template <Element T>
  Value table(int64_t count, const std::function<T(int64_t)>& element) const {
    folder.spend(element_count({count}));
    const Tensor elements({count}, dtype_of<T>);
    for (int64_t i = 0; i < count; ++i) elements.data<T>()[i] = element(i);
    return constant(elements);
  }
  /// The reals 0 up to `count - 1`.
  Value positions(int64_t count) const {
    return table<double>(count, [](int64_t i) { return static_cast<double>(i); });
  }
  /// The elements of `x` at the positions `source(0)` up to `source(count - 1)` along an axis.
  Value pick(const Value& x, int64_t axis, int64_t count, const std::function<int64_t(int64_t)>& source) const;
};

/// How one ONNX operator is imported.
struct ImportRule {
  /// The attributes that the rule reads. "mode=a|b" means that only the values a and b are supported.
  std::vector<std::string> attributes;
  std::function<Results(const ImportNode&)> convert;
  /// Inputs from this one on are statistics or settings. An initializer that is used as nothing else is not trained.
  int first_setting = kMaxNodes;
};

using ImportRules = std::map<std::string, ImportRule, std::less<>>;

ImportRules dense_rules();
ImportRules elementwise_rules();
ImportRules indexing_rules();
ImportRules loop_rules();
ImportRules product_rules();
ImportRules random_rules();
ImportRules recurrent_rules();
ImportRules resize_rules();
ImportRules shape_rules();
ImportRules window_rules();

/// Adds that many elements of `fill` before and after each axis of `x`. A negative width cuts elements off.
Value pad_or_crop(const Value& x, const Dims& before, const Dims& after, double fill = 0);
/// Works like `broadcast_to`, but also for integers.
Value expanded(const Value& x, const Shape& shape);
/// Sums reals or integers over these axes, and keeps them with size 1.
Value sum_stored(const Value& x, const Dims& axes);
/// Gives a vector `trailing` more axes of size 1, so that it is broadcast along an inner axis.
Value column(const Value& vector, int64_t trailing);
/// The positions of `axes` in `shape`, counted from the first. Throws if one is listed twice.
Dims distinct_axes(const Shape& shape, Dims axes);
/// The product of the sizes of the axes from `begin` to `end`.
Dim joined_size(const Shape& shape, int64_t begin, int64_t end);
/// Returns a stride, a width or the like, or throws if it is below `min` or so large that sizes could overflow.
int64_t checked_extent(int64_t extent, int64_t min, std::string_view what);

}  // namespace plait::onnx_files
