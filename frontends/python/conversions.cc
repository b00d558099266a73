#include <nanobind/ndarray.h>

#include <algorithm>

#include "plait/frontends/python/binding.h"
#include "plait/graph/runtime/profile.h"

namespace plait::python {
namespace {

/// The element type of a buffer whose elements a tensor can view.
std::optional<DType> viewable_type(const Py_buffer& buffer) {
  const std::string_view format = buffer.format != nullptr ? buffer.format : "B";
  if (PyBuffer_IsContiguous(&buffer, 'C') == 0 || buffer.itemsize == 0) return std::nullopt;
  if (reinterpret_cast<uintptr_t>(buffer.buf) % buffer.itemsize != 0) return std::nullopt;
  if (format == "f") return DType::float32;
  if (format == "d") return DType::float64;
  if (format == "B") return DType::uint8;
  if (format == "i" || format == "l" || format == "q") return buffer.itemsize == 4 ? DType::int32 : DType::int64;
  return std::nullopt;
}

/// Python cannot move or free the memory of an object for as long as its buffer is held.
struct HeldBuffer {
  HeldBuffer() = default;
  HeldBuffer(const HeldBuffer&) = delete;
  HeldBuffer& operator=(const HeldBuffer&) = delete;
  ~HeldBuffer() {
    const nb::gil_scoped_acquire held;
    PyBuffer_Release(&buffer);
  }

