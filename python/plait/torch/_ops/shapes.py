"""Ops that reshape, permute, cut, join and pad."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

import plait as pl
from plait.torch._errors import require
from plait.torch._layout import View, is_batched, leader
from plait.torch._ops.table import Call, translates

RESHAPES = (
    *("view.default", "view_as", "_unsafe_view", "reshape", "reshape_as", "flatten", "unflatten", "ravel"),
    *("squeeze", "unsqueeze", "alias", "clone", "contiguous", "lift_fresh_copy"),
)
PERMUTATIONS = ("permute", "transpose", "swapaxes", "swapdims", "t", "numpy_T", "mT", "movedim", "moveaxis")

translates(*RESHAPES)(lambda call, x, *_: x.reshape(call.shape))
translates("expand", "expand_as", "broadcast_to")(lambda call, x, *_, **__: x.expand(call.shape))
translates("broadcast_tensors")(lambda call, parts: [part.expand(call.shape) for part in parts])


def permutation(name: str, rank: int, arguments: Sequence[Any]) -> list[int]:
    """The order of the axes after one of the `PERMUTATIONS`."""
    if name == "permute":
        return [axis % rank for axis in arguments[0]]
    probe = np.empty(range(rank))  # The size of each axis is its number.
    if name in ("movedim", "moveaxis"):
        return list(np.moveaxis(probe, *arguments).shape)
    return list((probe.T if name in ("t", "numpy_T") else np.swapaxes(probe, *(arguments or (-1, -2)))).shape)


translates(*PERMUTATIONS)(lambda call, x, *arguments: x.permute(permutation(call.name, x.rank, arguments)))


def take(call: Call, x: View, axis: int, positions: Any) -> View:
    """Picks a vector of positions along an axis."""
    order = x.order
    return View.of(pl.gather(x.arranged(*order), call.view(positions).arranged(0), order.index(axis % x.rank)), order)


def positions_in(size: int, begin: int | None, end: int | None, step: int) -> range:
    """The positions of a slice. Those in a batched axis would depend on the batch size, unless it takes them all."""
    is_whole = not begin and step == 1 and (end is None or end == size or end >= 2**63 - 1)
    require(is_whole or not any(is_batched(number or 0) for number in (size, begin, end)), "depends on the batch size")
    return range(size) if is_whole else range(size)[begin:end:step]


@translates("slice")
def slice_of(call: Call, x: View, axis: int, begin: int | None, end: int | None, step: int) -> View:
    chosen = positions_in(x.shape[axis], begin, end, step)
    return x.narrow(axis, chosen.start, chosen.stop) if step == 1 else take(call, x, axis, np.array(chosen))


@translates("narrow.default")
def narrow(call: Call, x: View, axis: int, begin: int, length: int) -> View:
    begin += x.shape[axis] if begin < 0 else 0
    return slice_of(call, x, axis, begin, begin + length, 1)


@translates("select")
def select(call: Call, x: View, axis: int, position: int) -> View:
    require(not is_batched(position), "depends on the batch size")
    axis, position = axis % x.rank, position % x.shape[axis]
    return x.shortcuts.get((axis, position)) or x.narrow(axis, position, position + 1).reshape(call.shape)


translates("unbind")(lambda call, x, axis: [select(call, x, axis, i) for i in range(fixed(x, axis))])


def fixed(x: View, axis: int) -> int:
    require(not is_batched(x.shape[axis]), "works along the batch")
    return x.shape[axis]


@translates("split", "split_with_sizes", "chunk", "unsafe_chunk", "unsafe_split")
def split(call: Call, x: View, sizes: int | list[int], axis: int) -> list[View]:
    length = fixed(x, axis)
    cuts = (
        list(accumulate(sizes, initial=0)) if isinstance(sizes, list) else [*range(0, length, call.shape[axis]), length]
    )
    return [x.narrow(axis, begin, end) for begin, end in pairwise(cuts)]


@translates("cat", "concat", "concatenate")
def concat(call: Call, parts: Sequence[View], axis: int) -> View:
    parts = [part.integer() if call.gives_integers else part.real() for part in parts if 0 not in part.shape]
    first = leader(parts)
    axis, order = axis % first.rank, first.order
    fixed(first, axis)
    if first.shape[axis] == 1:  # The new axis goes before the one that follows it, but never before the batch.
        order.remove(axis)
        following = order.index(axis + 1) if axis + 1 in order else len(order)
        order.insert(max(following, int(any(map(is_batched, first.shape)))), axis)
    return View.of(pl.concat([part.arranged(*order) for part in parts], order.index(axis)), order)


translates("stack")(lambda call, parts, axis: concat(call, [part.unsqueeze(axis) for part in parts], axis))
translates("hstack")(lambda call, parts: concat(call, parts, min(1, parts[0].rank - 1)))


@translates("slice_scatter")
def slice_scatter(call: Call, x: View, part: View, axis: int, begin: int | None, end: int | None, step: int) -> View:
    size = x.shape[axis]
    chosen = positions_in(size, begin, end, step)
    if chosen == range(size):
        return part
    if step == 1:
        before = [x.narrow(axis, 0, chosen.start)] if chosen.start else []
        return concat(call, [*before, part, *([x.narrow(axis, chosen.stop, size)] if chosen.stop < size else [])], axis)
    sources = np.arange(size)
    sources[chosen] = size + np.arange(len(chosen))
    return take(call, concat(call, [x, part], axis), axis, sources)


@translates("select_scatter")
def select_scatter(call: Call, x: View, part: View, axis: int, position: int) -> View:
    position %= fixed(x, axis)
    return slice_scatter(call, x, part.unsqueeze(axis), axis, position, position + 1, 1)


@translates("repeat", "tile")
def repeat(call: Call, x: View, counts: list[int]) -> View:
    sizes = (1,) * (len(call.shape) - x.rank) + x.shape
    spread = x.reshape([n for size in sizes for n in (1, size)])
    return spread.expand(
        [n for size, whole in zip(sizes, call.shape, strict=True) for n in (whole // size, size)]
    ).reshape(call.shape)


@translates("repeat_interleave.self_int")
def repeat_interleave(call: Call, x: View, count: int, axis: int | None, output_size: int | None = None) -> View:
    after = x.rank if axis is None else axis % x.rank + 1
    return x.unsqueeze(after).expand([*x.shape[:after], count, *x.shape[after:]]).reshape(call.shape)


@translates("flip")
def flip(call: Call, x: View, axes: list[int]) -> View:
    for axis in axes:
        x = take(call, x, axis, np.arange(fixed(x, axis))[::-1])
    return x


@translates("roll")
def roll(call: Call, x: View, shifts: list[int], axes: list[int]) -> View:
    if not axes:
        return roll(call, x.reshape([np.prod(x.shape, dtype=object)]), shifts, [0]).reshape(call.shape)
    for shift, axis in zip(shifts, axes, strict=True):
        x = take(call, x, axis, np.roll(np.arange(fixed(x, axis)), shift))
    return x


@translates("unfold")
def unfold(call: Call, x: View, axis: int, window: int, step: int) -> View:
    axis %= x.rank
    positions = np.arange(0, fixed(x, axis) - window + 1, step)[:, None] + np.arange(window)
    windows = take(call, x, axis, positions.ravel())
    return windows.reshape([*x.shape[:axis], *positions.shape, *x.shape[axis + 1 :]]).move(axis + 1, -1)


@translates("pad")
def pad(call: Call, x: View, amounts: list[int], mode: str, fill: float | None) -> View:
    before, after = [0] * x.rank, [0] * x.rank
    for axis, low, high in zip(reversed(range(x.rank)), amounts[::2], amounts[1::2], strict=False):
        if low or high:
            x = x.narrow(axis, max(-low, 0), fixed(x, axis) - max(-high, 0))
            before[axis], after[axis] = max(low, 0), max(high, 0)
        if mode != "constant" and (before[axis] or after[axis]):
            kind: Any = {"reflect": "reflect", "replicate": "edge", "circular": "wrap"}[mode]
            x = take(call, x, axis, np.pad(np.arange(x.shape[axis]), (before[axis], after[axis]), kind))
    if mode != "constant":
        return x
    order = x.order
    return View.of(pl.pad(x.arranged(*order), [before[i] for i in order], [after[i] for i in order], fill or 0), order)


translates("constant_pad_nd")(lambda call, x, amounts, fill: pad(call, x, amounts, "constant", fill))


@translates("pixel_shuffle")
def pixel_shuffle(call: Call, x: View, factor: int) -> View:
    blocks = x.reshape([*x.shape[:-3], call.shape[-3], factor, factor, *x.shape[-2:]])
    return blocks.move(-4, -2).move(-4, -1).reshape(call.shape)


@translates("pixel_unshuffle")
def pixel_unshuffle(call: Call, x: View, factor: int) -> View:
    blocks = x.reshape([*x.shape[:-2], call.shape[-2], factor, call.shape[-1], factor])
    return blocks.move(-3, -4).move(-1, -3).reshape(call.shape)
