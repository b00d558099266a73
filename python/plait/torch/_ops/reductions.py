"""Sums, extremes, moments, norms and softmax."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import plait as pl
from plait import Value
from plait.torch._errors import require
from plait.torch._layout import View, reshaped
from plait.torch._ops.table import Call, reals, translates

Axes = int | Sequence[int] | None


def reduce(function: Callable[[Value, list[int]], Value], x: View, axes: Axes = None, keep: bool = False) -> View:
    """Applies a reduction to the factors of some axes, where they lie. No axes mean all."""
    listed = [axes] if isinstance(axes, int) else axes or range(x.rank)
    chosen = {axis % x.rank for axis in listed} if x.rank else set()
    gone = sorted(factor for axis in chosen for factor in x.axes[axis])
    left = [factor for factor in range(len(x.sizes)) if factor not in gone]
    value = x.real().value
    value = function(reshaped(value, x.sizes), gone) if gone else function(reshaped(value, [*x.sizes, 1]), [-1])
    kept = (
        () if i in chosen else tuple(map(left.index, axis)) for i, axis in enumerate(x.axes) if keep or i not in chosen
    )
    return View(tuple(x.sizes[factor] for factor in left), tuple(kept), value)


REDUCTIONS: dict[str, Callable[[Value, list[int]], Value]] = {
    "sum": pl.sum,
    "mean": pl.mean,
    "amax": pl.max,
    "amin": pl.min,
    "logsumexp": pl.logsumexp,
    "any": lambda x, axes: pl.max(pl.not_equal(x, 0), axes),
    "all": lambda x, axes: pl.min(pl.not_equal(x, 0), axes),
    "count_nonzero": lambda x, axes: pl.sum(pl.not_equal(x, 0), axes),
}
translates(*REDUCTIONS)(lambda call, x, axes=None, keep=False: reduce(REDUCTIONS[call.name], x, axes, keep))
translates("max.default", "min.default")(lambda call, x: reduce(getattr(pl, call.name), x))


@translates("max.dim", "min.dim")
def extreme_along(call: Call, x: View, axis: int, keep: bool) -> tuple[View, View]:
    def position(value: Value) -> Value:
        return pl.argmax(value if "max" in call.name else -value)

    def extreme(value: Value) -> Value:
        # Unlike with amax, only the first of equal extremes gets the gradient.
        return pl.sum(pl.where(pl.one_hot(position(value), x.shape[axis]), value, 0), -1, True)

    shape = [1 if i == axis % x.rank else size for i, size in enumerate(x.shape) if keep or i != axis % x.rank]
    real = x.real()
    return real.along(axis, extreme).reshape(shape), real.along(axis, lambda v: position(v)[..., None]).reshape(shape)


@translates("argmax", "argmin")
def position_of_extreme(call: Call, x: View, axis: int | None, keep: bool) -> View:
    x = x.reshape([math.prod(x.shape)]) if axis is None else x
    return extreme_along(call, x, axis or 0, keep)[1].reshape(call.shape)


def root(x: Value, degree: float = 2) -> Value:
    """A root whose slope at 0 is 0, as that of PyTorch's norms is."""
    safe = pl.where(pl.equal(x, 0), 1, x)
    return pl.where(pl.equal(x, 0), 0, pl.sqrt(safe) if degree == 2 else safe ** (1 / degree))


@translates("var", "std", "var_mean", "std_mean")
def variance(call: Call, x: View, *arguments: Any, correction: float | None = None, keepdim: bool = False) -> Any:
    axes = None
    if len(arguments) == 3:
        axes, correction, keepdim = arguments
    elif isinstance(arguments[0], bool):
        correction = arguments[0]
    else:
        axes = arguments[0]

    def spread(value: Value, factors: list[int]) -> Value:
        ones = pl.broadcast_to(value.graph.constant(1.0), [value.shape[factor] for factor in factors])
        squares = pl.sum(pl.square(value - pl.mean(value, factors, True)), factors)
        result = squares / pl.relu(pl.sum(ones) - (1.0 if correction is None else float(correction)))
        return root(result) if call.name.startswith("std") else result

    result = reduce(spread, x, axes, keepdim)
    return (result, reduce(pl.mean, x, axes, keepdim)) if call.name.endswith("mean") else result


@translates("linalg_vector_norm", "norm")
def norm(call: Call, x: View, degree: float | None = 2, axes: Axes = None, keep: bool = False) -> View:
    def formula(value: Value, factors: list[int]) -> Value:
        if degree is None or degree == 2:
            return root(pl.sum(pl.square(value), factors))
        if math.isinf(degree):
            return (pl.max if degree > 0 else pl.min)(pl.abs(value), factors)
        if degree in (0, 1):
            return pl.sum(pl.abs(value) if degree else pl.not_equal(value, 0), factors)
        return root(pl.sum(root(pl.abs(value), 1 / degree), factors), degree)

    return reduce(formula, x, axes, keep)


@translates("linalg_norm")
def vector_or_frobenius_norm(call: Call, x: View, degree: Any, axes: list[int] | None, keep: bool) -> View:
    require(degree in (None, "fro") or len(axes or x.shape) == 1, "is a matrix norm other than Frobenius's")
    return norm(call, x, None if degree == "fro" else degree, axes, keep)


@translates("cosine_similarity")
def cosine_similarity(call: Call, a: View, b: View, axis: int, epsilon: float) -> View:
    shape = reals(pl.maximum, a, b).shape

    def unit(x: View) -> View:
        x = x.expand(shape)
        return reals(lambda v, n: v / (n + pl.stop_gradient(pl.relu(epsilon - n))), x, norm(call, x, 2, axis, True))

    return reduce(pl.sum, reals(lambda u, v: u * v, unit(a), unit(b)), axis)


@translates("pairwise_distance")
def pairwise_distance(call: Call, a: View, b: View, degree: float, epsilon: float, keep: bool = False) -> View:
    return norm(call, reals(lambda u, v: u - v + epsilon, a, b), degree, -1, keep)


@translates("cdist")
def cdist(call: Call, a: View, b: View, degree: float, mode: int | None) -> View:
    return pairwise_distance(call, a.unsqueeze(-2), b.unsqueeze(-3), degree, 0)


translates("cumsum")(lambda call, x, axis: x.real().along(axis, lambda value: pl.cumsum(value, -1)))
translates("softmax", "log_softmax")(lambda call, x, axis, *_: x.real().along(axis, getattr(pl, call.name)))
