import pickle
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from conftest import Net
from numpy.testing import assert_allclose, assert_array_equal

import plait as pl

FOREVER = 10**9


@pytest.mark.parametrize(
    "method",
    [
        pl.Lbfgs(iterations=30),
        pl.Cg(30),
        pl.Sgd(epochs=20, batch=20, rate="0.1,cosine", momentum=0.9, nesterov=True),
        pl.Adam(epochs=20, batch=20, rate=0.03),
        pl.MinibatchCg(epochs=5, batch=60),
    ],
)
def test_each_method_learns(net: Net, method: Any) -> None:
    model = pl.Model(net.graph)
    assert pl.minimize(model, net.feeds, method).loss < 0.25
    assert pl.score(model, pl.Examples(net.examples, net.labels)).accuracy == pytest.approx(1, abs=0.1)


def test_methods_that_call_python(net: Net) -> None:
    model = pl.Model(net.graph)

    def project(point: Any) -> None:
        point.clip(-0.2, 0.2, out=point)

    pl.minimize(model, net.feeds, pl.ProjectedGradient(10, project=project))
    assert abs(model.weights).max() == np.float32(0.2)
    sizes: list[int] = []
    descend = pl.Descend([net.graph["classes.bias"]], pl.Cg(2))
    pl.minimize(
        model, net.feeds, pl.Alternating(3, batch=7, phases=[descend, lambda rows: sizes.append(len(rows["x"]))])
    )
    assert sizes == [7, 7, 7]

    def bowl(point: Any, gradient: Any) -> float:
        gradient[:] = point - [1, 2]
        return float(gradient @ gradient / 2)

    objective = pl.FunctionObjective(bowl, [0, 0])
    pl.minimize(objective, pl.Lbfgs())
    assert_allclose(objective.point, [1, 2])


def test_a_run_resumes_from_a_callbacks_checkpoint(net: Net, tmp_path: Path) -> None:
    method = pl.Adam(epochs=4, batch=50)
    whole, broken = pl.Model(net.graph), pl.Model(net.graph)
    pl.minimize(whole, net.feeds, method)
    kept = []

    def pause(progress: pl.Progress) -> None:
        kept.append(progress)
        if progress.summary.epochs == 2:
            pl.save(progress.checkpoint(), tmp_path / "checkpoint")
            progress.stop()

    assert pl.minimize(broken, net.feeds, method, on_epoch=pause).stop_reason == "interrupted"
    summary = pl.minimize(broken, net.feeds, method, resume=pl.load_archive(tmp_path / "checkpoint"))
    assert (summary.resumed_at_step, summary.steps) == (6, 12)
    assert_array_equal(broken.weights, whole.weights)
    with pytest.raises(pl.Error, match="only during the callback"):
        kept[0].stop()


def test_a_callbacks_exception_ends_the_run(net: Net) -> None:
    def fail(progress: pl.Progress) -> None:
        raise KeyError(progress.summary.steps)

    with pytest.raises(KeyError, match="1"):
        pl.minimize(pl.Model(net.graph), net.feeds, pl.Adam(FOREVER), on_step=fail)


def test_early_stopping_keeps_the_best_weights(net: Net) -> None:
    model = pl.Model(net.graph)
    unlearnable = {"x": net.examples, "y": (net.labels + 1) % 3}
    run = pl.minimize(
        model, net.feeds, pl.Adam(500, rate=0.03), early_stopping=pl.EarlyStopping(unlearnable, patience=3)
    )
    assert (run.stop_reason, run.steps - run.best_step) == ("stopped_early", 6)
    assert model.eval(pl.cross_entropy(net.logits, net.graph["y"]), unlearnable) == pytest.approx(run.validation_loss)


def test_frozen_parameters_stay(net: Net) -> None:
    model = pl.Model(net.graph)
    before = model.clone()
    pl.minimize(model, net.feeds, pl.Adam(), frozen=["hidden.weights"])
    assert [p.name for p in model.parameters if (model[p] == before[p]).all()] == ["hidden.weights"]


