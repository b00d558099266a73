"""PyTorch's tensors as views of plait's values.

Permuting or reshaping a view only changes its description. Elements move when an op needs them in another order, so
images stay channels-last between convolutions, and sequences stay batch-first between attention layers.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import Any

import plait as pl
from plait.torch._errors import require

# This prime stands for the batch size. Sizes are then plain integers, of which just the batched ones are its multiples.
ROWS = 2**61 - 1


def is_batched(size: int) -> bool:
    return size != 0 and size % ROWS == 0


def dims(sizes: Iterable[int]) -> list[int | pl.Dim]:
    return [pl.batch * (size // ROWS) if is_batched(size) else size for size in sizes]


def sizes_of(value: pl.Value) -> tuple[int, ...]:
    return tuple(size if isinstance(size, int) else size.factor * ROWS for size in value.shape)


def reshaped(value: pl.Value, sizes: Sequence[int]) -> pl.Value:
    return value if sizes_of(value) == tuple(sizes) else pl.reshape(value, dims(sizes))


def inverse(order: Sequence[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


@dataclass(frozen=True, eq=False)
class Layout:
    """How a tensor's axes lie in memory. Each axis is a product of factors, which need not be neighbours there."""

    sizes: tuple[int, ...]  # These are the factors in the order of memory. None is 1.
    axes: tuple[tuple[int, ...], ...]  # Each axis lists its positions in `sizes`, the slowest first.

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(prod(self.sizes[factor] for factor in axis) for axis in self.axes)

    @property
    def rank(self) -> int:
        return len(self.axes)

    @property
    def factors(self) -> list[int]:
        return [factor for axis in self.axes for factor in axis]

    @property
    def order(self) -> list[int]:
        """The axes as they lie in memory, as far as they do not interleave."""
        return sorted(range(self.rank), key=lambda axis: min(self.axes[axis], default=len(self.sizes)))

    def view(self, value: pl.Value, keep: int = 0) -> "View":
        """Describes a value that has this layout, followed by `keep` more axes."""
        sizes, axes = list(self.sizes), list(self.axes)
        for size in sizes_of(value)[value.rank - keep :]:
            axes.append((len(sizes),) if size != 1 else ())
            sizes += [size] if size != 1 else []
        return View(tuple(sizes), tuple(axes), value)


