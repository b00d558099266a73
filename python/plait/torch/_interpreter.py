"""Runs through a captured graph, and builds plait's ops in place of PyTorch's."""

import operator
from collections import defaultdict
from typing import Any

import sympy
import torch
from torch import Tensor, fx

import plait as pl
from plait.torch._capture import Sizes, expression, place_of
from plait.torch._errors import Refusal, require
from plait.torch._layout import ROWS, View, dims, inverse, is_batched
from plait.torch._nodes import base_of, entry_of, example_of, is_in_place, is_op, name_of, root_of, schema_of
from plait.torch._ops.shapes import PERMUTATIONS, RESHAPES, permutation
from plait.torch._ops.table import TRANSLATIONS, Call, Target, reals

aten = torch.ops.aten
RESULT_KEYWORDS = ("dtype", "layout", "device", "pin_memory", "memory_format", "non_blocking")
OPERAND_TYPES = ("Tensor", "number", "Optional[number]")
NUMBER_OPS = (operator.add, operator.sub, operator.mul, operator.truediv, operator.pow, operator.neg)


def leaves(nested: Any) -> list[Any]:
    return [leaf for part in nested for leaf in leaves(part)] if isinstance(nested, list | tuple) else [nested]


def each(function: Any, nested: Any) -> Any:
    return [each(function, part) for part in nested] if isinstance(nested, list | tuple) else function(nested)


def kind_of(dtype: torch.dtype) -> Any:
    return "real" if dtype.is_floating_point or dtype == torch.bool else "integer"


