"""The losses of torch.nn.functional."""

import math
import operator
from collections.abc import Callable
from typing import Any

import plait as pl
from plait import Value
from plait.torch._layout import View, common_layout
from plait.torch._ops.reductions import pairwise_distance, reduce
from plait.torch._ops.shapes import fixed
from plait.torch._ops.table import Call, reals, translates

NONE, MEAN, SUM = range(3)  # These are PyTorch's numbers for `reduction`.


def reduced(terms: View, reduction: int) -> View:
    return terms if reduction == NONE else reduce(pl.mean if reduction == MEAN else pl.sum, terms)


@translates("cross_entropy_loss", "nll_loss_nd", "nll_loss")
def cross_entropy(
    call: Call, x: View, targets: View, weight: View | None, reduction: int, ignored: int, smoothing: float = 0.0
) -> View:
    axis, has_logits = min(1, x.rank - 1), call.name == "cross_entropy_loss"
    classes, x = fixed(x, axis), x.move(axis, -1)
    layout = common_layout([x], 1)
    scores = x.laid(layout, 1)
    wanted = targets.laid(layout) if targets.is_integer else targets.move(axis, -1).laid(layout, 1)
    if has_logits and weight is None and reduction == MEAN and classes > 1:
        skipped = ignored if targets.is_integer else None
        return View.of(pl.cross_entropy(scores, wanted, label_smoothing=smoothing, ignored_label=skipped))
    logarithms = pl.log_softmax(scores) if has_logits else scores
    weighted = logarithms if weight is None else logarithms * weight.arranged(0)
    if not targets.is_integer:
        return reduced(layout.view(-pl.sum(((1 - smoothing) * wanted + smoothing / classes) * weighted, -1)), reduction)
    kept = call.integers("subtract", 1, call.integers("equal", targets, ignored))
    labels, counts = call.integers("multiply", targets, kept).laid(layout), kept.real().laid(layout)
    shares = counts if weight is None else counts * pl.gather(weight.arranged(0), labels)
    terms = shares * (
        pl.label_surprise(scores, labels)
        if has_logits
        else -pl.sum(pl.where(pl.one_hot(labels, classes), scores, 0), -1)
    )
    if smoothing:
        terms = (1 - smoothing) * terms - smoothing * pl.mean(weighted, -1)
    terms = pl.where(counts, terms, 0)
    if reduction != MEAN:
        return reduced(layout.view(terms), reduction)
    total = pl.sum(shares)
    return View.of(pl.sum(terms) * pl.where(total, 1 / total, 0))


def huber(error: Value, delta: float) -> Value:
    slope = pl.clip(error, -delta, delta)
    return slope * (error - 0.5 * slope)


def divergence(logarithms: Value, targets: Value, log_target: float = 0) -> Value:
    if log_target:
        return pl.exp(targets) * (targets - logarithms)
    return targets * (pl.log(pl.where(pl.equal(targets, 0), 1, targets)) - logarithms)


TERMS: dict[str, Callable[..., Value]] = {
    "mse_loss": lambda y, t: pl.square(y - t),
    "l1_loss": lambda y, t: pl.abs(y - t),
    "huber_loss": lambda y, t, delta: huber(y - t, delta),
    "smooth_l1_loss": lambda y, t, beta: huber(y - t, beta) / beta if beta else pl.abs(y - t),
    "soft_margin_loss": lambda y, t: pl.softplus(-y * t),
    "kl_div": divergence,
}


@translates(*TERMS)
def elementwise_loss(call: Call, y: View, targets: View, reduction: int, *options: Any, **keywords: Any) -> View:
    return reduced(reals(TERMS[call.name], y, targets, *options, *keywords.values()), reduction)


@translates("binary_cross_entropy")
def binary_cross_entropy(call: Call, y: View, targets: View, weight: View | None, reduction: int) -> View:
    def terms(p: Value, t: Value, factor: Any) -> Value:
        # PyTorch limits the logarithms to -100, and gives the gradient a floor of its own under its divisor.
        fixed_p = pl.stop_gradient(p)
        loss = (t - 1) * pl.maximum(pl.log1p(-fixed_p), -100) - t * pl.maximum(pl.log(fixed_p), -100)
        slope = pl.stop_gradient((p - t) / pl.maximum(p * (1 - p), 1e-12))
        # A probability outside [0, 1] makes the loss NaN, and so stops the step.
        return factor * (loss + slope * (p - fixed_p))

    return reduced(reals(terms, y, targets, weight or 1), reduction)


@translates("binary_cross_entropy_with_logits")
def binary_cross_entropy_with_logits(call: Call, y: View, targets: View, *options: Any) -> View:
    weight, positive_weight, reduction = options

    def terms(x: Value, t: Value, factor: Any, positive: Any) -> Value:
        return factor * ((1 - t) * x + (1 if positive is None else 1 + (positive - 1) * t) * pl.softplus(-x))

    return reduced(reals(terms, y, targets, weight or 1, positive_weight), reduction)


@translates("poisson_nll_loss")
def poisson(call: Call, y: View, targets: View, log_input: bool, full: bool, epsilon: float, reduction: int) -> View:
    def terms(x: Value, t: Value) -> Value:
        loss = pl.exp(x) - t * x if log_input else x - t * pl.log(x + epsilon)
        n = pl.maximum(t, 1)
        return loss + pl.where(t > 1, n * pl.log(n) - n + 0.5 * pl.log(math.tau * n), 0) if full else loss

    return reduced(reals(terms, y, targets), reduction)


@translates("margin_ranking_loss")
def margin_ranking(call: Call, a: View, b: View, signs: View, margin: float, reduction: int) -> View:
    return reduced(reals(lambda u, v, sign: pl.maximum(margin - sign * (u - v), 0), a, b, signs), reduction)


@translates("hinge_embedding_loss")
def hinge_embedding(call: Call, y: View, signs: View, margin: float, reduction: int) -> View:
    def terms(x: Value, sign: Value) -> Value:
        return pl.not_equal(sign, 1) * pl.maximum(margin - x, 0) + pl.not_equal(sign, -1) * x

    return reduced(reals(terms, y, signs), reduction)


@translates("cosine_embedding_loss")
def cosine_embedding(call: Call, a: View, b: View, signs: View, margin: float, reduction: int) -> View:
    def terms(ab: Value, aa: Value, bb: Value, sign: Value) -> Value:
        cosine = ab / pl.sqrt((aa + 1e-12) * (bb + 1e-12))
        return pl.equal(sign, 1) * (1 - cosine) + pl.equal(sign, -1) * pl.maximum(cosine - margin, 0)

    products = (reduce(pl.sum, reals(operator.mul, u, v), -1) for u, v in ((a, b), (a, a), (b, b)))
    return reduced(reals(terms, *products, signs), reduction)


@translates("triplet_margin_loss")
def triplet_margin(call: Call, anchor: View, positive: View, negative: View, *options: Any) -> View:
    margin, degree, epsilon, swap, reduction = options
    near, far = (pairwise_distance(call, anchor, other, degree, epsilon) for other in (positive, negative))
    if swap:
        far = reals(pl.minimum, far, pairwise_distance(call, positive, negative, degree, epsilon))
    return reduced(reals(lambda p, n: pl.maximum(margin + p - n, 0), near, far), reduction)
