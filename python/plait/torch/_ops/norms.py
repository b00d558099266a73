"""The normalizations."""

from collections.abc import Callable
from math import prod
from typing import Any

import torch

import plait as pl
from plait import Value
from plait.torch._errors import require
from plait.torch._layout import View
from plait.torch._ops.reductions import norm
from plait.torch._ops.table import Call, reals, translates


def vector(call: Call, given: View | None, size: int, default: float) -> Value:
    return (given or call.view(torch.full((size,), default))).reshape([size]).arranged(0)


def channels_last(x: View, function: Callable[[Value], Value]) -> View:
    order = [0, *range(2, x.rank), 1]
    return View.of(function(x.arranged(*order)), order)


@translates("batch_norm")
def batch_norm(call: Call, x: View, weight: View | None, bias: View | None, *options: Any) -> View:
    mean, variance, training, momentum, epsilon, _ = options
    scale, shift = vector(call, weight, x.shape[1], 1.0), vector(call, bias, x.shape[1], 0.0)

    def normalize(value: Value) -> Value:
        if not training:
            factor = scale / pl.sqrt(variance.arranged(0) + epsilon)
            return (value - mean.arranged(0)) * factor + shift
        if mean is None:
            return pl.standardize(value, range(value.rank - 1), epsilon) * scale + shift
        result = pl.batch_norm(value, scale, shift, mean.value, variance.value, momentum=momentum, epsilon=epsilon)
        call.target.updating.append(result)
        return result

    return x.along(1, normalize)


@translates("group_norm")
def group_norm(
    call: Call, x: View, groups: int, weight: View | None, bias: View | None, epsilon: float, *_: Any
) -> View:
    scale, shift = vector(call, weight, x.shape[1], 1.0), vector(call, bias, x.shape[1], 0.0)
    return channels_last(x, lambda value: pl.group_norm(value, scale, shift, groups, epsilon))


@translates("instance_norm")
def instance_norm(call: Call, x: View, weight: View | None, bias: View | None, *options: Any) -> View:
    mean, _, from_input, _, epsilon, _ = options
    if not from_input:
        return batch_norm(call, x, weight, bias, *options)
    require(mean is None, "tracks running statistics")
    return group_norm(call, x, x.shape[1], weight, bias, epsilon)


def over_last_axes(x: View, sizes: list[int], function: Callable[[Value], Value]) -> View:
    return x.reshape([*x.shape[: -len(sizes)], prod(sizes)]).along(-1, function).reshape(x.shape)


@translates("layer_norm")
def layer_norm(
    call: Call, x: View, sizes: list[int], weight: View | None, bias: View | None, epsilon: float, *_: Any
) -> View:
    scale, shift = vector(call, weight, prod(sizes), 1.0), vector(call, bias, prod(sizes), 0.0)
    return over_last_axes(x, sizes, lambda value: pl.layer_norm(value, scale, shift, epsilon))


@translates("rms_norm")
def rms_norm(call: Call, x: View, sizes: list[int], weight: View | None, epsilon: float | None) -> View:
    scale = vector(call, weight, prod(sizes), 1.0)
    margin = torch.finfo(call.dtype).eps if epsilon is None else epsilon
    return over_last_axes(x, sizes, lambda value: pl.rms_norm(value, scale, margin))


@translates("_weight_norm")
def weight_norm(call: Call, direction: View, length: View, axis: int) -> View:
    others = [other for other in range(direction.rank) if other != axis]
    return reals(lambda v, g, n: v * (g / n), direction, length, norm(call, direction, 2, others, True))
