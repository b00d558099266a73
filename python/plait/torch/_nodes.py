"""Questions about the nodes of a captured graph."""

import operator
from typing import Any

import torch
from torch import Tensor, fx

from plait.torch._ops.table import TRANSLATIONS


def is_op(node: fx.Node) -> bool:
    return isinstance(node.target, torch._ops.OpOverload)


def schema_of(node: fx.Node) -> Any:
    return getattr(node.target, "_schema", None)


def is_in_place(node: fx.Node) -> bool:
    alias = is_op(node) and schema_of(node).arguments and schema_of(node).arguments[0].alias_info
    return bool(alias and alias.is_write)


def name_of(node: fx.Node) -> str:
    """The name of the op, or for one that works in place that of its pure form."""
    if not is_op(node):
        return getattr(node.target, "__name__", str(node.target))
    name = schema_of(node).name.partition("::")[2]
    return name if name.endswith("__") else name.removesuffix("_")


def entry_of(node: fx.Node) -> str | None:
    """The node's key in the table of translations."""
    if not is_op(node) or schema_of(node).name.partition("::")[0] not in ("aten", "plait"):
        return None
    names = (f"{name_of(node)}.{schema_of(node).overload_name or 'default'}", name_of(node))
    return next((name for name in names if name in TRANSLATIONS), None)


def example_of(node: Any) -> Any:
    """The fake tensor or the symbolic number that a node gave in the trace, or the first of them."""
    example = node.meta.get("val") if isinstance(node, fx.Node) else None
    return example[0] if isinstance(example, list | tuple) and example else example


def base_of(node: fx.Node) -> fx.Node | None:
    """The earlier node whose memory this one views, if any."""
    first: Any = node.args[0] if node.args else None
    if node.target is operator.getitem:
        return first if base_of(first) else None
    mine, other = example_of(node), example_of(first)
    if not isinstance(mine, Tensor) or not isinstance(other, Tensor):
        return None
    return first if is_in_place(node) or mine.untyped_storage()._cdata == other.untyped_storage()._cdata else None


def root_of(node: fx.Node) -> fx.Node:
    while base := base_of(node):
        node = base
    return node


def statistics_of(node: fx.Node) -> list[Any]:
    """The running statistics that a node updates."""
    is_updating = name_of(node) == "batch_norm" and node.args[5] and node.args[3] is not None
    return list(node.args[3:5]) if is_updating else []


def live_nodes(graph: fx.Graph) -> list[fx.Node]:
    """The nodes that the loss needs, and those that change a tensor."""
    live: set[fx.Node] = set()
    for node in reversed(graph.nodes):
        if node in live or node.op == "output" or statistics_of(node) or (is_op(node) and schema_of(node).is_mutable):
            live.update([node, *node.all_input_nodes])
    return [node for node in graph.nodes if node in live]


def readers_of(node: fx.Node) -> list[tuple[fx.Node, fx.Node]]:
    """The nodes that read a tensor or its parts, each with the node that it reads."""
    cuts = ("split", "split_with_sizes", "chunk", "slice", "getitem")
    return [pair for user in node.users for pair in (readers_of(user) if name_of(user) in cuts else [(user, node)])]


def preferred_order(nodes: list[fx.Node]) -> list[int]:
    """The order in which to store the axes of a parameter, so that its layers need not transpose it."""
    rank = example_of(nodes[0]).dim()
    readers = [(name_of(user), user, read) for node in nodes for user, read in readers_of(node)]
    # The module's own calls of `view` have to keep working.
    if rank >= 2 and not any(name in ("view", "view_as", "embedding") for name, _, _ in readers):
        for name, user, read in readers:
            is_layer = (name == "linear" or name.startswith("conv")) and user.args[1] is read
            if is_layer or name == "recurrent" or name.endswith("_cell"):
                return [*range(2, rank), 1, 0]
    return list(range(rank))
