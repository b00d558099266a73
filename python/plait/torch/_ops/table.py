"""The table of translations, and what each of them gets to see.

A translation takes a `Call` and then the op's arguments, in the order of its schema and with its defaults filled in.
Tensors arrive as views, in which booleans are the reals 0 and 1. The result is converted to the op's type afterwards,
so keywords such as `dtype` are left out.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
import torch

import plait as pl
from plait.torch._layout import View, combine

Function = TypeVar("Function", bound=Callable[..., Any])
TRANSLATIONS: dict[str, Callable[..., Any]] = {}


def translates(*names: str) -> Callable[[Function], Function]:
    """Enters a function for ops, with their in-place forms. A name such as "max.dim" stands for one overload."""

    def enter(function: Function) -> Function:
        TRANSLATIONS.update(dict.fromkeys(names, function))
        return function

    return enter


@dataclass
class Target:
    """The graph that is being built, and what translations note about it."""

    graph: pl.Graph
    has_batch: bool
    is_random: bool = False
    single_row: pl.Value | None = None  # A graph without a batch gets this input of one row, for ops that need rows.
    row_numbers: list[View] = field(default_factory=list)
    updating: list[pl.Value] = field(default_factory=list)  # These update states, even if the loss does not read them.

    def constant(self, values: Any) -> View:
        array = values.detach().numpy() if isinstance(values, torch.Tensor) else np.asarray(values)
        if array.dtype.kind in "iu":
            return View.of(self.graph.constant(array[None].astype(np.int64))).reshape(array.shape)
        return View.of(self.graph.constant(array.astype(np.float64) if array.ndim else float(array)))


@dataclass
class Call:
    """One use of an op, with the shape and the type of its first result."""

    target: Target
    name: str
    shape: tuple[int, ...]
    dtype: torch.dtype
    has_booleans: bool  # Whether an argument is a tensor of booleans.
    feeds_convolutions: bool  # Whether only convolutions read the result.

    @property
    def gives_integers(self) -> bool:
        return not self.dtype.is_floating_point and self.dtype != torch.bool

    def view(self, x: Any) -> View:
        return x if isinstance(x, View) else self.target.constant(x)

    def integers(self, function: Any, a: Any, b: Any) -> View:
        return combine(pl._core._integer_binary, function, self.view(a).integer(), self.view(b).integer())


def reals(function: Callable[..., pl.Value], *operands: Any) -> View:
    """Applies an elementwise function to views and numbers, as reals."""
    return combine(function, *(x.real() if isinstance(x, View) else x if x is None else float(x) for x in operands))
