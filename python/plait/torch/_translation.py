"""The plait graph of a capture, and how PyTorch's tensors enter it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sympy
import torch
from torch import Tensor, fx, nn

import plait as pl
from plait.torch._capture import Capture, Sizes, place_of
from plait.torch._errors import Refusal
from plait.torch._interpreter import Interpreter, kind_of
from plait.torch._layout import View, dims, is_batched
from plait.torch._nodes import example_of, is_in_place, live_nodes, name_of, preferred_order, root_of, statistics_of


@dataclass
class Stored:
    """A tensor that lives in the model, with its axes in the given order."""

    tensor: Tensor
    value: pl.Value
    order: list[int]


class Translation:
    """One of the capture's symbols may become plait's batch size. All others get their present values."""

    def __init__(self, capture: Capture, sizes: Sizes, batch: sympy.Symbol | None, inputs: Sequence[Tensor]) -> None:
        nodes = live_nodes(capture.graph)
        uses: dict[Tensor, list[fx.Node]] = {}  # A tied parameter has a node for each of its names.
        for node in nodes:
            if node in capture.tensors:
                uses.setdefault(capture.tensors[node], []).append(node)
        types = [tensor.dtype for tensor in uses if tensor.requires_grad]
        self.precision = torch.float64 if types[:1] == [torch.float64] else torch.float32
        self._interpreter = Interpreter(sizes, batch, self.precision)
        self.target, self.problems = self._interpreter.target, self._interpreter.problems
        self.fixed = self._interpreter.fixed
        self.stored: list[Stored] = []
        self.fed: list[tuple[pl.Value, Tensor]] = []  # Each step reads these tensors where they lie.
        self.counters: list[tuple[Tensor, int]] = []  # Each step adds the number to the tensor.
        self.inputs: list[
            tuple[pl.Value, int, list[int] | None]
        ] = []  # Each has its argument, and any new order of axes.
        self._writes: dict[fx.Node, list[fx.Node]] = {}
        for node in nodes:
            for written in [node] if is_in_place(node) else statistics_of(node):
                self._writes.setdefault(root_of(written), []).append(node)
        try:
            for position, (node, tensor) in enumerate(zip(capture.inputs, inputs, strict=True)):
                if node in nodes:
                    self._declare_input(node, position, tensor)
        except Refusal as error:
            self.problems.append(f"an input that {error}")
            return
        names = {tensor: path for path, tensor in capture.watch.tensors.items()}
        for tensor, readers in uses.items():
            self._declare(names.get(tensor, readers[0].name).removeprefix("module."), tensor, readers)
        for node in nodes[:-1]:
            if node.op == "get_attr":
                self._interpreter.results[node] = None
            elif node.op != "placeholder":
                self._interpreter.run(node)
        if not self.problems:
            self._finish(nodes[-1].all_input_nodes[0], uses)

    def _declare_input(self, node: fx.Node, position: int, tensor: Tensor) -> None:
        shape = self._interpreter.shape_of(example_of(node))
        is_channels_last = not tensor.is_contiguous() and tensor.is_contiguous(memory_format=torch.channels_last)
        order = sorted([0, 2, 3, 1] if is_channels_last else range(len(shape)), key=lambda i: not is_batched(shape[i]))
        value = self.target.graph.input(f"argument {position}", dims(shape[i] for i in order), kind_of(tensor.dtype))
        self.inputs.append((value, position, None if order == sorted(order) else order))
        self._interpreter.results[node] = View.of(value, order)
        self._refuse_writes(self._writes.get(node, []), "an argument of the step")

    def _refuse_writes(self, writes: list[fx.Node], what: str) -> None:
        self.problems += (f"{name_of(node)}{place_of(node)}, which changes {what} in place" for node in writes)

    def _declare(self, name: str, tensor: Tensor, nodes: list[fx.Node]) -> None:
        graph, results = self.target.graph, self._interpreter.results
        if all(name_of(user) == "lift_fresh_copy" for node in nodes for user in node.users):
            results.update(dict.fromkeys(nodes, tensor))  # This is a literal, such as torch.tensor([1, 2]).
            return
        writes = [write for node in nodes for write in self._writes.get(node, [])]
        statistics = [write for write in writes if statistics_of(write)]
        is_parameter = tensor.is_floating_point() and (tensor.requires_grad or isinstance(tensor, nn.Parameter))
        order = preferred_order(nodes) if is_parameter else list(range(tensor.dim()))
        shape = [tensor.shape[axis] for axis in order]
        if is_parameter or (writes and tensor.is_floating_point()):
            value = graph.parameter(name, shape, 0, decay=True) if is_parameter else graph.state(name, shape, 0)
            self.stored.append(Stored(tensor, value, order))
            if tensor.dtype != self.precision:
                self.problems.append(f"tensors of {tensor.dtype}: all parameters must be float32, or all float64")
            if not tensor.is_leaf:
                self.problems.append(f"{name}, which was computed from a parameter before the step")
        else:
            value = graph.input(name, shape, kind_of(tensor.dtype))
            self.fed.append((value, tensor))
            self.problems += type_problems(tensor, name)
        if tensor.device.type != "cpu":
            self.problems.append(f"tensors on the device {tensor.device}")
        if is_parameter or (len(nodes) > 1 and writes):
            self._refuse_writes(writes, name)
        elif statistics and any(user not in statistics for user in nodes[0].users):
            self.problems.append(f"{name}, which a batch norm updates while another op uses it")
        elif writes and not tensor.is_floating_point():
            counts: list[Any] = [
                w.args[1] for w in writes if is_count(w) and tensor.numel() == 1 and tensor.dtype == torch.int64
            ]
            self.counters.append((tensor, sum(counts)))
            self._refuse_writes(writes if len(counts) < len(writes) else [], f"the integers of {name}")
        results.update(dict.fromkeys(nodes, View.of(value, order)))

    def _finish(self, result: fx.Node, uses: dict[Tensor, list[fx.Node]]) -> None:
        graph, get = self.target.graph, self._interpreter.get

        def view_of(node: fx.Node) -> View:
            return get(node) if isinstance(get(node), View) else self.target.constant(get(node))

        loss = view_of(result).arranged()
        self.differentiable = differentiable_ancestors(loss)
        for stored in self.stored:
            if (final := view_of(uses[stored.tensor][0])).value != stored.value and pl.is_state(stored.value):
                graph.update(stored.value, final.arranged(*stored.order))
        for value in self.target.updating:
            if value not in self.differentiable:
                loss = loss + 0 * pl.stop_gradient(pl.mean(value))
        graph.loss(loss)
        needed = set(pl.ancestors([loss, *graph.updates]))
        self.inputs = [entry for entry in self.inputs if entry[0] in needed]
        self.fed = [entry for entry in self.fed if entry[0] in needed]


def is_count(node: fx.Node) -> bool:
    return name_of(node) == "add" and len(node.args) == 2 and isinstance(node.args[1], int) and not node.kwargs


def type_problems(tensor: Tensor, name: str) -> list[str]:
    """What keeps NumPy from viewing a tensor as real numbers."""
    if tensor.device.type != "cpu":
        return [f"tensors on the device {tensor.device}"]
    if tensor.layout != torch.strided or tensor.is_nested:
        return [f"{name}, which is not a dense tensor"]
    is_real = tensor.dtype in (torch.float16, torch.float32, torch.float64)
    return [] if is_real or not (tensor.is_floating_point() or tensor.is_complex()) else [f"tensors of {tensor.dtype}"]


def differentiable_ancestors(loss: pl.Value) -> set[pl.Value]:
    """The values that a gradient reaches. PyTorch's optimizers leave any other parameter alone, and do not decay it."""
    reached = {loss}
    for value in reversed(pl.ancestors([loss])):
        if value in reached and value.op != "stop_gradient" and value.kind == "real":
            reached.update(value.inputs)
    return reached
