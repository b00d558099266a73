#include <nanobind/stl/function.h>
#include <nanobind/stl/string_view.h>

#include <algorithm>

#include "plait/frontends/python/binding.h"
#include "plait/graph/autodiff.h"
#include "plait/graph/builtins/state.h"
#include "plait/graph/io/dot.h"
#include "plait/graph/shared_layer.h"
#include "plait/models/orthonormal.h"
#include "plait/ops/ops.h"

PLAIT_WORDS(Kind, "real", "integer");

namespace plait::python {
namespace {

using Values = std::vector<Value>;

void bind_dim(nb::module_& module) {
  using Size = std::variant<int64_t, Dim>;
  const auto times = [](Dim dim, const Size& other) { return dim * std::visit([](Dim size) { return size; }, other); };
  nb::class_<Dim>(module, "Dim", "A multiple of the batch size, as the size of an axis.")
      .def_ro("factor", &Dim::factor, "The size for each row of the batch.")
      .def("__mul__", times, nb::is_operator())
      .def("__rmul__", times, nb::is_operator())
      .def(
          "__eq__", [](Dim a, Dim b) { return a == b; }, nb::is_operator(),
          nb::sig("def __eq__(self, other: object, /) -> bool"))
      .def("__hash__", [](Dim dim) { return dim.factor; })
      .def("__repr__", [](Dim dim) { return text(dim); });
  module.attr("batch") = Dim(batch);
}

void bind_initializers(nb::module_& module) {
  using Bound = BoundInitializer;
  nb::class_<Bound> type(module, "Initializer",
                         "Fills a parameter with its first values. `plait.init` has the usual ones.");
  type.def(
          "__init__",
          [](Bound* self, const std::function<void(const Tensor&, uint64_t)>& fill) {
            new (self) Bound{[fill](const Tensor& parameter, Random random) { fill(parameter, random.bits(0)); }};
          },
          nb::sig("def __init__(self, fill: collections.abc.Callable[[numpy.typing.NDArray[typing.Any], int], None]) "
                  "-> None"),
          "fill"_a,
          "`fill(array, seed)` writes the values. The seed follows from the model's and the parameter's name.")
      .def_static(
          "constant", [](double value) { return Bound{init::constant(value)}; }, "value"_a,
          "Sets every element to `value`.")
      .def_static(
          "uniform", [](double low, double high) { return Bound{init::uniform(low, high)}; }, "low"_a, "high"_a,
          "Draws uniformly from `low` to `high`.")
      .def_static(
          "normal", [](double deviation, double mean) { return Bound{init::normal(deviation, mean)}; }, "deviation"_a,
          "mean"_a = 0.0, "Draws from a normal distribution.");
  const std::pair<const char*, void (*)(const Tensor&, Random)> plain[] = {{"zeros", init::zeros},
                                                                           {"glorot", init::glorot},
                                                                           {"he", init::he},
                                                                           {"fan_in", init::fan_in},
                                                                           {"orthonormal", init::orthonormal}};
  for (const auto& entry : plain)
    type.def_prop_ro_static(entry.first, [entry](nb::handle) { return Bound{entry.second}; });
}

/// Applies NumPy's basic indexing: integers, slices without a step, None and one Ellipsis.
Value indexed(const Arg& x, nb::handle key) {
  const Composite call("indexing", x);
  const nb::tuple items = nb::isinstance<nb::tuple>(key) ? nb::borrow<nb::tuple>(key) : nb::make_tuple(key);
  int unnamed_axes = x.rank();
  for (const nb::handle item : items) unnamed_axes -= item.is_none() || item.is(nb::ellipsis()) ? 0 : 1;
  if (unnamed_axes < 0) call.fail("there are too many indices for ", x);

  Value part = x;
  Shape shape;
  int axis = 0;
  for (const nb::handle item : items) {
    if (int64_t index = 0; item.is_none()) {
      shape.emplace_back(1);
    } else if (item.is(nb::ellipsis())) {
      for (; unnamed_axes > 0; --unnamed_axes) shape.push_back(x.shape()[axis++]);
    } else if (nb::isinstance<nb::slice>(item) && item.equal(nb::slice(nb::none(), nb::none(), nb::none()))) {
      shape.push_back(x.shape()[axis++]);
    } else if (x.shape()[axis].batched) {
      call.fail("the batch axis of ", x, " can only be taken whole, by ':'");
    } else if (nb::isinstance<nb::slice>(item)) {
      const auto [begin, end, step, length] = nb::borrow<nb::slice>(item).compute(x.shape().fixed(axis));
      if (step != 1 || length == 0) call.fail("a slice must have the step 1 and at least one element; see gather");
      part = slice(part, axis++, begin, end);
      shape.emplace_back(length);
    } else if (!nb::isinstance<nb::bool_>(item) && nb::try_cast(item, index)) {
      const int64_t size = x.shape().fixed(axis);
      if (index < -size || index >= size) call.fail("the index ", index, " is outside axis ", axis, " of ", x);
      const int64_t position = index < 0 ? index + size : index;
      part = slice(part, axis++, position, position + 1);
    } else {
      call.fail("an index must be an integer, a slice, None or '...'; see gather");
    }
  }
  shape.insert(shape.end(), x.shape().begin() + axis, x.shape().end());
  return shape == part.shape() ? part : reshape(part, shape);
}

Value matrix_product(const Operand& a, const Operand& b) {
  if (a.is_number || b.is_number) fail("matmul: an operand is a number; use *");
  return matmul(Arg(a.value, a.site), b.value);
}

void bind_operators(nb::class_<Value>& type) {
  using Binary = Value (*)(const Operand&, const Operand&);
  const auto define = [&](const std::string& name, Binary function, bool swapped) {
    const auto call = [=](nb::pointer_and_handle<Value> self, Term other) {
      const std::vector<Operand> operands = to_operands({{self.h}, other});
      return function(operands[swapped ? 1 : 0], operands[swapped ? 0 : 1]);
    };
    type.def(("__" + name + "__").c_str(), call, nb::is_operator());
  };
  const std::pair<std::string, Binary> arithmetic[] = {
      {"add", operator+ },
       {"sub", operator- }, {"mul", operator* }, {"truediv", operator/ }, {"pow", pow}, {"matmul", matrix_product}};
  for (const auto& [name, function] : arithmetic) {
    define(name, function, false);
    define("r" + name, function, true);
  }
  const std::pair<std::string, Binary> comparisons[] = {
      {"lt", operator<}, {"le", operator<= }, {"gt", operator> }, {"ge", operator>= } };
  for (const auto& [name, function] : comparisons) define(name, function, false);

  type.def("__neg__", [](const Arg& x) { return -x; })
      .def("__abs__", [](const Arg& x) { return abs(x); })
      .def("__getitem__", indexed)
      .def(
          "__eq__",
          [](const Value& self, nb::handle other) {
            if (nb::isinstance<Value>(other)) return self == nb::cast<const Value&>(other);
            if (is_term(other))
              throw nb::type_error("== asks whether two values are one node; to compare elements, use plait.equal");
            return false;
          },
          "other"_a.none(), nb::sig("def __eq__(self, other: object, /) -> bool"))
      .def("__hash__", [](const Value& self) { return reinterpret_cast<intptr_t>(&self.node()) / alignof(Node); })
      .def("__bool__", [](const Value&) -> bool {
        throw nb::type_error("a Value has no elements until a model computes it; to choose by them, use plait.where");
      });
  // These keep NumPy from taking a Value apart, so that `array * value` comes here.
  type.attr("__array_ufunc__") = nb::none();
  type.attr("__iter__") = nb::none();
}

void bind_value(nb::module_& module) {
  nb::class_<Value> type(module, "Value", "A node of a graph. It has a shape, and a model computes its elements.");
  type.def_prop_ro("graph", &Value::graph)
      .def_prop_ro("id", &Value::id, "The node's position, for `Graph.at`.")
      .def_prop_ro("name", &Value::name, "It is empty unless the value was given one.")
      .def_prop_ro(
          "op", [](const Value& self) { return self.op().name(); }, "The name of the op that computes it.")
      .def_prop_ro("inputs", &Value::inputs, "The values that it is computed from.")
      .def_prop_ro("shape", &Value::shape)
      .def_prop_ro("rank", &Value::rank, "The number of axes.")
      .def_prop_ro("kind", [](const Value& self) { return self.type().kind; })
      .def_prop_ro(
          "T", [](const Arg& self) { return transpose(self); }, "The value with its axes reversed.")
      .def("__repr__", [](const Value& self) { return text("<Value ", self, ">"); });
  bind_operators(type);
}

void bind_graph_class(nb::module_& module) {
  nb::class_<Graph>(module, "Graph", "A list of nodes, each computed from earlier ones.")
      .def(nb::init<>())
      .def(
          "input",
          [](Graph& self, const std::string& name, const Shape& shape, Kind kind) {
            return self.input(name, shape, kind, caller());
          },
          "name"_a, "shape"_a, "kind"_a = Kind::real, "Declares a value that each run is fed.")
      .def(
          "labels", [](Graph& self, const std::string& name) { return self.labels(name, caller()); }, "name"_a,
          "Declares an input with one class number, from 0, for each row.")
      .def(
          "parameter",
          [](Graph& self, const std::string& name, const Shape& shape, const Initializer& initializer,
             std::optional<bool> decay) {
            const Decay chosen = decay == true ? Decay::yes : Decay::no;
            return self.parameter(name, shape, initializer, decay ? chosen : Decay::by_rank, caller());
          },
          "name"_a, "shape"_a, "initializer"_a, "decay"_a = nb::none(),
          "Declares a value that a model stores and an optimizer changes. It starts as `initializer` says: one of\n"
          "`plait.init`, a number or an array. By default weight decay applies to it if it has at least two axes.")
      .def(
          "state",
          [](Graph& self, const std::string& name, const Shape& shape, const Initializer& initializer) {
            return self.state(name, shape, initializer, caller());
          },
          "name"_a, "shape"_a, "initializer"_a, "Declares a value that a model stores, and that only `update` changes.")
      .def(
          "update",
          [](Graph& self, const Arg& state, const Value& value, double rate, const MaybeValue& with) {
            self.update(state, value, {.rate = rate, .with = or_empty(with)});
          },
          "state"_a, "value"_a, nb::kw_only(), "rate"_a = UpdateOptions{}.rate, "with_"_a = nb::none(),
          "Moves a state towards `value` by `rate` after each training step, if the loss is computed from `with_`.")
      .def(
          "constant", [](Graph& self, double number) { return self.constant(number, caller()); },
          "number"_a.noconvert(), "A real scalar.")
      .def(
          "constant",
          [](Graph& self, const Tensor& values) {
            return self.constant(values.is_pixels() ? values.to_real(DType::float64) : values, caller());
          },
          "values"_a, "A copy of the array. It is real if that holds floats, and otherwise integer.")
      .def(
          "batch_size", [](Graph& self) { return self.batch_size(caller()); },
          "The number of rows in the whole batch, as a real scalar.")
      .def(
          "loss", [](Graph& self, const Arg& value) { self.loss(value); }, "value"_a,
          "Marks the scalar that training minimizes.")
      .def(
          "loss", [](const Graph& self) { return or_none(self.loss()); }, "The marked loss.")
      .def("output", &Graph::output, "name"_a, "value"_a, "Marks a result, which the graph then knows by this name.")
      .def("name", &Graph::name, "name"_a, "value"_a, "Names a value that has no name yet, and returns it.")
      .def(
          "find", [](const Graph& self, std::string_view name) { return or_none(self.find(name)); }, "name"_a,
          "The value or output of that name, if any.")
      .def("at", &Graph::at, "id"_a, "The node at a position.")
      .def("clone", &Graph::clone, "An equal graph, to which nodes can be added without touching this one.")
      .def_prop_ro("outputs", &Graph::outputs, "The marked results, with their names.")
      .def_prop_ro("inputs", &Graph::inputs)
      .def_prop_ro("parameters", &Graph::parameters)
      .def_prop_ro("states", &Graph::states)
      .def_prop_ro("updates", &Graph::updates, "One node for each call of `update`, for a `Program`.")
      .def_prop_ro("size", &Graph::size, "The number of nodes.")
      .def("__getitem__", &Graph::operator[])
      .def("__contains__", [](const Graph& self, std::string_view name) { return static_cast<bool>(self.find(name)); })
      .def(
          "__eq__", [](const Graph& a, const Graph& b) { return a == b; }, nb::is_operator(),
          nb::sig("def __eq__(self, other: object, /) -> bool"))
      .def("__repr__", [](const Graph& self) { return text("<Graph of ", self.size(), " nodes>"); })
      .def("_repr_svg_", [](const Graph& self) { return from_package("plait._picture", "to_svg")(self); })
      .attr("__hash__") = nb::none();
}

void bind_derivatives(nb::module_& module) {
  module
      .def(
          "grad", [](const Arg& loss, const Value& x) { return grad(loss, x); }, "loss"_a, "with_respect_to"_a,
          "The gradient of a scalar. It is made of ordinary nodes, which can be differentiated again.")
      .def(
          "grad", [](const Arg& loss, const Values& x) { return grad(loss, x); }, "loss"_a, "with_respect_to"_a)
      .def(
          "vjp", [](const Arg& y, const Value& x, const Value& upstream) { return vjp(y, x, upstream); }, "y"_a, "x"_a,
          "upstream"_a, "The gradient for `x` when the gradient `upstream` arrives at `y`.")
      .def(
          "vjp", [](const Arg& y, const Values& x, const Value& upstream) { return vjp(y, x, upstream); }, "y"_a, "x"_a,
          "upstream"_a)
      .def(
          "jvp", [](const Arg& y, const Value& x, const Value& tangent) { return jvp(y, x, tangent); }, "y"_a, "x"_a,
          "tangent"_a, "How fast `y` changes when `x` moves along `tangent`.")
      .def(
          "jvp", [](const Arg& y, const Values& x, const Values& tangent) { return jvp(y, x, tangent); }, "y"_a, "x"_a,
          "tangent"_a)
      .def(
          "hvp", [](const Arg& loss, const Value& x, const Value& tangent) { return hvp(loss, x, tangent); }, "loss"_a,
          "x"_a, "tangent"_a, "How fast the gradient of a scalar changes when `x` moves along `tangent`.")
      .def(
          "hvp", [](const Arg& loss, const Values& x, const Values& tangent) { return hvp(loss, x, tangent); },
          "loss"_a, "x"_a, "tangent"_a)
      .def("jacobian", jacobian, "y"_a, "x"_a,
           "The derivative of each element of `y` for each element of `x`. With a batch axis, there is one for each "
           "row.");
}

}  // namespace

void bind_graph(nb::module_& module) {
  bind_dim(module);
  bind_initializers(module);
  bind_value(module);
  bind_graph_class(module);
  bind_derivatives(module);
  module.def("is_decayed", is_decayed, "parameter"_a, "Whether weight decay applies to the parameter.")
      .def("is_state", is_state, "value"_a, "Whether the value was declared by `Graph.state`.")
      .def("ancestors", ancestors, "values"_a, "The values and all that they are computed from, in topological order.")
      .def("copy_into", copy_into, "target"_a, "values"_a, "replacements"_a = nb::tuple(),
           "Builds `values` again in the graph `target`. The first value of each pair becomes its second.")
      .def("to_dot", to_dot, "graph"_a, "A drawing of the graph in Graphviz's language.")
      .def(
          "shared_layer",
          [](const nb::callable& function) {
            auto shared = shared_layer([function](const nb::args& arguments, const nb::kwargs& keywords) {
              return function(*arguments, **keywords);
            });
            return nb::cpp_function([shared](const nb::args& arguments, const nb::kwargs& keywords) {
              return shared(arguments, keywords);
            });
          },
          nb::sig("def shared_layer(function: collections.abc.Callable[..., typing.Any]) -> "
                  "collections.abc.Callable[..., typing.Any]"),
          "function"_a,
          "Wraps a function that declares parameters or states, so that all its calls use those of the first.");
}

}  // namespace plait::python
