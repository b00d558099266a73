"""Ops that pick elements by integers or by masks."""

from math import prod
from typing import Any

import numpy as np

import plait as pl
from plait.torch._errors import require
from plait.torch._layout import View, common_layout, is_batched
from plait.torch._ops.elementwise import where
from plait.torch._ops.reductions import reduce
from plait.torch._ops.shapes import fixed, take
from plait.torch._ops.table import Call, reals, translates


def look_up(table: View, indices: View) -> View:
    """Replaces the table's first axis by the axes of the indices."""
    fixed(table, 0)
    layout = common_layout([indices])
    return layout.view(pl.gather(table.arranged(*range(table.rank)), indices.laid(layout)), table.rank - 1)


@translates("embedding")
def embedding(call: Call, table: View, ids: View, padding: int, by_frequency: bool, sparse: bool) -> View:
    require(not by_frequency, "has scale_grad_by_freq")
    rows = look_up(table, ids)
    if padding < 0:
        return rows
    is_padding = call.integers("equal", ids, padding).unsqueeze(-1)
    return reals(lambda hidden, row: pl.where(hidden, pl.stop_gradient(row), row), is_padding, rows)


@translates("one_hot")
def one_hot(call: Call, labels: View, classes: int) -> View:
    require(not is_batched(classes), "has a class for each row")
    layout = common_layout([labels])
    return layout.view(pl.one_hot(labels.laid(layout), classes), 1)


@translates("gather", "take_along_dim")
def gather_along(call: Call, x: View, *arguments: Any, sparse_grad: bool = False) -> View:
    axis, indices = arguments if call.name == "gather" else arguments[::-1]
    if call.name == "gather":
        for other, size in enumerate(indices.shape):
            x = x if other == axis % x.rank else x.narrow(other, 0, size)
    return pick(call, x, axis, indices)


def pick(call: Call, x: View, axis: int, indices: View) -> View:
    """torch.gather, for indices that broadcast against `x` in the other axes."""
    chosen = one_hot(call, indices.move(axis, -1), fixed(x, axis))
    return reduce(pl.sum, reals(pl.where, chosen, x.move(axis, -1).unsqueeze(-2), 0), [-1]).move(-1, axis)


@translates("index_select")
def index_select(call: Call, x: View, axis: int, indices: View) -> View:
    indices = indices.reshape([prod(indices.shape)])
    return (
        look_up(x.move(axis, 0), indices).move(0, axis)
        if is_batched(indices.shape[0])
        else take(call, x, axis, indices)
    )


def from_start(call: Call, indices: View, size: int) -> View:
    """Counts negative indices from the end. A run fails if one is out of range."""
    return look_up(call.view(np.tile(np.arange(size), 2)), call.integers("add", indices, size))


@translates("index.Tensor")
def index(call: Call, x: View, indices: list[View | None]) -> View:
    given = {axis: part for axis, part in enumerate(indices) if part is not None}
    require(all(part.is_integer for part in given.values()), "has a mask; use torch.where or masked_fill")
    if (
        list(given) == [0, 1]
        and given[0] in call.target.row_numbers
        and given[0].shape == given[1].shape == x.shape[:1]
    ):
        positions = from_start(call, given[1], fixed(x, 1)).reshape([x.shape[0], *[1] * (x.rank - 1)])
        return pick(call, x, 1, positions).reshape(call.shape)
    flat = call.view(0)
    for axis, part in given.items():
        size = fixed(x, axis)
        flat = call.integers("add", call.integers("multiply", flat, size), from_start(call, part, size))
    others = [axis for axis in range(x.rank) if axis not in given]
    table = x.permute([*given, *others]).reshape([prod(x.shape[a] for a in given), *(x.shape[a] for a in others)])
    # The axes of the indices take the place of neighbouring axes, and otherwise come first.
    place = min(given) if max(given) - min(given) < len(given) else 0
    return index_select(call, table.move(0, place), place, flat).reshape(call.shape)


@translates("index_put")
def index_put(call: Call, x: View, indices: list[View | None], value: View, accumulate: bool) -> View:
    mask = indices[-1]
    is_masked = mask is not None and not mask.is_integer and not any(indices[:-1])
    require(
        is_masked and not value.sizes and not accumulate, "does more than set the elements under a mask to one number"
    )
    assert mask is not None
    trailing = x.rank - (len(indices) - 1) - mask.rank
    return where(call, mask.reshape([*mask.shape, *[1] * trailing]), value.reshape([]), x)


@translates("scatter.value")
def scatter(call: Call, x: View, axis: int, indices: View, value: Any) -> View:
    hits = reduce(pl.max, one_hot(call, indices.move(axis, -1), fixed(x, axis)), [-2]).move(-1, axis)
    require(hits.shape == x.shape, "has indices for only a part of its tensor")
    return where(call, hits, value, x)


@translates("triu", "tril")
def triangle(call: Call, x: View, diagonal: int) -> View:
    return where(call, call.view(getattr(np, call.name)(np.ones((fixed(x, -2), fixed(x, -1))), diagonal)), x, 0)


@translates("diagonal")
def diagonal(call: Call, x: View, offset: int, first: int, second: int) -> View:
    rows, columns = fixed(x, first), fixed(x, second)
    last = x.permute(
        [*(axis for axis in range(x.rank) if axis not in (first % x.rank, second % x.rank)), first, second]
    )
    positions = np.arange(rows * columns).reshape(rows, columns).diagonal(offset)
    return take(call, last.reshape([*last.shape[:-2], rows * columns]), -1, positions)


@translates("diag")
def diag(call: Call, x: View, offset: int) -> View:
    if x.rank == 2:
        return diagonal(call, x, offset, 0, 1)
    require(offset == 0, "has an offset")
    return where(call, call.view(np.eye(fixed(x, 0))), x, 0)
