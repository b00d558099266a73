import gc
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest
from conftest import Net
from numpy.testing import assert_allclose, assert_array_equal

import plait as pl

WHOLE = np.arange(12).reshape(4, 3)


def doubling() -> tuple[pl.Model, pl.Value]:
    graph = pl.Graph()
    y = 2 * graph.input("x", (pl.batch, 3))
    return pl.Model(graph), y


def unaligned(array: Any) -> Any:
    moved = np.zeros(array.size * 8 + 1, np.uint8)[1:].view(np.float64).reshape(array.shape)
    moved[...] = array
    return moved


@pytest.mark.parametrize("dtype", [*"bBhHiIlLqQefdgO", ">f4", ">i8", "<f8", np.dtype("f4").newbyteorder("<")])
def test_any_type_gives_the_same_answer(dtype: Any) -> None:
    model, y = doubling()
    assert_array_equal(model.eval(y, {"x": WHOLE.astype(dtype)}), 2 * WHOLE)


@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        unaligned,
        lambda a: a[::-1].copy()[::-1],
        lambda a: a.repeat(2, axis=1)[:, ::2],
        lambda a: np.broadcast_to(a[0], a.shape),
        lambda a: a > 5,
        lambda a: a.tolist(),
        lambda a: a.astype(np.uint64) << np.uint64(60),
        memoryview,
    ],
)
def test_any_layout_gives_the_same_answer(form: Callable[[Any], Any]) -> None:
    model, y = doubling()
    given = form(WHOLE)
    assert_array_equal(model.eval(y, {"x": given}), 2 * np.array(given, np.float64))


@pytest.mark.parametrize(
    "given", [WHOLE * 1j, WHOLE.astype(str), WHOLE.astype("M8[s]"), None, [[None] * 3], np.ma.masked_less(WHOLE, 2)]
)
def test_what_is_no_array_of_reals_is_refused(given: Any) -> None:
    model, y = doubling()
    with pytest.raises((TypeError, ValueError), match=r"real numbers|masked"):
        model.eval(y, {"x": given})


def test_a_refusal_names_the_element_that_is_no_number() -> None:
    model, y = doubling()
    given: Any = [[1, 2, 3], [4, 5, None]]
    with pytest.raises(TypeError, match=r"list with None at \[1, 2\]"):
        model.eval(y, {"x": given})


def test_a_bound_array_is_not_copied_and_lives_as_long_as_it_is_bound() -> None:
    model, y = doubling()
    program = pl.Program(model, [y])
    data = np.zeros((4, 3), np.float32)
    program.bind({"x": data})
    data += 1
    alive = weakref.ref(data)
    del data
    [first] = program.run()
    assert alive() is not None
    program({"x": WHOLE})
    assert alive() is None
    assert_array_equal(first, 2)


def test_weights_are_views_that_outlive_their_model(net: Net) -> None:
    model = pl.Model(net.graph)
    bias = model["classes.bias"]
    model["classes.weights"] = np.zeros((8, 3), int)
    bias[:] = [1, 2, 3]
    assert_array_equal(model.eval("logits", net.feeds)[0], [1, 2, 3])
    del model
    gc.collect()
    pl.Model(net.graph)
    assert_array_equal(bias, [1, 2, 3])


def test_pixels_keep_their_mark() -> None:
    model, y = doubling()
    pixels = pl.as_pixels(WHOLE.astype(np.uint8))
    for same in pixels, pixels[[0, 1, 2, 3]], np.concatenate([pixels[:1], pixels[1:]]), pl.Examples(pixels).x:
        assert_allclose(model.eval(y, {"x": same}), 2 * WHOLE / 255, rtol=1e-6)
    assert type(pixels / 255) is np.ndarray
    assert type(pixels > 1) is np.ndarray
    assert pixels.max() == 11


def test_a_mask_is_not_taken_for_row_numbers(net: Net) -> None:
    with pytest.raises(pl.Error, match="flatnonzero"):
        pl.Examples(net.examples).take(net.labels == 1)
