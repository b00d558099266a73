"""Convolutions, pooling and resizing. plait takes a sequence as an image of one row, and the channels last."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F

import plait as pl
from plait import Value
from plait.torch._errors import require
from plait.torch._layout import View
from plait.torch._ops.products import linear
from plait.torch._ops.shapes import fixed
from plait.torch._ops.table import Call, translates

MAX_RESIZING_WEIGHTS = 1 << 24


def spatial_rank(call: Call) -> int:
    return 1 if "1d" in call.name else 2


def pair(call: Call, numbers: Sequence[int], height: int) -> tuple[int, int]:
    """An option for the height and the width. A sequence has the given height."""
    return (numbers[0] if spatial_rank(call) == 2 else height, numbers[-1])


def on_images(call: Call, x: View, function: Callable[[Value], Value]) -> View:
    x = x if spatial_rank(call) == 2 else x.unsqueeze(-2)
    x = x if x.rank == 4 else x.unsqueeze(0)
    return View.of(function(x.arranged(0, 2, 3, 1)), (0, 2, 3, 1)).reshape(call.shape)


def filters_of(weights: View) -> Value:
    return (weights if weights.rank == 4 else weights.unsqueeze(2)).arranged(2, 3, 1, 0)


def biased(maps: Value, bias: View | None) -> Value:
    return maps if bias is None else maps + bias.arranged(0)


@translates("conv1d", "conv2d")
def conv(call: Call, x: View, weights: View, bias: View | None, *options: Any) -> View:
    stride, padding, dilation, groups = options

    def layer(images: Value) -> Value:
        spread = pair(call, dilation, 1)
        border = (0, 0) if isinstance(padding, str) else pair(call, padding, 0)
        if padding == "same":
            height, width = (
                (size - 1) * step for size, step in zip(pair(call, weights.shape[2:], 1), spread, strict=True)
            )
            border = (height // 2, width // 2)
            if height % 2 or width % 2:
                images = pl.pad(images, [0] * 4, [0, height % 2, width % 2, 0])
        maps = pl.conv2d(
            images, filters_of(weights), stride=pair(call, stride, 1), padding=border, dilation=spread, groups=groups
        )
        return biased(maps, bias)

    return on_images(call, x, layer)


@translates("conv_transpose1d", "conv_transpose2d")
def conv_transpose(call: Call, x: View, weights: View, bias: View | None, *options: Any) -> View:
    stride, padding, _, groups, dilation = options
    size = pair(call, call.shape[-2:], 1)
    sliding: dict[str, Any] = dict(
        stride=pair(call, stride, 1), padding=pair(call, padding, 0), dilation=pair(call, dilation, 1)
    )
    return on_images(
        call,
        x,
        lambda maps: biased(pl.conv2d_transpose(maps, filters_of(weights), size, groups=groups, **sliding), bias),
    )


@translates("max_pool1d", "max_pool2d")
def max_pool(call: Call, x: View, window: list[int], stride: list[int], *options: Any) -> View:
    padding, dilation, ceil_mode = options
    require(set(dilation) == {1}, "has a dilation")
    extent, step, border = pair(call, window, 1), pair(call, stride or window, 1), pair(call, padding, 0)
    if not ceil_mode:
        return on_images(call, x, lambda images: pl.max_pool(images, extent, step, border))
    sides = zip(pair(call, x.shape[-2:], 1), pair(call, call.shape[-2:], 1), extent, step, border, strict=True)
    after = [max((count - 1) * s + w - size - p, 0) for size, count, w, s, p in sides]
    return on_images(
        call, x, lambda images: pl.max_pool(pl.pad(images, [0, *border, 0], [0, *after, 0], -math.inf), extent, step)
    )


def resize(call: Call, x: View, along: Callable[[torch.Tensor, int], torch.Tensor]) -> View:
    """Applies a linear op that treats each spatial axis alone. `along` shows its weights, on rows of the identity."""
    for axis in range(-spatial_rank(call), 0):
        size = fixed(x, axis)
        require(size * max(size, call.shape[axis]) <= MAX_RESIZING_WEIGHTS, "has these options on so long an axis")
        weights = call.view(along(torch.eye(size, dtype=call.dtype)[None], axis)[0]).permute([1, 0])
        x = linear(call, x.move(axis, -1), weights).move(-1, axis)
    return x


@translates("avg_pool1d", "avg_pool2d")
def mean_pool(call: Call, x: View, window: list[int], stride: list[int], *options: Any) -> View:
    padding, ceil_mode, counts_padding, *divisor = options
    require(not any(divisor), "has a divisor_override")
    extent, step, border = pair(call, window, 1), pair(call, stride or window, 1), pair(call, padding, 0)
    if not ceil_mode and (counts_padding or not any(border)):
        return on_images(call, x, lambda images: pl.mean_pool(images, extent, step, border))
    return resize(call, x, lambda rows, i: F.avg_pool1d(rows, extent[i], step[i], border[i], ceil_mode, counts_padding))


def whole_ratio(call: Call, large: Sequence[int], small: Sequence[int]) -> tuple[int, int] | None:
    (height, width), (rows, columns) = pair(call, large[-2:], 1), pair(call, small[-2:], 1)
    return None if height % rows or width % columns else (height // rows, width // columns)


@translates("adaptive_avg_pool1d", "adaptive_avg_pool2d")
def adaptive_mean_pool(call: Call, x: View, sizes: list[int]) -> View:
    if window := whole_ratio(call, x.shape, call.shape):
        return on_images(call, x, lambda images: pl.mean_pool(images, window))
    return resize(call, x, lambda rows, axis: F.adaptive_avg_pool1d(rows, call.shape[axis]))


@translates("adaptive_max_pool1d", "adaptive_max_pool2d")
def adaptive_max_pool(call: Call, x: View, sizes: list[int]) -> tuple[View, None]:
    window = whole_ratio(call, x.shape, call.shape)
    require(window, "has windows of unequal sizes")
    return on_images(call, x, lambda images: pl.max_pool(images, window or 0)), None


RESIZINGS = ("nearest1d", "nearest2d", "linear1d", "bilinear2d", "bicubic2d")


@translates(
    *(f"upsample_{kind}.vec" for kind in RESIZINGS), "_upsample_nearest_exact1d.vec", "_upsample_nearest_exact2d.vec"
)
def upsample(call: Call, x: View, sizes: list[int] | None, *options: Any) -> View:
    *aligned, scales = options
    factor = whole_ratio(call, call.shape, x.shape)
    if factor and not any(aligned) and "cubic" not in call.name and all(scale % 1 == 0 for scale in scales or ()):
        return on_images(call, x, lambda images: pl.upsample(images, factor, "bilinear" if aligned else "nearest"))

    def along(rows: torch.Tensor, axis: int) -> torch.Tensor:
        height = [1] * (spatial_rank(call) - 1)
        op = getattr(torch.ops.aten, call.name).vec
        images = rows[:, :, None] if height else rows
        return op(images, sizes and [*height, sizes[axis]], *aligned, scales and [*height, scales[axis]]).flatten(2)

    return resize(call, x, along)