def test_other_threads_run_meanwhile_and_ctrl_c_stops_a_run(net: Net) -> None:
    model = pl.Model(net.graph, threads=1)
    start = model.weights.copy()

    def interrupt_once_it_trains() -> None:
        while (model.weights == start).all():
            pass
        signal.raise_signal(signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    other = threading.Thread(target=interrupt_once_it_trains, daemon=True)
    other.start()
    with pytest.raises(KeyboardInterrupt):
        pl.minimize(model, net.feeds, pl.Adam(FOREVER))
    other.join()
    signal.signal(signal.SIGINT, previous)
    assert np.isfinite(model.weights).all()


def test_threads_share_a_model_but_not_an_objective(net: Net) -> None:
    model = pl.Model(net.graph)
    with ThreadPoolExecutor(4) as pool:
        rows = list(pool.map(lambda row: model.eval(net.logits, {net.x: row[None]})[0], net.examples))
    assert_allclose(rows, model.eval(net.logits, net.feeds), atol=1e-5)
    objective: pl.FunctionObjective = pl.FunctionObjective(lambda point, gradient: objective.evaluate()[0], [0])
    with pytest.raises(pl.Error, match="another call"):
        objective.evaluate()


def test_the_bar_shows_when_asked_for(net: Net, capsys: pytest.CaptureFixture[str]) -> None:
    pl.minimize(pl.Model(net.graph), net.feeds, pl.Adam(5, batch=60))
    assert capsys.readouterr().err == ""
    pl.minimize(pl.Model(net.graph), net.feeds, pl.Adam(5, batch=60), progress=True)
    assert f"[{'#' * 24}] 10/10 steps, loss" in capsys.readouterr().err


def test_a_stepper_takes_settings_at_each_step_and_shows_its_moments(net: Net) -> None:
    model = pl.Model(net.graph, precision=np.float64)
    objective = pl.ModelObjective(model, frozen=["hidden.weights"])
    objective.bind(net.feeds)
    stepper = pl.make_stepper(objective, pl.Sgd(momentum=0.9, rate_outside=True))
    expected, velocity = objective.point.copy(), np.zeros_like(objective.point)
    [bias_velocity] = stepper.moments("classes.bias")
    for rate in 0.5, 0.1, 0.3:
        loss, gradient = objective.evaluate()
        velocity = 0.9 * velocity + gradient
        expected -= rate * velocity
        stepper.adjust(rate=rate)
        assert stepper.step()
        assert stepper.loss == loss
    assert_allclose(objective.point, expected, atol=1e-14)
    assert_allclose(bias_velocity, velocity[-3:])


def test_an_epoch_is_its_steps(net: Net) -> None:
    models = [pl.Model(net.graph), pl.Model(net.graph)]
    objective = pl.ModelObjective(models[0])
    objective.bind(net.feeds)
    order = np.arange(120)[::-1]
    mean = pl.make_stepper(objective, pl.Adam()).run_epoch(order, 50)
    stepper = pl.make_stepper(pl.ModelObjective(models[1]), pl.Adam())
    total = 0.0
    for rows in np.split(order, [50, 100]):
        stepper.step({"x": net.examples[rows], "y": net.labels[rows]})
        total += stepper.loss * len(rows)
    assert mean == pytest.approx(total / 120)
    assert_allclose(models[0].weights, models[1].weights, atol=1e-6)


def test_a_pickled_model_trains_on_as_the_original_does(net: Net) -> None:
    model = pl.Model(net.graph, seed=5, threads=1)
    model.metadata = {"note": ["caf\udce9"]}
    summary = pl.minimize(model, net.feeds, pl.Adam(1, batch=10))
    copy, copied_summary = pickle.loads(pickle.dumps((model, summary)))
    assert (copy.threads, copy.seed, copy.metadata["note"], copied_summary) == (1, 5, ("caf\udce9",), summary)
    for each in model, copy:
        pl.minimize(each, net.feeds, pl.Adam(1, batch=10))
    assert_array_equal(copy.weights, model.weights)
