import inspect
from collections.abc import Callable
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pytest
from conftest import Net
from numpy.testing import assert_allclose, assert_array_equal

import plait as pl

A = np.random.default_rng(1).uniform(0.5, 2, size=(4, 3, 5))
ROW = np.arange(1.0, 6.0)


def computed(formula: Callable[[pl.Value], pl.Value], data: Any = A) -> Any:
    graph = pl.Graph()
    y = formula(graph.input("x", (pl.batch, *data.shape[1:])))
    return pl.Model(graph, precision="float64").eval(y, {"x": data})


def next_line() -> int:
    return inspect.stack()[1].lineno + 1


@pytest.mark.parametrize(
    "formula",
    [
        lambda x: (x + 1) * (2 - x) / 3 - -x,
        lambda x: 1 / x + 2**x + x**3 + abs(1 - x),
        lambda x: ROW - x * ROW + np.float32(2) * x / np.arange(1, 6),
        lambda x: 1.0 * (x < 1) + 2.0 * (x >= 1.5) + 4.0 * (x < ROW) + 8.0 * (x <= ROW),
        lambda x: x @ np.ones((5, 2)),
        lambda x: np.ones((2, 3)) @ x,
        lambda x: x[:, 1],
        lambda x: x[..., -1],
        lambda x: x[:, None, 1:, :-2],
        lambda x: x[:, 0, ..., None],
    ],
)
def test_operators_mean_what_they_do_in_numpy(formula: Callable[[Any], Any]) -> None:
    assert_allclose(computed(formula), formula(A), rtol=1e-12, strict=True)


@pytest.mark.parametrize("name", ["tanh", "square", "sqrt", "abs", "sign", "exp", "log", "log1p", "sin", "cos"])
def test_functions_mean_what_they_do_in_numpy(name: str) -> None:
    assert_allclose(computed(getattr(pl, name)), getattr(np, name)(A), rtol=1e-12)


@pytest.mark.parametrize("name", ["sum", "mean", "max", "min"])
@pytest.mark.parametrize("axes", [None, -1, (0, 2)])
def test_reductions_take_axes_as_numpy_does(name: str, axes: Any) -> None:
    expected = getattr(np, name)(A, axes, keepdims=True)
    assert_allclose(computed(lambda x: getattr(pl, name)(x, axes, keep_axes=True)), expected, strict=True)


def test_mixed_operands_and_layout() -> None:
    assert_allclose(
        computed(lambda x: pl.where(x > 1, ROW, pl.clip(x, 0.7, 0.9))), np.where(A > 1, ROW, A.clip(0.7, 0.9))
    )
    assert_allclose(computed(lambda x: pl.minimum(1, pl.maximum(x, 0.8))), A.clip(0.8, 1))
    assert_array_equal(computed(lambda x: pl.concat(pl.split(x, [1, 4], -1)[::-1], -1)), np.roll(A, -1, -1))
    assert_array_equal(computed(lambda x: pl.reshape(x, (x.shape[0] * x.shape[1], -1))), A.reshape(12, 5))
    assert_array_equal(computed(lambda x: pl.gather(x, x.graph.constant([2, 0]), axis=1)), A[:, [2, 0]])


def test_keywords_reach_their_options() -> None:
    graph = pl.Graph()
    images = graph.input("images", (pl.batch, 9, 12, 4))
    maps = pl.conv(images, "c", 6, (3, 2), stride=(2, 1), padding=(1, 0), dilation=(1, 3), groups=2, bias=False)
    assert maps.shape == (pl.batch, 5, 9, 6)
    assert [(p.name, p.shape) for p in graph.parameters] == [("c.weights", (3, 2, 2, 6))]
    assert pl.max_pool(maps, 2, stride=1).shape == (pl.batch, 4, 8, 6)
    assert_allclose(computed(lambda x: pl.attention(x, x, x, causal=True))[:, 0], A[:, 0])
    assert_allclose(computed(lambda x: pl.attention(x, x, x, scale=0))[:, 0], A.mean(axis=1))
    assert not np.allclose(computed(lambda x: pl.gelu(x, "tanh")), computed(pl.gelu), rtol=1e-6)


def test_a_scan_runs_a_python_cell_and_has_a_gradient() -> None:
    def running_sums(x: pl.Value) -> pl.Value:
        _, [sums] = pl.scan(lambda s, i: ([s[0] + i[0]], [s[0] + i[0]]), [pl.zeros_like(x[:, 0])], [x])
        return sums

    assert_allclose(computed(running_sums), A.cumsum(axis=1))
    assert_allclose(computed(lambda x: pl.grad(pl.sum(running_sums(x)), x))[0, :, 0], [3, 2, 1])
    wrong: Any = lambda s, i: s[0]  # noqa: E731
    with pytest.raises(TypeError, match="two lists"):
        computed(lambda x: pl.scan(wrong, [x[:, 0]], [x])[0][0])


