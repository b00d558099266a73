"""A step as torch.export sees it, and the sizes of inputs for which that holds."""

import operator
import re
import traceback
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import sympy
import torch
from torch import Tensor, fx
from torch.export.graph_signature import InputKind

from plait.torch._errors import Unsupported
from plait.torch._tracing import Traced
from plait.torch._watch import Watch

Sizes = dict[sympy.Symbol, int]
OWN_CODE = (str(Path(torch.__file__).parent) + "/", str(Path(__file__).parent) + "/", "<")


def expression(size: Any) -> sympy.Expr:
    return size.node.expr if hasattr(size, "node") else sympy.sympify(size)


def place_of(node: fx.Node) -> str:
    """The user's line and the layer that made a node, as far as they are known."""
    frames = re.findall(r'File "(.+?)", line (\d+)', node.meta.get("stack_trace") or "")
    lines = [f"{file}:{line}" for file, line in frames if not file.startswith(OWN_CODE)]
    layers = [re.sub(r"^parts\.\d+\.?", "", path) for path, _ in node.meta.get("nn_module_stack", {}).values()]
    parts = [*(f"in layer {path}" for path in layers[-1:] if path), *(f"at {line}" for line in lines[-1:])]
    return f" ({', '.join(parts)})" if parts else ""


def flattened(module: fx.GraphModule) -> fx.Graph:
    """A copy of the graph in which the regions of no_grad are written out, with a mark on their nodes."""
    graph = fx.Graph()

    def copy(source: fx.GraphModule, arguments: list[Any] | None, no_grad: bool) -> Any:
        copies: dict[fx.Node, Any] = {}
        for node in source.graph.nodes:
            first: Any = node.args[0] if node.args else None
            if node.op == "placeholder" and arguments is not None:
                copies[node] = arguments.pop(0)
            elif node.op == "output":
                return fx.map_arg(first, copies.__getitem__)
            elif node.target is torch.ops.higher_order.wrap_with_set_grad_enabled:
                region = getattr(source, node.args[1].target)
                copies[node] = copy(region, [copies[argument] for argument in node.args[2:]], not first)
            elif node.target is operator.getitem and isinstance(copies[first], list | tuple):
                copies[node] = copies[first][node.args[1]]
            else:
                copies[node] = graph.node_copy(node, copies.__getitem__)
                copies[node].meta["no_grad"] = no_grad

    graph.output(copy(module, None, False)[-1])
    return graph


def describe(error: Exception, inputs: Sequence[Tensor]) -> str:
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(OWN_CODE)]
    place = f" (at {frames[-1].filename}:{frames[-1].lineno})" if frames else ""
    if "DataDependent" in type(error).__name__:
        return f"Python code that depends on the elements of a tensor{place}: use torch.where or a mask"
    first_line = str(error).strip().partition("\n")[0]
    if re.search(r"\bs\d+\b", first_line):  # The message has symbols in place of sizes.
        first_line += f" (the arguments have sizes {', '.join(str(list(x.shape)) for x in inputs)})"
    return f"code that torch.export cannot trace{place}: {type(error).__name__}: {first_line}"


def memory_of(tensor: Tensor) -> Any:
    return tensor.data_ptr(), tensor.shape, tensor.stride(), tensor.dtype


class Capture:
    """The graph of ATen ops that computes a loss. The `free` axes of its inputs are symbolic, where that is exact."""

    def __init__(
        self,
        compute: Callable[..., Any],
        roots: dict[str, Any],
        watch: Watch,
        inputs: Sequence[Tensor],
        free: Sequence[set[int]],
        optimized: Sequence[Tensor],
    ) -> None:
        self.watch, self.problems = watch, list[str]()
        traced = Traced(compute, watch, roots, self.problems)
        # An autoencoder passes one tensor twice, which torch.export would take to hold for all steps.
        examples = tuple(tensor.detach().clone(memory_format=torch.contiguous_format) for tensor in inputs)
        shapes = tuple(
            {axis: torch.export.Dim.AUTO for axis in axes if x.shape[axis] > 1}
            for x, axes in zip(inputs, free, strict=True)
        )
        try:
            with warnings.catch_warnings(), torch.enable_grad():
                warnings.filterwarnings("ignore", "(?s).*(during export|torch.export will detach|LeafSpec)")
                program = torch.export.export(traced, examples, dynamic_shapes=(shapes,), strict=False)
        except Exception as error:
            raise Unsupported([*self.problems, describe(error, inputs)]) from error
        self.graph = flattened(program.graph_module)
        self.inputs: list[fx.Node] = []
        self.tensors: dict[fx.Node, Tensor] = {}  # These are the parameters, the buffers and all other tensors.
        # A tensor that no module owns comes back as an alias.
        originals = {memory_of(tensor): tensor for tensor in [*watch.snapshot.tensors, *optimized]}
        for node, spec in zip(
            self.graph.find_nodes(op="placeholder"), program.graph_signature.input_specs, strict=True
        ):
            if spec.kind == InputKind.USER_INPUT:
                self.inputs.append(node)
            elif spec.kind in (InputKind.PARAMETER, InputKind.BUFFER):
                self.tensors[node] = operator.attrgetter(spec.target or "")(traced)
            elif isinstance(constant := program.constants[spec.target or ""], Tensor):
                self.tensors[node] = originals.get(memory_of(constant), constant)
        symbolic = [size for node in self.inputs for size in node.meta["val"].shape if isinstance(size, torch.SymInt)]
        self._shapes = [[expression(size) for size in node.meta["val"].shape] for node in self.inputs]
        self._conditions = []
        if symbolic:
            known: Any = symbolic[0].node.shape_env
            self._conditions = [known.replace(guard.expr) for guard in known.guards]
            for symbol, limits in known.var_to_range.items():
                if any(symbol in shape for shape in self._shapes):
                    self._conditions += [symbol >= limits.lower, symbol <= limits.upper]

    def solve(self, inputs: Sequence[Tensor]) -> Sizes | None:
        """The values of the symbols for these inputs, or None if the graph does not hold for them."""
        pairs = [
            pair for shape, x in zip(self._shapes, inputs, strict=True) for pair in zip(shape, x.shape, strict=True)
        ]
        sizes = {formula: size for formula, size in pairs if formula.is_Symbol}
        fits = all(formula.subs(sizes) == size for formula, size in pairs)
        return sizes if fits and all(condition.subs(sizes) is sympy.true for condition in self._conditions) else None
