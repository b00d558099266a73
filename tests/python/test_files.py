from pathlib import Path

import numpy as np
import pytest
from conftest import Net
from numpy.testing import assert_allclose, assert_array_equal

import plait as pl


def test_a_model_goes_through_each_kind_of_file(net: Net, tmp_path: Path) -> None:
    model = pl.Model(net.graph)
    feeds = {"x": net.examples}
    expected = model.eval("probabilities", feeds)
    for name in "net.plait", "net.txtpb":
        pl.save(model, tmp_path / name)
        assert_array_equal(pl.load(str(tmp_path / name)).eval("probabilities", feeds), expected)
    pl.export_onnx(model, tmp_path / "net.onnx")
    assert_allclose(pl.import_onnx(tmp_path / "net.onnx", threads=1).eval("probabilities", feeds), expected, atol=1e-6)
    with pytest.raises(pl.Error, match="absent"):
        pl.load(tmp_path / "absent.plait")
    with pytest.raises(TypeError, match="thread"):
        pl.load(tmp_path / "net.plait", thread=1)


def test_a_table_is_read_trained_on_and_read_again_for_the_model(net: Net, tmp_path: Path) -> None:
    rows = [(a, b, "up" if a > b else "down") for a, b in net.examples[:, :2]]
    (tmp_path / "old.csv").write_text("a,b,way\n" + "".join(f"{a},{b},{way}\n" for a, b, way in rows))
    (tmp_path / "new.csv").write_text("b,a\n0,2\n2,0\n")
    data = pl.read_dataset(tmp_path / "old.csv", label="way")
    assert (data.classes, data.columns, len(data.train)) == (["down", "up"], ["a", "b"], 120)
    result = pl.train(data, model="F", optimizer="lbfgs", iterations=20)
    assert result.metrics["test_accuracy"] > 0.9
    new = pl.read_dataset(tmp_path / "new.csv", model=result.model)
    assert_array_equal(result.model.eval("probabilities", {"x": new.scored.x}).argmax(axis=1), [1, 0])

    before = result.model.weights.copy()
    further = pl.train(pl.read_dataset(tmp_path / "old.csv", model=result.model), model=result.model, epochs=1)
    assert_array_equal(result.model.weights, before)
    assert further.model.weights.shape == before.shape
    with pytest.raises(pl.Error, match="model=model"):
        pl.train(data, model=result.model)
    assert pl.evaluate(pl.table_encoder(data), data.train.x).std(axis=0) == pytest.approx(1, rel=0.01)


def test_a_columns_kind_can_be_stated(tmp_path: Path) -> None:
    (tmp_path / "shops.csv").write_text("zip,sold\n" + "700,yes\n300,no\n" * 10)
    data = pl.read_dataset(tmp_path / "shops.csv", label="sold", columns={"zip": "category"})
    assert_array_equal(data.train.x[:2], [[1], [0]])


def test_recipes_take_arrays_and_sweep(net: Net) -> None:
    data = pl.Dataset(pl.Examples(net.examples, net.labels), classes=["a", "b", "c"])
    result = pl.train(data, model="F", epochs=5, batch=10, rate=[1e-6, 0.1])
    assert len(result.trials) == 2
    assert result.settings["rate"] == "0.1"
    assert "linear-regression" in [recipe.name for recipe in pl.recipes()]
    assert pl.run("linear-regression").metrics
    with pytest.raises(pl.Error, match="colour"):
        pl.train(data, model="F", colour=3)


def test_a_dataset_refuses_labels_that_do_not_fit(net: Net) -> None:
    with pytest.raises(pl.Error, match="120 examples"):
        pl.Examples(net.examples, net.labels[1:])
    with pytest.raises(pl.Error, match="label 2"):
        pl.Dataset(pl.Examples(net.examples, net.labels), classes=["a", "b"])
    with pytest.raises(pl.Error, match="unlike"):
        pl.Dataset(pl.Examples(net.examples, net.labels), pl.Examples(net.examples, net.labels / 2))


def test_arrays_are_read(tmp_path: Path) -> None:
    np.savez(tmp_path / "two.npz", a=np.eye(2), b=np.arange(3))
    assert {name: array.shape for name, array in pl.read_arrays(tmp_path / "two.npz").items()} == {
        "a": (2, 2),
        "b": (3,),
    }
    assert_array_equal(pl.read_array(f"{tmp_path}/two.npz:b"), [0, 1, 2])


def test_formulas_pass_between_python_and_the_library(net: Net) -> None:
    standardize = pl.column_standardizer(net.examples)
    assert_allclose(pl.evaluate(pl.chain(standardize, lambda x: 2 * x), net.examples).std(axis=0), 2, rtol=1e-5)
    pca = pl.Pca(net.examples)
    whitened = pl.evaluate(lambda x: pca.whiten(x, 3, 0), net.examples, precision="float64")
    assert_allclose(whitened.T @ whitened / 120, np.eye(3), atol=1e-6)
