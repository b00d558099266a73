"""What plait's functions return and raise. The library fills the fields by their positions."""

from dataclasses import dataclass, field
from typing import Any, Literal

from numpy.typing import NDArray

from plait._core import Model


@dataclass(frozen=True)
class Summary:
    """What an optimization did. On minibatches, `loss` is the mean over the rows of the last epoch."""

    loss: float
    stop_reason: Literal["finished", "converged", "stalled", "interrupted", "diverged", "stopped_early"]
    divergence: str
    steps: int
    epochs: int
    iterations: int
    evaluations: int
    seconds: float
    resumed_at_step: int
    best_step: int
    validation_loss: float


@dataclass(frozen=True)
class Score:
    """A model's scores on some examples. `confusion` is [true class, predicted class]."""

    rows: int
    loss: float
    accuracy: float | None
    rmse: float | None
    class_rows: list[int] = field(repr=False)
    class_accuracy: list[float] = field(repr=False)
    confusion: NDArray[Any] | None = field(repr=False)
    precision: float | None
    recall: float | None
    f1: float | None
    auc: float | None
    mae: float | None
    r2: float | None


@dataclass(frozen=True)
class GradientCheck:
    """A right gradient has a `relative_error` under 1e-9. The `report` has a line for each value."""

    relative_error: float
    evaluations: int
    report: str = field(repr=False)


@dataclass(frozen=True)
class Archive:
    """Named arrays and named text, such as a checkpoint."""

    tensors: dict[str, NDArray[Any]] = field(default_factory=dict)
    texts: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Recipe:
    """An experiment that `run` knows, with a line about each of its options."""

    name: str
    summary: str
    options: dict[str, str] = field(repr=False)


@dataclass(frozen=True)
class Result:
    """What a recipe gives. Its model takes raw examples. After a sweep, all but `trials` describe the best trial.

    A picture is an array, a text, or for a plot a dict with the x and y of each line.
    """

    model: Model
    metrics: dict[str, Any]
    pictures: dict[str, Any] = field(repr=False)
    settings: dict[str, str] = field(repr=False)
    notes: list[str] = field(repr=False)
    trials: list[dict[str, Any]] = field(repr=False)


class Error(RuntimeError):
    """A mistake in a call, or a bad file. The message starts with the line of the call."""

    __module__ = "plait"


class Diverged(Error):
    """Training met an infinity or a NaN. `minimize` gives its `summary`, and a recipe its `last_good` model."""

    __module__ = "plait"
    summary: Summary | None = None
    last_good: Model | None = None
