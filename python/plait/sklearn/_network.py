"""A multilayer perceptron and its loss as plait graphs."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

import plait as pl
from plait._core import _sparse_product

Array = NDArray[Any]
Feeds = dict[str, Array]

ACTIVATIONS: dict[str, Callable[[pl.Value], pl.Value]] = {
    "identity": lambda z: z,
    "logistic": pl.sigmoid,
    "tanh": pl.tanh,
    "relu": pl.relu,
    "softmax": pl.softmax,
    "exp": pl.exp,
}
MIN_DENSE_SHARE = 0.05  # With this share of stored entries, a dense product is the faster.


@dataclass(frozen=True)
class Layers:
    """The units of each layer from the input to the output, and the activations."""

    units: tuple[int, ...]
    activation: str
    out_activation: str

    def logits(self, graph: pl.Graph, matrix: Any, declare: Callable[[str, tuple[int, ...]], pl.Value]) -> pl.Value:
        """Builds the layers. With a sparse `matrix`, the input "x" takes the numbers of its rows."""
        h = graph.input("x", (pl.batch, self.units[0])) if matrix is None else graph.labels("x")
        for layer, shape in enumerate(pairwise(self.units)):
            weights = declare(f"coefs{layer}", shape)
            if layer > 0:
                h = ACTIVATIONS[self.activation](h) @ weights
            elif matrix is None:
                h = h @ weights
            else:
                h = _sparse_product(matrix.indptr, matrix.indices, matrix.data[: matrix.nnz], h, weights)
            h = h + declare(f"intercepts{layer}", shape[1:])
        return h


def threads() -> int:
    """joblib shares the cores among its workers by this variable."""
    limit = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return min(int(limit), len(os.sched_getaffinity(0))) if limit.isdecimal() else 0


def split_input(X: Any) -> tuple[Array, Any]:
    """What to feed "x", and the CSR matrix whose rows that lists, if there is one."""
    if not sparse.issparse(X):
        return X, None
    if X.nnz >= MIN_DENSE_SHARE * X.shape[0] * X.shape[1]:
        return X.toarray(), None
    return np.arange(X.shape[0]), X.tocsr()


def named(coefs: Sequence[Array], intercepts: Sequence[Array]) -> Feeds:
    return {f"coefs{i}": w for i, w in enumerate(coefs)} | {f"intercepts{i}": b for i, b in enumerate(intercepts)}


def predict(layers: Layers, coefs: Sequence[Array], intercepts: Sequence[Array], X: Any) -> Array:
    """The weights are fed like data, so a user who changes or replaces them is always followed."""
    x, matrix = split_input(X)
    precision = "float32" if np.result_type(X.dtype, coefs[0].dtype) == np.float32 else "float64"
    if matrix is None:
        model = _dense_predictor(layers, precision, threads())
    else:
        model = _predictor(layers, precision, threads(), matrix)
    return model.eval("output", {"x": x, **named(coefs, intercepts)})


def _predictor(layers: Layers, precision: str, threads: int, matrix: Any = None) -> pl.Model:
    graph = pl.Graph()
    graph.output("output", ACTIVATIONS[layers.out_activation](layers.logits(graph, matrix, graph.input)))
    return pl.Model(graph, precision=precision, threads=threads)


_dense_predictor = lru_cache(maxsize=8)(_predictor)


def trainable(layers: Layers, alpha: float, precision: str, weighted: bool, matrix: Any = None) -> pl.Model:
    """A model whose loss is the one to minimize. Its value "reported" has the same gradient, and is `loss_`.

    The input "y" takes class numbers for a softmax, 0 or 1 for logistic outputs, and otherwise the targets.
    """
    graph = pl.Graph()
    z = layers.logits(graph, matrix, lambda name, shape: graph.parameter(name, shape, pl.init.zeros))
    graph.output("output", ACTIVATIONS[layers.out_activation](z))
    losses = _losses(z, layers.out_activation)
    total = graph.batch_size()
    if weighted:
        weights = graph.input("sample_weight", (pl.batch, 1)[: losses.rank])
        losses, total = losses * weights, pl.sum(weights)
        total = total + pl.equal(total, 0)  # A batch may hold only rows without weight.
    fit = loss = pl.sum(losses) / total
    if alpha > 0:
        first, *others = (pl.l2(parameter) for parameter in graph.parameters if parameter.rank == 2)
        loss = fit + alpha / total * sum(others, first)
    graph.loss(loss)
    # scikit-learn descends the sum of the squared errors of several outputs, but reports their mean.
    if layers.out_activation == "identity" and layers.units[-1] > 1:
        loss = loss - pl.stop_gradient(fit * (1 - 1 / layers.units[-1]))
    graph.output("reported", loss)
    return pl.Model(graph, precision=precision, threads=threads())


def _losses(z: pl.Value, out_activation: str) -> pl.Value:
    if out_activation == "softmax":
        return pl.label_surprise(z, z.graph.labels("y"))
    y = z.graph.input("y", z.shape)
    if out_activation == "logistic":
        return pl.softplus((1 - 2 * y) * z)
    if out_activation == "exp":  # This is half the Poisson deviance.
        return y * (pl.log(y + pl.equal(y, 0)) - z) + (pl.exp(z) - y)
    return pl.square(z - y) / 2