  Py_buffer buffer{};
};

/// The result is not defined if the object's memory cannot be viewed.
Tensor view_of(nb::handle object) {
  const auto held = std::make_shared<HeldBuffer>();
  const Py_buffer& buffer = held->buffer;
  if (PyObject_GetBuffer(object.ptr(), &held->buffer, PyBUF_RECORDS_RO) != 0) {
    PyErr_Clear();
    return {};
  }
  const std::optional<DType> dtype = viewable_type(buffer);
  if (!dtype) return {};
  return Tensor::view(buffer.buf, Dims(buffer.shape, buffer.shape + buffer.ndim), *dtype, held);
}

/// The reference is never given back, since the interpreter may be gone when static objects are destroyed.
nb::handle kept(nb::handle& cache, const char* module, const char* name) {
  if (!cache.is_valid()) cache = from_package(module, name).release();
  return cache;
}

nb::handle pixels_class() {
  static nb::handle cache;
  return kept(cache, "plait._arrays", "Pixels");
}

nb::handle array_class() {
  static nb::handle cache;
  return kept(cache, "numpy", "ndarray");
}

}  // namespace

Tensor to_tensor(nb::handle array) {
  if (array.type().is(array_class())) {
    if (Tensor tensor = view_of(array); tensor.defined()) return tensor;
  }
  const Tensor tensor = view_of(from_package("plait._arrays", "viewable")(array));
  return tensor.dtype() == DType::uint8 && nb::isinstance(array, pixels_class()) ? tensor.as_pixels() : tensor;
}

nb::object to_array(const Tensor& tensor) {
  if (!tensor.defined()) return nb::none();
  const nb::capsule owner(new Tensor(tensor), [](void* held) noexcept { delete static_cast<Tensor*>(held); });
  const std::vector<size_t> sizes(tensor.dims().begin(), tensor.dims().end());
  const nb::dlpack::dtype dtype = visit(tensor.dtype(), []<class T>(T) { return nb::dtype<T>(); });
  nb::object array =
      nb::cast(nb::ndarray<nb::numpy>(tensor.bytes(), sizes.size(), sizes.data(), owner, nullptr, dtype));
  return tensor.is_pixels() ? array.attr("view")(pixels_class()) : array;
}

Tensor to_rows(const Tensor& numbers) {
  // NumPy takes an array of booleans for a mask, and here it would arrive as uint8.
  if (numbers.rank() != 1 || (numbers.dtype() != DType::int32 && numbers.dtype() != DType::int64)) {
    fail("rows must be a list of at least one row number; for a mask, pass numpy.flatnonzero(mask)");
  }
  return numbers.to(DType::int64);
}

Feeds to_feeds(nb::handle mapping) {
  if (!nb::isinstance<nb::dict>(mapping) && !nb::hasattr(mapping, "keys")) {
    throw nb::type_error("feeds must map inputs or their names to arrays, as in {x: images}");
  }
  Feeds feeds;
  for (const auto [key, array] : nb::isinstance<nb::dict>(mapping) ? nb::borrow<nb::dict>(mapping)
                                                                   : nb::borrow<nb::dict>(nb::dict().type()(mapping))) {
    if (nb::isinstance<nb::str>(key)) {
      feeds.emplace_back(nb::cast<std::string>(key), to_tensor(array));
    } else if (nb::isinstance<Value>(key)) {
      feeds.emplace_back(nb::cast<const Value&>(key), to_tensor(array));
    } else {
      throw nb::type_error("a key of the feeds must be an input or its name");
    }
  }
  return feeds;
}

Archive to_archive(nb::handle archive) {
  if (!nb::isinstance(archive, from_package("plait._results", "Archive"))) throw nb::type_error("an Archive is needed");
  Archive converted;
  for (const auto [name, array] : nb::dict(archive.attr("tensors")))
    converted.tensors[from_str(name)] = to_tensor(array);
  for (const auto [name, words] : nb::dict(archive.attr("texts"))) converted.texts[from_str(name)] = from_str(words);
  return converted;
}

nb::object from_archive(const Archive& archive) {
  nb::dict tensors;
  nb::dict texts;
  for (const auto& [name, tensor] : archive.tensors) tensors[to_str(name)] = to_array(tensor);
  for (const auto& [name, words] : archive.texts) texts[to_str(name)] = to_str(words);
  return from_package("plait._results", "Archive")(tensors, texts);
}

nb::str to_str(std::string_view bytes) {
  PyObject* const decoded = PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "surrogateescape");
  if (decoded == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(decoded);
}

std::string from_str(nb::handle text) {
  if (!nb::isinstance<nb::str>(text))
    throw nb::type_error((plait::text("a str is needed, not ", nb::repr(text).c_str())).c_str());
  const auto bytes = nb::steal<nb::bytes>(PyUnicode_AsEncodedString(text.ptr(), "utf-8", "surrogateescape"));
  if (!bytes.is_valid()) throw nb::python_error();
  return {bytes.c_str(), bytes.size()};
}

Execution to_execution(const nb::kwargs& keywords, Execution execution) {
  for (const auto [key, given] : keywords) {
    const std::string name = from_str(key);
    bool fits = false;
    if (name == "threads") {
      fits = nb::try_cast(given, execution.threads);
    } else if (name == "tile_rows") {
      fits = nb::try_cast(given, execution.tile_rows);
    } else if (name == "memory_budget") {
      fits = nb::try_cast(given, execution.memory_budget);
    } else if (name == "plain") {
      fits = nb::try_cast(given, execution.plain);
    } else if (name == "disabled") {
      fits = nb::try_cast(given, execution.disabled);
    } else if (name == "profile") {
      bool wanted = false;
      fits = nb::try_cast(given, wanted);
      execution.profile = wanted ? std::make_shared<Profile>() : nullptr;
    } else {
      throw nb::type_error(text("unexpected keyword argument '", name, "'").c_str());
    }
    if (!fits) throw nb::type_error(text("'", name, "' cannot be ", nb::repr(given).c_str()).c_str());
  }
  return execution;
}

DType to_precision(nb::handle dtype) {
  const std::string name = from_str(nb::str(from_package("numpy", "dtype")(dtype)));
  if (name != "float32" && name != "float64") fail("a model's precision is float32 or float64, not ", name);
  return name == "float32" ? DType::float32 : DType::float64;
}

Initializer to_initializer(nb::handle given) {
  if (nb::isinstance<BoundInitializer>(given)) return nb::cast<const BoundInitializer&>(given).fill;
  const Tensor values = to_tensor(given);
  return values.rank() == 0 ? init::constant(values.item()) : init::from(values);
}

bool is_term(nb::handle object) {
  // `a == b` gives a bool, which must not pass for the comparison of elements.
  if (nb::isinstance<nb::bool_>(object)) return false;
  return nb::isinstance<Value>(object) || nb::isinstance<nb::int_>(object) || nb::isinstance<nb::float_>(object) ||
         nb::isinstance<nb::list>(object) || nb::isinstance<nb::tuple>(object) || nb::hasattr(object, "__array__");
}

std::vector<Operand> to_operands(std::initializer_list<Term> terms) {
  const Site site = caller();
  const auto* first = std::ranges::find_if(terms, [](Term term) { return nb::isinstance<Value>(term.object); });
  if (first == terms.end()) throw nb::type_error("at least one argument must be a Value");
  Graph graph = nb::cast<const Value&>(first->object).graph();
  std::vector<Operand> operands;
  for (const auto& [object] : terms) {
    if (nb::isinstance<Value>(object)) {
      operands.emplace_back(nb::cast<Value>(object), site);
    } else if (nb::isinstance<nb::int_>(object) || nb::isinstance<nb::float_>(object)) {
      operands.emplace_back(static_cast<double>(nb::float_(object)), site);
    } else {
      operands.emplace_back(graph.constant(to_tensor(object).to_real(DType::float64), site), site);
    }
  }
  return operands;
}

Value look_up(const Model& model, const Named& value) {
  const auto* name = std::get_if<std::string>(&value);
  return name != nullptr ? model.graph()[*name] : std::get<Value>(value);
}

std::vector<Value> look_up(const Model& model, const std::vector<Named>& values) {
  std::vector<Value> found;
  for (const Named& value : values) found.push_back(look_up(model, value));
  return found;
}

}  // namespace plait::python
