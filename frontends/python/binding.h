#pragma once

// What all parts of the Python module share: the conversions of arguments and results, and the rules of a call.

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <chrono>

#include "plait/graph/io/archive.h"
#include "plait/graph/model.h"
#include "plait/ops/common/window.h"

namespace plait::python {

namespace nb = nanobind;
using namespace nb::literals;

// Each adds its part to the module. A class must be added before any default argument of its type.
void bind_graph(nb::module_& module);
void bind_ops(nb::module_& module);
void bind_layers(nb::module_& module);
void bind_model(nb::module_& module);
void bind_methods(nb::module_& module);
void bind_minimize(nb::module_& module);
void bind_steppers(nb::module_& module);
void bind_data(nb::module_& module);
void bind_models(nb::module_& module);
void bind_recipes(nb::module_& module);
void bind_sparse_product(nb::module_& module);

/// An attribute of one of the package's Python modules.
nb::object from_package(const char* module, const char* name);

/// The innermost line of Python outside the package.
Site caller();

/// Lets other Python threads run while it lives.
class WithoutGil {
 public:
  WithoutGil() : thread_(PyEval_SaveThread()) {}
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil();

 private:
  PyThreadState* thread_;
};

inline constexpr nb::call_guard<WithoutGil> kWithoutGil;

template <class Work>
auto without_gil(const Work& work) {
  const WithoutGil released;
  return work();
}

/// Claims an object that only one call at a time may use, or throws. The GIL must be held when it starts and ends.
class Claim {
 public:
  explicit Claim(const void* object);
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;
  ~Claim();

 private:
  const void* object_;
};

/// Looks after a long run that does not hold the GIL: now and then it handles Ctrl-C, and draws the progress bar.
class Watch {
 public:
  /// By default there is a bar in a terminal and in a notebook. The GIL must be held here and in the destructor.
  explicit Watch(std::optional<bool> shows_bar) : shows_bar_(shows_bar) {}
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch();

  /// Throws what a signal's handler raises.
  void after_step(std::string_view phase, int64_t step, int64_t steps, double loss);

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds kInterval{100};

  void draw();

  std::optional<bool> shows_bar_;
  Clock::time_point next_look_ = Clock::now() + kInterval;
  nb::object bar_;
  std::string phase_;
  int64_t step_ = 0;
  int64_t steps_ = 0;
  double loss_ = 0;
};

/// Views anything that NumPy takes for an array of numbers and keeps it alive, or copies it if its layout or type is
/// one that tensors lack. The elements may be read-only.
Tensor to_tensor(nb::handle array);
/// An array that shares the elements and keeps them alive, or None for a tensor that is not defined.
nb::object to_array(const Tensor& tensor);
/// A list of row numbers, as int64 [n].
Tensor to_rows(const Tensor& numbers);

Feeds to_feeds(nb::handle mapping);
Archive to_archive(nb::handle archive);
nb::object from_archive(const Archive& archive);

/// Files may hold text that is not UTF-8. Its bytes make the round trip as surrogates, as in Python's file names.
nb::str to_str(std::string_view bytes);
std::string from_str(nb::handle text);

/// The fields of an Execution from keywords. Those that are not given stay as in `execution`.
Execution to_execution(const nb::kwargs& keywords, Execution execution = {});
/// Takes whatever names float32 or float64 to NumPy.
DType to_precision(nb::handle dtype);

/// The first values of a parameter. It is a class in Python, where a std::function would be only a callable.
struct BoundInitializer {
  Initializer fill;
};
Initializer to_initializer(nb::handle given);

/// A Python object that `Convert` turns into a `T` when the call is made, so that it can raise an error of its own.
template <class T, T (*Convert)(nb::handle)>
struct DeferredCaster {
  using Value = T;
  template <class Wanted>
  using Cast = nb::detail::movable_cast_t<Wanted>;

  bool from_python(nb::handle object, uint8_t /*flags*/, nb::detail::cleanup_list* /*cleanup*/) noexcept {
    source = object;
    return true;
  }
  explicit operator T&() { return value = source.is_none() ? T() : Convert(source); }
  explicit operator T&&() { return std::move(operator T&()); }

  nb::handle source;
  T value;
};

/// The precision of a model.
struct Precision {
  DType dtype = DType::float32;
};
inline Precision to_model_precision(nb::handle dtype) { return {to_precision(dtype)}; }

/// An operand of arithmetic: a Value, a number, or an array that becomes a constant.
struct Term {
  nb::handle object;
};
bool is_term(nb::handle object);
/// The terms as operands of one graph.
std::vector<Operand> to_operands(std::initializer_list<Term> terms);

using MaybeValue = std::optional<Value>;
inline Value or_empty(const MaybeValue& value) { return value.value_or(Value()); }
inline MaybeValue or_none(const Value& value) { return value ? MaybeValue(value) : std::nullopt; }

/// A value, or its name in a model's graph.
using Named = std::variant<Value, std::string>;
Value look_up(const Model& model, const Named& value);
std::vector<Value> look_up(const Model& model, const std::vector<Named>& values);

}  // namespace plait::python

/// Makes an enumeration of plait a string in Python. The words are in the enumerators' order.
#define PLAIT_WORDS(Enum, ...)                                                                      \
  struct PlaitWordsOf##Enum {                                                                       \
    static constexpr auto kName = nanobind::detail::const_name("typing.Literal[" #__VA_ARGS__ "]"); \
    static constexpr const char* kWords[] = {__VA_ARGS__};                                          \
  };                                                                                                \
  template <>                                                                                       \
  struct nanobind::detail::type_caster<plait::Enum> : PlaitWordCaster<plait::Enum, PlaitWordsOf##Enum> {}

