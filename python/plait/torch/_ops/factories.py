"""Ops that make tensors from nothing but a shape, and noise."""

from typing import Any

import torch

import plait as pl
from plait.torch._errors import require
from plait.torch._layout import ROWS, View, dims, is_batched
from plait.torch._ops.elementwise import convert
from plait.torch._ops.table import Call, reals, translates


def filled(call: Call, number: Any, like: View | None = None) -> View | torch.Tensor:
    """The result is a real tensor if its shape allows that, so that PyTorch can fold the ops that follow."""
    if isinstance(number, View):
        return convert(call, number).expand(call.shape)
    if not any(map(is_batched, call.shape)):
        return torch.full(call.shape, number, dtype=call.dtype)
    scalar = call.view(torch.full((), number, dtype=call.dtype))
    if like is None:
        return scalar.expand(call.shape)
    return like.map(lambda value: pl.broadcast_to(scalar.value, value.shape))


translates("zeros", "empty", "new_zeros", "new_empty")(lambda call, *_: filled(call, 0))
translates("ones", "new_ones")(lambda call, *_: filled(call, 1))
translates("full", "new_full", "scalar_tensor")(lambda call, *arguments: filled(call, arguments[-1]))
translates("zeros_like", "empty_like", "zero")(lambda call, x: filled(call, 0, x))
translates("ones_like")(lambda call, x: filled(call, 1, x))
translates("full_like", "fill")(lambda call, x, number: filled(call, number, x))
translates("copy")(lambda call, x, source, *_: filled(call, call.view(source)))


@translates("arange.default")
def arange(call: Call, end: Any) -> View:
    require(call.shape == (ROWS,), "does not count the rows of the batch")
    ones = pl.broadcast_to(call.target.graph.constant(1.0), [pl.batch])
    numbers = View.of(pl.cumsum(ones, 0) - 1)
    call.target.row_numbers.append(numbers.integer())
    return call.target.row_numbers[-1] if call.gives_integers else numbers


def noise(call: Call, normal: bool, like: View | None = None) -> View:
    call.target.is_random = True
    zero = call.target.graph.constant(0.0)
    layout = like or View.of(zero).expand(call.shape)
    sample = pl.random_normal_like if normal else pl.random_uniform_like
    return layout.map(lambda _: sample(pl.broadcast_to(zero, dims(layout.sizes))))


translates("rand", "randn")(lambda call, shape: noise(call, call.name == "randn"))
translates("rand_like", "randn_like")(lambda call, x: noise(call, call.name == "randn_like", x))
translates("uniform")(lambda call, x, low, high: noise(call, False, x).map(lambda u: low + (high - low) * u))
translates("exponential")(
    lambda call, x, rate: noise(call, False, x).map(lambda u: -pl.log(pl.maximum(u, 2.0**-25)) / rate)
)


@translates("normal")
def normal(call: Call, *arguments: Any) -> View:
    mean, deviation = [argument for argument in arguments if not isinstance(argument, list)][-2:]
    return reals(lambda z, m, s: pl.stop_gradient(m + s * z), noise(call, True), mean, deviation)


@translates("bernoulli")
def bernoulli(call: Call, x: View, probability: Any = None) -> View:
    chance = x if probability is None else probability
    return reals(lambda u, p: pl.stop_gradient(u < p), noise(call, False, x), chance)


@translates("dropout")
def dropout(call: Call, x: View, probability: float, training: bool) -> View:
    if not training or probability == 0:
        return x
    call.target.is_random = True
    return x.map(lambda value: value * 0 if probability == 1 else pl.dropout(value, probability))


@translates("feature_dropout")
def feature_dropout(call: Call, x: View, probability: float, training: bool) -> View:
    ones = call.view(1.0).expand([*x.shape[:2], *[1] * (x.rank - 2)])
    return reals(lambda a, b: a * b, x, dropout(call, ones, probability, training)) if training else x