@dataclass(frozen=True, eq=False)
class View(Layout):
    """A tensor whose elements are those of `value`, whatever shape that has."""

    value: pl.Value
    shortcuts: dict[tuple[int, int], "View"] = field(default_factory=dict)  # Cheaper ways to (axis, position).

    @staticmethod
    def of(value: pl.Value, order: Sequence[int] | None = None) -> "View":
        """The tensor whose axis `order[i]` is axis i of the value."""
        plain = Layout((), ()).view(value, value.rank)
        return plain if order is None else plain.permute(inverse(order))

    @property
    def is_integer(self) -> bool:
        return self.value.kind == "integer"

    def map(self, function: Callable[[pl.Value], pl.Value]) -> "View":
        return View(self.sizes, self.axes, function(self.value))

    def real(self) -> "View":
        return self.map(pl.to_real) if self.is_integer else self

    def integer(self) -> "View":
        return self if self.is_integer else self.map(pl.to_integer)

    def permute(self, order: Sequence[int]) -> "View":
        return View(self.sizes, tuple(self.axes[axis] for axis in order), self.value)

    def move(self, axis: int, to: int) -> "View":
        order = list(range(self.rank))
        order.insert(to % self.rank, order.pop(axis))
        return self.permute(order)

    def unsqueeze(self, axis: int) -> "View":
        axis %= self.rank + 1
        return View(self.sizes, (*self.axes[:axis], (), *self.axes[axis:]), self.value)

    def reshape(self, shape: Sequence[int]) -> "View":
        if tuple(shape) == self.shape:
            return self
        require(0 not in shape, "gives an empty tensor")
        runs: list[list[int]] = []  # A run of factors that follow each other in memory can be cut anywhere.
        for factor in self.factors:
            if runs and runs[-1][-1] == factor - 1:
                runs[-1].append(factor)
            else:
                runs.append([factor])
        left = [(run[0], prod(self.sizes[factor] for factor in run)) for run in reversed(runs)]
        pieces: list[tuple[int, int, int]] = []  # Each has its run's place in memory, its axis and its size.
        for axis, needed in enumerate(shape):
            while needed > 1:
                place, size = left.pop()
                piece = min(size, needed)
                if size % piece or needed % piece:
                    return View.of(self.arranged(*range(self.rank))).reshape(shape)
                pieces.append((place, axis, piece))
                left += [(place, size // piece)] if size > piece else []
                needed //= piece
        stored = sorted(range(len(pieces)), key=lambda i: pieces[i][0])
        axes = (tuple(stored.index(i) for i, p in enumerate(pieces) if p[1] == axis) for axis in range(len(shape)))
        return View(tuple(pieces[i][2] for i in stored), tuple(axes), self.value)

    def arranged(self, *groups: int | Sequence[int]) -> pl.Value:
        """A value with one axis for each of the given axes, or groups of axes."""
        parts = [[f for a in ([group] if isinstance(group, int) else group) for f in self.axes[a]] for group in groups]
        order = [factor for part in parts for factor in part]
        value = self.value if order == sorted(order) else pl.transpose(reshaped(self.value, self.sizes), order)
        return reshaped(value, [prod(self.sizes[factor] for factor in part) for part in parts])

    def laid(self, layout: Layout, keep: int = 0) -> pl.Value:
        """A value that broadcasts against `layout`, followed by this view's last `keep` axes."""
        shape = (1,) * (layout.rank + keep - self.rank) + self.shape
        fine = [
            layout.sizes[f] if size != 1 else 1 for axis, size in zip(layout.axes, shape, strict=False) for f in axis
        ]
        split = self.reshape([*fine, *shape[layout.rank :]])
        return split.arranged(*inverse(layout.factors), *range(len(fine), split.rank))

    def along(self, axis: int, function: Callable[[pl.Value], pl.Value]) -> "View":
        """Applies a function of a value's last axis along any axis. The value has at least two axes."""
        last = self.move(axis, -1)
        layout = common_layout([last], 1)
        value = last.laid(layout, 1)
        return layout.view(function(value if layout.sizes else reshaped(value, [1, *sizes_of(value)])), 1).move(
            -1, axis
        )

    def expand(self, shape: Sequence[int]) -> "View":
        if prod(shape) == prod(self.sizes):
            return self.reshape(shape)
        layout = common_layout([self], shape=shape)
        return layout.view(pl.broadcast_to(self.laid(layout), dims(layout.sizes)))

    def narrow(self, axis: int, begin: int, end: int) -> "View":
        size = self.shape[axis]
        if (begin, end) == (0, size):
            return self
        require(not is_batched(size), "takes a part of the batch")
        require(begin < end, "gives an empty tensor")
        whole = self if len(self.axes[axis]) == 1 else View.of(self.arranged(*self.order), self.order)
        [factor] = whole.axes[axis]
        # The value keeps its shape if the factor is the slowest of one of its axes, where rewrite rules expect slices.
        actual, before = sizes_of(whole.value), prod(whole.sizes[:factor])
        fitting = [i for i, length in enumerate(actual) if prod(actual[:i]) == before and length % size == 0]
        if fitting and not is_batched(actual[fitting[0]]):
            stride = actual[fitting[0]] // size
            value = pl.slice(whole.value, fitting[0], begin * stride, end * stride)
        else:
            value = pl.slice(reshaped(whole.value, whole.sizes), factor, begin, end)
        if end - begin > 1:
            return View((*whole.sizes[:factor], end - begin, *whole.sizes[factor + 1 :]), whole.axes, value)
        axes = tuple(tuple(f - (f > factor) for f in factors if f != factor) for factors in whole.axes)
        return View(whole.sizes[:factor] + whole.sizes[factor + 1 :], axes, value)


def leader(views: Sequence[View], keep: int = 0) -> View:
    """The view whose layout the others should take: the largest, and of those one that an op has already arranged."""
    return max(views, key=lambda view: (prod(view.shape[: view.rank - keep]), view.factors != sorted(view.factors)))


def common_layout(views: Sequence[View], keep: int = 0, shape: Sequence[int] = ()) -> Layout:
    """A layout with the batch first, for the broadcast of `shape` and the views without their last `keep` axes."""
    rank = max(len(shape), *(view.rank - keep for view in views))
    pieces: list[tuple[int, int, int]] = []  # Each has its axis, its place in that axis and its size.

    def add(axis: int, sizes: Sequence[int]) -> None:
        if all(piece[0] != axis for piece in pieces):
            at = next((i for i, piece in enumerate(pieces) if piece[0] > axis), len(pieces))
            pieces[at:at] = [(axis, place, size) for place, size in enumerate(sizes) if size != 1]

    first = leader(views, keep)
    own = enumerate(first.axes[: first.rank - keep], rank + keep - first.rank)
    for factor, axis, place in sorted((f, axis, place) for axis, factors in own for place, f in enumerate(factors)):
        pieces.append((axis, place, first.sizes[factor]))
    for view in views:
        for axis, factors in enumerate(view.axes[: view.rank - keep], rank + keep - view.rank):
            add(axis, [view.sizes[factor] for factor in factors])
    for axis, size in enumerate(shape, rank - len(shape)):
        add(axis, [size])
    pieces.sort(key=lambda piece: not is_batched(piece[2]))
    axes = (tuple(pieces.index(piece) for piece in sorted(pieces) if piece[0] == axis) for axis in range(rank))
    return Layout(tuple(piece[2] for piece in pieces), tuple(axes))


def combine(function: Callable[..., pl.Value], *operands: Any) -> View:
    """Applies an elementwise function to views, which broadcast, and to any other arguments as they are."""
    views = [operand for operand in operands if isinstance(operand, View)]
    layout, first = common_layout(views), leader(views)
    count = prod(layout.sizes)
    # Without broadcasting the leader keeps its shape, so that no reshape parts it from the op that it could fuse with.
    flat = all(prod(view.sizes) in (1, count) for view in views) and first.sizes == layout.sizes

    def value_of(view: View) -> pl.Value:
        if not view.sizes:
            return reshaped(view.value, ())
        if flat:
            return view.value if view is first else reshaped(view.laid(layout), sizes_of(first.value))
        value = view.laid(layout)
        sizes = sizes_of(value)
        return reshaped(value, sizes[next(i for i, size in enumerate(sizes) if size != 1) :])

    return layout.view(function(*(value_of(x) if isinstance(x, View) else x for x in operands)))