/// Makes a result of plait the dataclass of its name in _results.py. The other arguments are the fields, from `it`.
#define PLAIT_RECORD(Type, ...)                                                                \
  template <>                                                                                  \
  struct nanobind::detail::type_caster<plait::Type> {                                          \
    static constexpr auto Name = const_name("plait._results." #Type);                          \
    static handle from_cpp(const plait::Type& it, rv_policy /*policy*/, cleanup_list* /*c*/) { \
      return plait::python::from_package("plait._results", #Type)(__VA_ARGS__).release();      \
    }                                                                                          \
  }

// NOLINTBEGIN(readability-identifier-naming): nanobind decides the names.
namespace nanobind::detail {

/// Passes an enumeration as a string. `Words::kName` is the Literal type that lists them in the enumerators' order.
template <class Enum, class Words>
struct PlaitWordCaster {
  NB_TYPE_CASTER(Enum, Words::kName)

  bool from_python(handle source, uint8_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    for (size_t i = 0; isinstance<str>(source) && i < std::size(Words::kWords); ++i) {
      value = static_cast<Enum>(i);
      if (PyUnicode_CompareWithASCIIString(source.ptr(), Words::kWords[i]) == 0) return true;
    }
    return false;
  }
  static handle from_cpp(Enum chosen, rv_policy /*policy*/, cleanup_list* /*cleanup*/) noexcept {
    return PyUnicode_FromString(Words::kWords[static_cast<size_t>(chosen)]);
  }
};

template <>
struct type_caster<plait::Tensor> : plait::python::DeferredCaster<plait::Tensor, plait::python::to_tensor> {
  static constexpr auto Name = io_name("numpy.typing.ArrayLike", "numpy.typing.NDArray[typing.Any]");
  static handle from_cpp(const plait::Tensor& tensor, rv_policy /*policy*/, cleanup_list* /*cleanup*/) {
    return plait::python::to_array(tensor).release();
  }
};

template <>
struct type_caster<plait::Feeds> : plait::python::DeferredCaster<plait::Feeds, plait::python::to_feeds> {
  static constexpr auto Name = io_name("collections.abc.Mapping[typing.Any, numpy.typing.ArrayLike]",
                                       "dict[str, numpy.typing.NDArray[typing.Any]]");
  static handle from_cpp(const plait::Feeds& feeds, rv_policy /*policy*/, cleanup_list* /*cleanup*/) {
    dict arrays;
    for (const plait::Feed& feed : feeds) arrays[feed.name.c_str()] = plait::python::to_array(feed.tensor);
    return arrays.release();
  }
};

template <>
struct type_caster<plait::Archive> : plait::python::DeferredCaster<plait::Archive, plait::python::to_archive> {
  static constexpr auto Name = const_name("plait._results.Archive");
  static handle from_cpp(const plait::Archive& archive, rv_policy /*policy*/, cleanup_list* /*cleanup*/) {
    return plait::python::from_archive(archive).release();
  }
};

template <>
struct type_caster<plait::Initializer>
    : plait::python::DeferredCaster<plait::Initializer, plait::python::to_initializer> {
  static constexpr auto Name = const_name<plait::python::BoundInitializer>() + const_name(" | numpy.typing.ArrayLike");
};

template <>
struct type_caster<plait::python::Precision>
    : plait::python::DeferredCaster<plait::python::Precision, plait::python::to_model_precision> {
  static constexpr auto Name = const_name("numpy.typing.DTypeLike");
};

template <>
struct type_caster<plait::python::Term> {
  NB_TYPE_CASTER(plait::python::Term, const_name<plait::Value>() + const_name(" | numpy.typing.ArrayLike"))

  bool from_python(handle source, uint8_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    value.object = source;
    return plait::python::is_term(source);
  }
};

/// A Value becomes an Arg with the caller's line, so that the builders can be bound as they are.
template <>
struct type_caster<plait::Arg> {
  static constexpr auto Name = const_name<plait::Value>();
  template <class>
  using Cast = plait::Arg;

  bool from_python(handle source, uint8_t flags, cleanup_list* cleanup) noexcept {
    return given.from_python(source, flags, cleanup);
  }
  explicit operator plait::Arg() { return {given.operator plait::Value&(), plait::python::caller()}; }

  make_caster<plait::Value> given;
};

template <>
struct type_caster<plait::Shape> {
  using Size = std::variant<int64_t, plait::Dim>;
  NB_TYPE_CASTER(plait::Shape, io_name("collections.abc.Sequence[", "tuple[") + const_name("int | ") +
                                   const_name<plait::Dim>() + io_name("]", ", ...]"))

  bool from_python(handle source, uint8_t flags, cleanup_list* cleanup) noexcept {
    make_caster<std::vector<Size>> sizes;
    if (!sizes.from_python(source, flags, cleanup)) return false;
    for (const Size& size : sizes.value) value.push_back(std::visit([](plait::Dim dim) { return dim; }, size));
    return true;
  }
  static handle from_cpp(const plait::Shape& shape, rv_policy /*policy*/, cleanup_list* /*cleanup*/) {
    list sizes;
    for (const plait::Dim dim : shape) sizes.append(dim.batched ? Size(dim) : Size(dim.factor));
    return nanobind::tuple(sizes).release();
  }
};

template <>
struct type_caster<plait::Extent> {
  static constexpr auto Name = const_name("int | tuple[int, int]");
  template <class>
  using Cast = plait::Extent;

  bool from_python(handle source, uint8_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    if (!try_cast(source, sizes.first)) return try_cast(source, sizes);
    sizes.second = sizes.first;
    return true;
  }
  explicit operator plait::Extent() const { return {sizes.first, sizes.second}; }

  std::pair<int64_t, int64_t> sizes;
};

}  // namespace nanobind::detail
// NOLINTEND(readability-identifier-naming)
