"""Arithmetic, comparisons and activations. At a kink, each has the slope that PyTorch gives it."""

import math
import operator
from collections.abc import Callable
from typing import Any

import torch

import plait as pl
from plait import Value
from plait.torch._errors import require
from plait.torch._layout import View
from plait.torch._ops.table import Call, reals, translates

SELU_ALPHA, SELU_SCALE = 1.6732632423543772, 1.0507009873554805


def floor(x: Value) -> Value:
    whole = pl.to_real(pl.to_integer(x))
    return pl.where(pl.abs(x) < 2.0**53, whole - (whole > x), pl.stop_gradient(x))


def trunc(x: Value) -> Value:
    return pl.sign(x) * floor(pl.abs(x))


def round_to_even(x: Value) -> Value:
    below = floor(x)
    return below + pl.where(pl.equal(x - below, 0.5), below - 2 * floor(below / 2), x - below > 0.5)


def expm1(x: Value) -> Value:
    # Near zero, exp(x) - 1 would lose its digits.
    half = pl.tanh(pl.minimum(x, 1) / 2)
    return pl.where(x < 1, 2 * half / (1 - half), pl.exp(x) - 1)


def elu(x: Value, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> Value:
    return scale * pl.where(x > 0, x, alpha * expm1(pl.minimum(x, 0) * input_scale))


def hardtanh(x: Value, low: float, high: float) -> Value:
    return pl.minimum(high, pl.maximum(low, x))


def softplus(x: Value, beta: float, threshold: float) -> Value:
    return pl.where(x * beta > threshold, x, pl.softplus(x * beta) / beta)


def logit(x: Value, margin: float | None) -> Value:
    x = x if margin is None else pl.clip(x, margin, 1 - margin)
    return pl.log(x / (1 - x))


def nan_to_num(x: Value, nan: float | None, high: float | None, low: float | None, largest: float) -> Value:
    x = pl.where(pl.equal(x, math.inf), largest if high is None else high, x)
    x = pl.where(pl.equal(x, -math.inf), -largest if low is None else low, x)
    return pl.where(pl.equal(x, x), x, nan or 0.0)


def is_true(x: Any) -> Any:
    return pl.not_equal(x, 0) if isinstance(x, Value) else float(x != 0)


FORMULAS: dict[str, Callable[..., Value]] = {
    **{name: getattr(pl, name) for name in ("sigmoid", "tanh", "relu", "silu", "sqrt", "sign", "exp", "log", "log1p")},
    **{name: getattr(pl, name) for name in ("erf", "sin", "cos")},
    "rsqrt": lambda x: 1 / pl.sqrt(x),
    "reciprocal": lambda x: 1 / x,
    "log2": lambda x: pl.log(x) / math.log(2),
    "log10": lambda x: pl.log(x) / math.log(10),
    "exp2": lambda x: pl.exp(x * math.log(2)),
    "expm1": expm1,
    "tan": lambda x: pl.sin(x) / pl.cos(x),
    "sinh": lambda x: (expm1(x) - expm1(-x)) / 2,
    "cosh": lambda x: (pl.exp(x) + pl.exp(-x)) / 2,
    "floor": floor,
    "ceil": lambda x: -floor(-x),
    "trunc": trunc,
    "round.default": round_to_even,
    "logit": logit,
    "leaky_relu": lambda x, slope: pl.where(x > 0, x, slope * x) if not 0 <= slope <= 1 else pl.leaky_relu(x, slope),
    "hardsigmoid": lambda x: hardtanh(x + 3, 0, 6) / 6,
    "hardswish": lambda x: x * hardtanh(x + 3, 0, 6) / 6,
    "hardshrink": lambda x, limit: pl.where(pl.abs(x) > limit, x, 0),
    "softshrink": lambda x, limit: pl.sign(x) * pl.relu(pl.abs(x) - limit),
    "threshold": lambda x, limit, value: pl.where(x <= limit, value, x),
    "elu": elu,
    "celu": lambda x, alpha: elu(x, alpha, 1, 1 / alpha),
    "selu": lambda x: elu(x, SELU_ALPHA, SELU_SCALE),
    "softplus": softplus,
    "mish": lambda x: x * pl.tanh(pl.softplus(x)),
    "log_sigmoid": lambda x: -pl.softplus(-x),
    "lerp": lambda a, b, share: a + share * (b - a),
    "logaddexp": lambda a, b: pl.where(a > b, a, b) + pl.softplus(pl.where(a > b, b - a, a - b)),
    "xlogy": lambda a, b: a * pl.log(pl.where(pl.equal(a, 0) * (b <= 0), 1, b)),
    "isnan": lambda x: pl.not_equal(x, x),
    "isinf": lambda x: pl.equal(pl.abs(x), math.inf),
    "isfinite": lambda x: pl.abs(x) < math.inf,
    "logical_not": lambda x: pl.equal(x, 0),
    "logical_and": lambda a, b: is_true(a) * is_true(b),
    "logical_or": lambda a, b: pl.maximum(is_true(a), is_true(b)),
    "logical_xor": lambda a, b: pl.not_equal(is_true(a), is_true(b)),
}
BITWISE = {"bitwise_not": "logical_not"} | {
    spelling.format(name): f"logical_{name}"
    for name in ("and", "or", "xor")
    for spelling in ("bitwise_{}", "__{}__", "__i{}__")
}


@translates(*FORMULAS)
def formula(call: Call, *operands: Any) -> View:
    require(not call.gives_integers, "is applied to integers")
    return reals(FORMULAS.get(call.name) or FORMULAS[f"{call.name}.default"], *operands)


@translates(*BITWISE)
def bitwise(call: Call, *operands: Any) -> View:
    require(call.dtype == torch.bool, "is applied to integers")
    return reals(FORMULAS[BITWISE[call.name]], *operands)


@translates("hardtanh", "relu6")
def limit(call: Call, x: View, low: float = 0, high: float = 6) -> View:
    if low == 0 and call.feeds_convolutions:
        # Only a clip fuses with a batch norm, but its slope is 1 at its limits. So the limit moves just above 0, by
        # less than any sum can show.
        return reals(pl.clip, x, torch.finfo(call.dtype).tiny, high)
    return reals(hardtanh, x, low, high)


@translates("gelu")
def gelu(call: Call, x: View, approximate: str = "none") -> View:
    return x.map(lambda value: pl.gelu(value, "exact" if approximate == "none" else "tanh"))


@translates("prelu")
def prelu(call: Call, x: View, slopes: View) -> View:
    by_channel = slopes.reshape([*slopes.sizes, *[1] * (x.rank - 2)])
    return reals(lambda value, slope: pl.where(value > 0, value, slope * value), x, by_channel)


@translates("glu")
def glu(call: Call, x: View, axis: int) -> View:
    half = x.shape[axis] // 2
    return reals(lambda a, b: a * pl.sigmoid(b), x.narrow(axis, 0, half), x.narrow(axis, half, 2 * half))


@translates("nan_to_num")
def replace_non_finite(call: Call, x: View, *replacements: float | None) -> View:
    return reals(nan_to_num, x, *replacements, torch.finfo(call.dtype).max)


@translates("mul", "multiply")
def multiply(call: Call, a: Any, b: Any) -> View:
    return call.integers("multiply", a, b) if call.gives_integers else reals(operator.mul, a, b)


def scaled(call: Call, x: Any, factor: Any) -> Any:
    if isinstance(x, View) or isinstance(factor, View):
        return x if factor == 1 else multiply(call, x, factor)
    return x * factor


@translates("add")
def add(call: Call, a: Any, b: Any, alpha: Any = 1) -> View:
    b = scaled(call, b, alpha)
    if call.gives_integers:
        return call.integers("add", a, b)
    return reals(pl.maximum if call.dtype == torch.bool else operator.add, a, b)


@translates("sub", "subtract")
def subtract(call: Call, a: Any, b: Any, alpha: Any = 1) -> View:
    b = scaled(call, b, alpha)
    return call.integers("subtract", a, b) if call.gives_integers else reals(operator.sub, a, b)


translates("rsub")(lambda call, a, b, alpha=1: subtract(call, b, a, alpha))
translates("neg", "negative")(lambda call, x: subtract(call, 0, x) if x.is_integer else x.map(operator.neg))
translates("square")(lambda call, x: multiply(call, x, x) if x.is_integer else x.map(pl.square))
translates("abs")(lambda call, x: call.integers("maximum", x, subtract(call, 0, x)) if x.is_integer else x.map(pl.abs))
translates("addcmul")(lambda call, x, a, b, value=1: add(call, x, multiply(call, a, b), value))


@translates("div", "divide", "true_divide")
def divide(call: Call, a: Any, b: Any, rounding_mode: str | None = None) -> View:
    if call.gives_integers:
        return call.integers("divide", subtract(call, a, remainder(call, a, b)) if rounding_mode == "floor" else a, b)
    quotient = reals(operator.truediv, a, b)
    return quotient.map(floor if rounding_mode == "floor" else trunc) if rounding_mode else quotient


translates("addcdiv")(lambda call, x, a, b, value=1: add(call, x, divide(call, a, b), value))
translates("floor_divide")(lambda call, a, b: divide(call, a, b, "floor"))


@translates("remainder")
def remainder(call: Call, a: Any, b: Any) -> View:
    return call.integers("modulo", a, b) if call.gives_integers else reals(lambda x, y: x - y * floor(x / y), a, b)


@translates("pow")
def power(call: Call, a: Any, b: Any) -> View:
    if call.gives_integers:
        return call.integers("power", a, b)
    return reals(pl.square, a) if b == 2 else reals(pl.pow, a, b)


@translates("maximum", "minimum", "max.other", "min.other")
def extreme(call: Call, a: View, b: View) -> View:
    name = "maximum" if call.name.startswith("max") else "minimum"
    if call.gives_integers:
        return call.integers(name, a, b)
    choose = getattr(pl, name)
    return reals(lambda x, y: choose(x, y) / 2 + choose(y, x) / 2, a, b)  # At a tie, both get half of the gradient.


@translates("clamp", "clip", "clamp_min")
def clamp(call: Call, x: View, low: Any = None, high: Any = None) -> View:
    for name, limit in (("maximum", low), ("minimum", high)):
        if limit is not None:
            x = call.integers(name, x, limit) if call.gives_integers else reals(getattr(pl, name), x, limit)
    return x


translates("clamp_max")(lambda call, x, high: clamp(call, x, None, high))


@translates("eq", "ne", "lt", "le", "gt", "ge")
def compare(call: Call, a: Any, b: Any) -> View:
    name = call.name
    if not all(x.is_integer if isinstance(x, View) else isinstance(x, int) for x in (a, b)):
        return reals({"eq": pl.equal, "ne": pl.not_equal}.get(name) or getattr(operator, name), a, b)
    if name in ("eq", "ne"):
        same = call.integers("equal", a, b).real()
        return same if name == "eq" else same.map(lambda value: 1 - value)
    return call.integers("less" if name[1] == "t" else "less_equal", *((a, b) if name[0] == "l" else (b, a)))


@translates("where.self", "where.ScalarSelf", "where.ScalarOther", "where.Scalar")
def where(call: Call, condition: View, a: Any, b: Any) -> View:
    if call.gives_integers:
        return add(call, b, multiply(call, condition, subtract(call, a, b)))
    return reals(pl.where, condition, a, b)


translates("masked_fill")(lambda call, x, mask, value: where(call, mask, value, x))
translates("detach")(lambda call, x: x if x.is_integer else x.map(pl.stop_gradient))


@translates("to", "_to_copy", "type_as")
def convert(call: Call, x: View, *_: Any, **__: Any) -> View:
    return reals(is_true, x) if call.dtype == torch.bool else x
