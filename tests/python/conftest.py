import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pytest
from numpy.typing import NDArray

import plait as pl


class Net(NamedTuple):
    """A small classifier, and rows whose label says which of the first three features is largest."""

    graph: pl.Graph
    x: pl.Value
    logits: pl.Value
    examples: NDArray[Any]
    labels: NDArray[Any]

    @property
    def feeds(self) -> dict[Any, Any]:
        return {self.x: self.examples, "y": self.labels}


Python = Callable[[str], str]


@pytest.fixture
def net() -> Net:
    graph = pl.Graph()
    x = graph.input("x", (pl.batch, 6))
    logits = pl.dense(pl.tanh(pl.dense(x, "hidden", 8)), "classes", 3)
    pl.mark_classifier(pl.Classifier(logits, pl.cross_entropy(logits, graph.labels("y"))))
    examples = np.random.default_rng(1).normal(size=(120, 6)).astype(np.float32)
    return Net(graph, x, logits, examples, examples[:, :3].argmax(axis=1))


@pytest.fixture
def python(tmp_path: Path) -> Python:
    """Runs a script in a new interpreter and an empty folder, and returns what it prints."""

    def run(script: str) -> str:
        (tmp_path / "script.py").write_text(script)
        done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