class Interpreter:
    """Holds the result of each node: a view, a number, or a real tensor if it is a constant."""

    def __init__(self, sizes: Sizes, batch: sympy.Symbol | None, precision: torch.dtype) -> None:
        self.target = Target(pl.Graph(), has_batch=batch is not None)
        self.batch, self.precision = batch, precision
        self.sizes = {symbol: sympy.Integer(size) for symbol, size in sizes.items() if symbol != batch}
        self.fixed: Sizes = {}  # These are the sizes that the graph depends on.
        self.results: dict[fx.Node, Any] = {}
        self.problems: list[str] = []
        self._views: defaultdict[fx.Node, list[fx.Node]] = defaultdict(list)

    def number(self, example: Any) -> Any:
        """A symbolic number's value, with ROWS for the batch size. It is None if it is no multiple of that."""
        if not hasattr(example, "node"):
            return example
        self.fixed |= {symbol: int(self.sizes[symbol]) for symbol in expression(example).free_symbols & set(self.sizes)}
        formula = sympy.sympify(expression(example).xreplace(self.sizes))
        require(
            formula.free_symbols <= {self.batch},
            "gives a number or a shape that depends on the data: use torch.where or a mask",
        )
        if not formula.free_symbols:
            return example.node.pytype(formula)
        factor = formula / self.batch if isinstance(example, torch.SymInt) else None
        return int(factor) * ROWS if factor is not None and factor.is_Integer and factor > 0 else None

    def shape_of(self, example: Tensor) -> tuple[int, ...]:
        shape = tuple(map(self.number, example.shape))
        require(
            None not in shape and sum(map(is_batched, shape)) <= 1, "has a shape that is not linear in the batch size"
        )
        return shape

    def scalar(self, x: Any) -> Any:
        """Turns a multiple of the batch size into a value that each run computes."""
        is_size = isinstance(x, int) and is_batched(x)
        return View.of(self.target.graph.batch_size() * float(x // ROWS)).integer() if is_size else x

    def get(self, node: fx.Node) -> Any:
        if node not in self.results:  # A write has outdated this view.
            self.results[node] = self.get(base_of(node) or node) if is_in_place(node) else self._evaluate(node)
        return self.results[node]

    def run(self, node: fx.Node) -> None:
        """Translates a node. If that fails, a new input takes its place, so that the later nodes are checked too."""
        try:
            result = self._evaluate(node)
            if is_in_place(node):
                result = self._write(node, result)
            self.results[node] = result
        except (Refusal, pl.Error, TypeError, ValueError) as error:
            reason = str(error) if isinstance(error, Refusal) else f"cannot take these arguments: {error}"
            self.problems.append(f"{name_of(node)}{place_of(node)}, which {reason}")
            self.results[node] = each(self._stand_in, node.meta.get("val"))
        if base_of(node):
            self._views[root_of(node)].append(node)

    def _stand_in(self, example: Any) -> Any:
        try:
            shape = self.shape_of(example)
            graph = self.target.graph
            return View.of(graph.input(f"stand-in {graph.size}", dims(shape), kind_of(example.dtype)))
        except (Refusal, pl.Error, AttributeError):
            return Ellipsis  # Nothing can stand in, so the readers of this node are not checked.

    def _evaluate(self, node: fx.Node) -> Any:
        args: Any = fx.map_arg(node.args, self.get)
        kwargs = fx.map_arg(node.kwargs, self.get)
        example = example_of(node)
        if any(leaf is Ellipsis for leaf in leaves([args, list(kwargs.values())])):
            require(not isinstance(example, Tensor) or not is_op(node) or entry_of(node), "has no translation")
            return each(self._stand_in, node.meta.get("val"))
        if node.target is operator.getitem:
            require(args[0][args[1]] is not None, "asks for the indices of a pooling")
            return args[0][args[1]]
        if isinstance(example, torch.SymInt | torch.SymFloat | torch.SymBool | int | float):
            if (number := self.number(example)) is not None:
                return number
            require(node.target in (*NUMBER_OPS, torch.sym_float), "depends on the batch size")
            return reals(node.target if node.target in NUMBER_OPS else lambda x: x, *map(self.scalar, args))
        require(is_op(node) and isinstance(example, Tensor), "has no translation")
        result = self._apply(node, args, kwargs)
        if node.meta["no_grad"]:
            return each(lambda x: x.map(pl.stop_gradient) if isinstance(x, View) and not x.is_integer else x, result)
        return result

    def _apply(self, node: fx.Node, args: Any, kwargs: Any) -> Any:
        op: Any = node.target
        if is_constant([args, list(kwargs.values())]) and torch.Tag.nondeterministic_seeded not in op.tags:
            return op(args[0].clone(), *args[1:], **kwargs) if is_in_place(node) else op(*args, **kwargs)
        entry = entry_of(node)
        if entry is None:
            raise Refusal("has no translation")
        call = self._call(node)
        is_computed = entry not in RESHAPES and (base_of(node) is None or is_in_place(node))
        allowed = {self.precision, torch.float32, torch.int64, torch.int32, torch.bool}
        require(
            call.dtype in allowed or not is_computed,
            f"computes in {call.dtype}, while the parameters are {self.precision}",
        )
        positional, keywords = [], {}
        for i, formal in enumerate(schema_of(node).arguments):
            given = args[i] if i < len(args) else kwargs.get(formal.name, formal.default_value)
            given = self._operand(self.scalar(given) if str(formal.type) in OPERAND_TYPES else given)
            if not formal.kwarg_only:
                positional.append(given)
            elif formal.name in kwargs and formal.name not in RESULT_KEYWORDS and given is not None:
                keywords[formal.name] = given
        result = TRANSLATIONS[entry](call, *positional, **keywords)
        examples = node.meta["val"]
        if isinstance(examples, Tensor):
            return self._typed(result, examples)
        return [self._typed(part, example) for part, example in zip(result, examples, strict=True)]

    def _call(self, node: fx.Node) -> Call:
        example = example_of(node)
        has_booleans = any(getattr(example_of(x), "dtype", None) == torch.bool for x in node.all_input_nodes)
        feeds_convolutions = bool(node.users) and all(name_of(user).startswith("conv") for user in node.users)
        return Call(self.target, name_of(node), self.shape_of(example), example.dtype, has_booleans, feeds_convolutions)

    def _operand(self, given: Any) -> Any:
        return each(lambda x: self.target.constant(x) if isinstance(x, Tensor) else x, given)

    def _typed(self, result: Any, example: Tensor) -> Any:
        if not isinstance(result, View):
            return result
        require(result.shape == self.shape_of(example), "has an unexpected shape with these arguments")
        if kind_of(example.dtype) == "integer":
            return result.integer()
        return result.real().map(pl.stop_gradient) if example.dtype == torch.bool else result.real()

    def _write(self, node: fx.Node, result: Any) -> Any:
        """Carries the result of an op that works in place back through the views, to the node that owns the memory."""
        written, unseen = result, node.meta["no_grad"]
        while base := base_of(node):
            unseen |= name_of(node) == "detach" and not is_in_place(node)
            require(not (unseen and example_of(root_of(node)).requires_grad), "changes a tensor behind autograd's back")
            if not is_in_place(node):
                base = base_of(base) if node.target is operator.getitem else base
                assert base is not None
                result = self._scatter(node, base, result)
            node = base
        for view in self._views[node]:
            self.results.pop(view, None)
        self.results[node] = result
        return written

    def _scatter(self, view: fx.Node, base: fx.Node, part: Any) -> Any:
        """The base of a view, with `part` in place of the view's elements."""
        name, whole = name_of(view), self.get(base)
        options = list(fx.map_arg(view.args[1:], self.get))
        if name in ("slice", "select"):
            if is_constant([whole, part, options]):
                return getattr(aten, f"{name}_scatter")(whole, part, *options)
            options += [0, None, None, 1][len(options) :] if name == "slice" else []
            return TRANSLATIONS[f"{name}_scatter"](self._call(base), *self._operand([whole, part]), *options)
        if name in PERMUTATIONS:
            return part.permute(inverse(permutation(name, len(part.shape), options)))
        is_reshape = entry_of(view) in (*RESHAPES, "detach", "to", "type_as", "dropout", "feature_dropout")
        require(is_reshape, f"writes to a view that {'split' if name == 'getitem' else name} made")
        return part.reshape(self.shape_of(example_of(base)))


def is_constant(arguments: Any) -> bool:
    return not any(isinstance(x, View) or (isinstance(x, int) and is_batched(x)) for x in leaves(arguments))