def test_derivatives() -> None:
    assert_allclose(computed(lambda x: pl.grad(pl.sum(pl.grad(pl.sum(x**3), [x])[0]), x)), 6 * A)
    assert_allclose(computed(lambda x: pl.jvp(pl.sin(x), x, x)), np.cos(A) * A)
    assert_allclose(computed(lambda x: pl.vjp(pl.sin(x), x, x)), np.cos(A) * A)
    assert_allclose(computed(lambda x: pl.hvp(pl.sum(x**3), x, x)), 6 * A * A)


def test_layers_have_right_gradients() -> None:
    graph = pl.Graph()
    tokens = graph.input("tokens", (pl.batch, 4), "integer")
    h = pl.transformer_block(pl.embedding(tokens, "table", 5, 8), "block", heads=2, causal=True)
    memory = pl.lstm(pl.layer_norm(h, "norm"), "memory", 3, reverse=True)
    graph.loss(pl.l2(pl.batch_norm(memory.last, "batch") + pl.mean(memory, 1)))
    feeds = {tokens: np.arange(24).reshape(6, 4) % 5}
    assert pl.check_gradient(pl.Model(graph), feeds).relative_error < 1e-7


def test_initializers_and_shared_layers() -> None:
    graph = pl.Graph()
    graph.parameter("number", (2,), 3)
    graph.parameter("array", (2,), [1, 2])
    graph.parameter("own", (2,), pl.Initializer(lambda array, seed: array.fill(7)))
    graph.parameter("drawn", (500,), pl.init.uniform(4, 5), decay=True)
    layer = pl.shared_layer(lambda x, units: pl.dense(x, "shared", units, weights=pl.init.he))
    layer(layer(graph.input("x", (pl.batch, 2)), 2), units=2)
    model = pl.Model(graph)
    assert_array_equal(model.weights[:6], [3, 3, 1, 2, 7, 7])
    assert 4 <= model["drawn"].min() < model["drawn"].max() <= 5
    assert [p.name for p in graph.parameters if pl.is_decayed(p)] == ["drawn", "shared.weights"]


def test_a_state_changes_when_a_program_commits() -> None:
    graph = pl.Graph()
    total = graph.state("total", (), 0)
    graph.update(total, total + pl.sum(graph.input("x", (pl.batch,))))
    model = pl.Model(graph)
    program = pl.Program(model, [total], training=True, updates=graph.updates)
    program({"x": [1, 2, 4]})
    assert model[total] == 0
    program.commit()
    program.run([0, 2])
    program.commit()
    assert model[total] == 12


def test_errors_name_the_line(net: Net) -> None:
    with pytest.raises(pl.Error) as caught:
        line = next_line()
        net.x @ net.x
    assert str(caught.value).startswith(f"test_graphs.py:{line}: matmul: ")
    with pytest.raises(pl.Error) as caught:
        line = next_line()
        pl.Model(net.graph).eval(net.logits)
    assert str(caught.value) == f"test_graphs.py:{line}: the input x [batch, 6] was not fed"

    line = next_line()
    logarithm = pl.log(net.logits - 100)
    with pytest.raises(pl.Diverged, match=f"test_graphs.py:{line}: log") as diverged:
        pl.minimize(pl.Model(net.graph), net.feeds, pl.Adam(), loss=pl.sum(logarithm))
    assert diverged.value.summary and diverged.value.summary.stop_reason == "diverged"


@pytest.mark.parametrize(
    "mistake",
    [lambda x: x == 0, lambda x: pl.where(x == x, x, 0), lambda x: bool(x > 0), list, lambda x: x + "1", np.exp],
)
def test_numpy_habits_that_would_mean_something_else_are_refused(net: Net, mistake: Callable[[Any], Any]) -> None:
    with pytest.raises(TypeError):
        mistake(net.x)


@pytest.mark.parametrize(
    "key", [0, np.s_[:, 6], np.s_[:, ::2], np.s_[:, 3:3], np.s_[:, :, 0], np.s_[:, [0]], np.s_[:, True]]
)
def test_other_indices_are_refused(net: Net, key: Any) -> None:
    with pytest.raises(pl.Error, match="indexing"):
        net.x[key]


def test_the_picture_shows_each_node_and_keeps_names_as_text(net: Net) -> None:
    net.graph.name("<b>&\x01", pl.relu(net.x))
    picture = ElementTree.fromstring(str(pl.Model(net.graph)._repr_svg_()))
    assert len(picture.findall("{*}rect")) == net.graph.size
    assert {"<b>&? = relu", "hidden.weights", "[batch, 6]"} <= {text.text for text in picture.findall("{*}text")}
