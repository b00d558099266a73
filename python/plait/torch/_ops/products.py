"""Matrix products and attention."""

import operator
from math import prod
from typing import Any

import plait as pl
from plait.torch._errors import require
from plait.torch._layout import View, common_layout, is_batched
from plait.torch._ops.elementwise import add, scaled
from plait.torch._ops.reductions import reduce
from plait.torch._ops.table import Call, reals, translates


@translates("linear")
def linear(call: Call, x: View, weights: View, bias: View | None = None) -> View:
    if weights.rank == 1 or (bias is not None and bias.shape != weights.shape[:1]):
        product = matmul(call, x, weights.permute(range(weights.rank)[::-1]))
        return product if bias is None else add(call, product, bias)
    by_rows = weights.factors == sorted(weights.factors) and len(weights.sizes) > 1
    matrix = weights.arranged(0, 1) if by_rows else weights.arranged(1, 0)

    def layer(value: pl.Value) -> pl.Value:
        product = pl.matmul(value, matrix, transpose_b=by_rows)
        return product if bias is None else product + bias.arranged(0)

    return x.along(-1, layer)


@translates("matmul", "mm", "bmm", "mv", "dot", "linalg_matmul")
def matmul(call: Call, a: View, b: View) -> View:
    require(not call.gives_integers, "multiplies integers")
    if b.rank == 1:
        product = matmul(call, a, b.unsqueeze(1))
        return product.reshape(product.shape[:-1])
    if a.rank == b.rank == 2 and is_batched(b.shape[0]):
        return View.of(pl.matmul(a.arranged(1, 0), b.arranged(0, 1), transpose_a=True))
    if b.rank == 2 and not is_batched(b.shape[1]):
        return linear(call, a, b.permute([1, 0]))
    if a.rank <= 2:
        product = linear(call, b.move(-1, -2), a.reshape([prod(a.shape[:-1]), a.shape[-1]])).move(-1, -2)
        return product if a.rank == 2 else product.reshape([*b.shape[:-2], b.shape[-1]])
    layout = common_layout([a, b], 2)
    return layout.view(a.laid(layout, 2) @ b.laid(layout, 2), 2)


@translates("addmm", "baddbmm")
def add_product(call: Call, x: View, a: View, b: View, beta: Any = 1, alpha: Any = 1) -> View:
    product = scaled(call, matmul(call, a, b), alpha)
    return add(call, product, x, beta) if beta else product


translates("outer")(lambda call, a, b: reals(operator.mul, a.unsqueeze(1), b))


@translates("bilinear")
def bilinear(call: Call, a: View, b: View, weights: View, bias: View | None) -> View:
    product = einsum(call, "...i,oij,...j->...o", [a, weights, b])
    return product if bias is None else add(call, product, bias)


@translates("einsum")
def einsum(call: Call, equation: str, operands: list[View], path: Any = None) -> View:
    left, arrow, result = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    spare = [x.rank - len(term) + 3 if "..." in term else 0 for x, term in zip(operands, terms, strict=True)]
    dots = "".join(chr(0x100 + i) for i in range(max(spare)))  # These letters name the axes of the ellipsis.
    terms = [term.replace("...", dots[len(dots) - count :]) for term, count in zip(terms, spare, strict=True)]
    result = (
        result.replace("...", dots)
        if arrow
        else dots + "".join(sorted(c for c in left if left.count(c) == 1 and c.isalpha()))
    )
    require(all(len(set(term)) == len(term) for term in terms), "repeats a letter in one operand")

    def grouped(x: View, term: str, *groups: str) -> View:
        """Sums over the letters that are in no group, and makes one axis of each group."""
        wanted = "".join(groups)
        if unwanted := [i for i, letter in enumerate(term) if letter not in wanted]:
            x, term = reduce(pl.sum, x, unwanted), "".join(letter for letter in term if letter in wanted)
        sizes = [prod(x.shape[term.index(letter)] for letter in group) for group in groups]
        return x.permute([term.index(letter) for letter in wanted]).reshape(sizes)

    a, first = operands[0], terms[0]
    for i, (b, second) in enumerate(zip(operands[1:], terms[1:], strict=True), 2):
        later = result + "".join(terms[i:])
        shared = "".join(c for c in first if c in second and c in later)
        summed = "".join(c for c in first if c in second and c not in later)
        rows = "".join(c for c in first if c not in second and c in later)
        columns = "".join(c for c in second if c not in first and c in later)
        product = matmul(call, grouped(a, first, *shared, rows, summed), grouped(b, second, *shared, summed, columns))
        sizes = [a.shape[first.index(c)] for c in rows] + [b.shape[second.index(c)] for c in columns]
        a, first = product.reshape([*product.shape[:-2], *sizes]), shared + rows + columns
    return grouped(a, first, *result)


@translates("scaled_dot_product_attention")
def attention(
    call: Call,
    q: View,
    k: View,
    v: View,
    mask: View | None,
    dropout: float,
    causal: bool,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> View:
    leading = call.shape[:-2]
    rows, heads = (prod(leading[:-1]), leading[-1]) if len(leading) > 1 else (prod(leading), 1)

    def by_heads(x: View) -> View:
        if enable_gqa and x.shape[-3] != leading[-1]:
            x = x.unsqueeze(-3).expand([*x.shape[:-2], leading[-1] // x.shape[-3], *x.shape[-2:]])
            return x.reshape([rows, heads, *x.shape[-2:]])
        return x.expand([*leading, *x.shape[-2:]]).reshape([rows, heads, *x.shape[-2:]])

    options: dict[str, Any] = {}
    if mask is not None:
        mask = mask.reshape([*[1] * (len(call.shape) - mask.rank), *mask.shape])
        if mask.rank > 4:
            mask = mask.expand([*leading, *mask.shape[-2:]]).reshape([rows, heads, *mask.shape[-2:]])
        while mask.rank < 4:
            mask = mask.unsqueeze(-3)
        options["mask" if call.has_booleans else "bias"] = mask.arranged(0, 1, 2, 3)
    call.target.is_random |= dropout > 0
    queries, keys, values = (by_heads(x).arranged(0, 2, (1, 3)) for x in (q, k, v))
    mixed = pl.attention(queries, keys, values, heads=heads, causal=causal, scale=scale, dropout=dropout, **options)
    return View.of(mixed).reshape([rows, call.shape[-2], heads, call.shape[-1]]).move(2, 1).reshape(call.shape)
