"""What the two estimators share: their parameters, and how each solver fits."""

import math
import warnings
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split
from sklearn.utils import check_random_state
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

import plait as pl
from plait.sklearn import _network
from plait.sklearn._network import Array, Feeds, Layers

AUTO_BATCH = 200
MAX_EPOCHS_WITHOUT_COPY = 10  # Up to here, converting each batch as it is read costs less than a copy in float32.
MIN_ADAPTIVE_RATE = 1e-6
# These two are the defaults of SciPy's L-BFGS-B, which scikit-learn uses.
LBFGS_HISTORY = 10
LBFGS_MIN_DECREASE = 1e7 * float(np.finfo(np.float64).eps)


@dataclass
class Optimizer:
    """What `partial_fit` goes on from. Like scikit-learn's, it keeps the parameters with which it began."""

    parameters: dict[str, Any]
    rate: float
    updates: int = 0
    moments: list[Array] = field(default_factory=list)

    def stepper(self, objective: pl.ModelObjective) -> pl.Stepper:
        given = self.parameters
        if given["solver"] == "adam":
            adam = pl.Adam(
                beta1=given["beta_1"], beta2=given["beta_2"], epsilon=given["epsilon"], uncorrected_epsilon=True
            )
            stepper = pl.make_stepper(objective, adam)
            stepper.adjust(updates=self.updates)
        else:
            # Only `adjust` allows a momentum of 1.
            stepper = pl.make_stepper(objective, pl.Sgd(momentum=0.5 if given["momentum"] > 0 else 0))
            stepper.adjust(momentum=given["momentum"], nesterov=bool(given["nesterovs_momentum"]))
        for moment, saved in zip(stepper.moments(), self.moments, strict=False):
            moment[:] = saved
        return stepper

    def follows(self, schedule: str) -> bool:
        return bool(self.parameters["solver"] == "sgd" and self.parameters["learning_rate"] == schedule)


@dataclass(kw_only=True, repr=False, eq=False)
class Perceptron(BaseEstimator):
    hidden_layer_sizes: Any = (100,)
    activation: str = "relu"
    solver: str = "adam"
    alpha: float = 0.0001
    batch_size: int | str = "auto"
    learning_rate: str = "constant"
    learning_rate_init: float = 0.001
    power_t: float = 0.5
    max_iter: int = 200
    shuffle: bool = True
    random_state: int | np.random.RandomState | None = None
    tol: float = 1e-4
    verbose: bool | int = False
    warm_start: bool = False
    momentum: float = 0.9
    nesterovs_momentum: bool = True
    early_stopping: bool = False
    validation_fraction: float = 0.1
    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-8
    n_iter_no_change: float = 10
    max_fun: int = 15000
    precision: str = "float32"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Trains on the rows of `X`, from new weights unless `warm_start` is set."""
        return self._fit(X, y, sample_weight, incremental=False)

    def _encode(self, y: Any, first: bool, incremental: bool) -> tuple[Array, int, str]:
        """The feed for the input "y", the number of outputs, and their activation."""
        raise NotImplementedError

    def _validation_score(self, outputs: Array, y: Array, weights: Array | None) -> float:
        """What `score` would give, from the network's outputs and the encoded targets."""
        raise NotImplementedError

    def _is_stochastic(self) -> bool:
        if self.solver == "lbfgs":
            raise AttributeError("partial_fit is only available for stochastic optimizers. lbfgs is not stochastic.")
        return True

    def _layers(self) -> Layers:
        units = (len(self.coefs_[0]), *(len(intercept) for intercept in self.intercepts_))
        return Layers(units, self.activation, self.out_activation_)

    def _outputs(self, X: Any) -> Array:
        check_is_fitted(self, "coefs_")
        X = validate_data(self, X, accept_sparse=["csr", "csc"], reset=False)
        return _network.predict(self._layers(), self.coefs_, self.intercepts_, X)

    def _fit(self, X: Any, y: Any, sample_weight: Any, incremental: bool) -> Self:
        self._validate_params()
        hidden = np.ravel(self.hidden_layer_sizes).tolist()
        if any(units <= 0 for units in hidden):
            raise ValueError(f"hidden_layer_sizes must be > 0, got {hidden}.")
        if incremental and self.early_stopping:
            raise ValueError("partial_fit does not support early_stopping=True")
        first = not hasattr(self, "coefs_") or not (self.warm_start or incremental)
        X, y = validate_data(
            self,
            X,
            y,
            accept_sparse=["csr", "csc"],
            dtype=(np.float64, np.float32),
            multi_output=True,
            y_numeric=not is_classifier(self),
            reset=first,
        )
        y, outputs, out_activation = self._encode(y, first, incremental)
        x, matrix = _network.split_input(X)
        if matrix is None and not incremental and self.max_iter > MAX_EPOCHS_WITHOUT_COPY:
            with np.errstate(over="ignore"):  # What overflows here makes the solver fail, with advice.
                x = np.ascontiguousarray(x, self.precision)
        feeds = {"x": x, "y": y}
        if sample_weight is not None:
            feeds["sample_weight"] = _check_sample_weight(sample_weight, X)

        random = check_random_state(self.random_state)
        if first:
            self._initialize([X.shape[1], *hidden, outputs], out_activation, X.dtype, random)
        elif outputs != self.n_outputs_:
            raise ValueError(f"y needs {outputs} outputs, but the network was first fitted with {self.n_outputs_}.")

        rows = X.shape[0]
        stochastic = self.solver != "lbfgs"
        in_one_batch = not stochastic or (
            not self.early_stopping and (self.batch_size == "auto" or int(self.batch_size) >= rows)
        )
        merges = in_one_batch and rows <= AUTO_BATCH and matrix is None
        if merges:
            feeds = _merge_equal_rows(feeds)
        model = _network.trainable(self._layers(), self.alpha, self.precision, "sample_weight" in feeds, matrix)
        for name, array in _network.named(self.coefs_, self.intercepts_).items():
            model[name] = array
        if stochastic:
            self._fit_stochastic(model, feeds, rows, random, self.shuffle and not merges, incremental)
        else:
            self._fit_lbfgs(model, feeds)
        return self

    def _initialize(self, units: list[int], out_activation: str, dtype: Any, random: np.random.RandomState) -> None:
        """Draws the weights in scikit-learn's order, so that one `random_state` gives the same network in both."""
        self.n_iter_, self.t_ = 0, 0
        self.n_layers_, self.n_outputs_, self.out_activation_ = len(units), units[-1], out_activation
        self.coefs_: list[Array] = []
        self.intercepts_: list[Array] = []
        for shape in pairwise(units):
            bound = np.sqrt((2 if self.activation == "logistic" else 6) / sum(shape))
            self.coefs_.append(random.uniform(-bound, bound, shape).astype(dtype, copy=False))
            self.intercepts_.append(random.uniform(-bound, bound, shape[1]).astype(dtype, copy=False))
        self._optimizer: Optimizer | None = None
        self._stale_epochs: int | None = None

    def _take_weights(self, model: pl.Model) -> None:
        dtype, layers = self.coefs_[0].dtype, range(len(self.coefs_))
        self.coefs_ = [model[f"coefs{layer}"].astype(dtype) for layer in layers]
        self.intercepts_ = [model[f"intercepts{layer}"].astype(dtype) for layer in layers]

    def _diverged(self) -> ValueError:
        advice = ', or precision="float64"' if self.precision == "float32" else ""
        return ValueError(
            "Solver produced non-finite parameter weights. The input data may contain large values and need to be "
            f"preprocessed{advice}."
        )

    def _fit_lbfgs(self, model: pl.Model, feeds: Feeds) -> None:
        last_loss = np.inf

        def after_iteration(progress: pl.Progress) -> None:
            nonlocal last_loss
            run = progress.summary
            if self.verbose:
                print(f"Iteration {run.steps}, loss = {run.loss:.8f}")
            if last_loss - run.loss <= LBFGS_MIN_DECREASE * max(abs(run.loss), 1) or run.evaluations > self.max_fun:
                progress.stop()
            last_loss = run.loss

        method = pl.Lbfgs(self.max_iter, history=LBFGS_HISTORY, element_tolerance=self.tol)
        run = pl.minimize(
            model,
            feeds,
            method,
            on_step=after_iteration,
            on_divergence="stop",
            callbacks_only_read=True,
            progress=False,
        )
        if run.stop_reason == "diverged":
            raise self._diverged()
        self._take_weights(model)
        self.n_iter_ = run.steps
        self.loss_ = run.loss if model.graph["reported"] == model.graph.loss() else float(model.eval("reported", feeds))
        if run.steps == self.max_iter or run.evaluations > self.max_fun:
            limit = "max_iter" if run.steps == self.max_iter else "max_fun"
            message = f"lbfgs failed to converge after {run.steps} iteration(s). Increase {limit}, or scale the data."
            warnings.warn(message, ConvergenceWarning, stacklevel=4)

    def _fit_stochastic(
        self, model: pl.Model, feeds: Feeds, rows: int, random: np.random.RandomState, shuffles: bool, incremental: bool
    ) -> None:
        """`rows` is the number of examples, which the feeds may have merged."""
        if self._stale_epochs is None or self.early_stopping != (self.best_loss_ is None):
            self._start_curves()
        if self._optimizer is None or not incremental:
            settings = {name: value for name, value in vars(self).items() if name in Perceptron.__annotations__}
            self._optimizer = Optimizer(settings, self.learning_rate_init)
        optimizer = self._optimizer
        order, validation = np.arange(len(feeds["y"])), None
        if self.early_stopping:
            order, validation = self._hold_out(feeds, random)
            rows = len(order)
        batch = AUTO_BATCH if self.batch_size == "auto" else int(self.batch_size)
        if self.batch_size != "auto" and batch > rows:
            warnings.warn(
                "Got `batch_size` less than 1 or larger than sample size. It is going to be clipped", stacklevel=4
            )

        objective = pl.ModelObjective(model, loss="reported")
        objective.bind(feeds)
        stepper = optimizer.stepper(objective)
        self.n_iter_ = 0
        try:
            for _ in range(1 if incremental else self.max_iter):
                if shuffles:
                    order = order[random.permutation(rows)]
                stepper.adjust(rate=optimizer.rate)
                loss = stepper.run_epoch(order, batch)
                if math.isnan(loss):
                    raise self._diverged()
                self.n_iter_ += 1
                self.t_ += rows
                self._record_epoch(model, loss, validation)
                if self._stops(optimizer):
                    break
            else:
                if not incremental:
                    message = f"Maximum iterations ({self.max_iter}) reached and the optimization hasn't converged yet."
                    warnings.warn(f"Stochastic Optimizer: {message}", ConvergenceWarning, stacklevel=4)
        except KeyboardInterrupt:
            warnings.warn("Training interrupted by user.", stacklevel=4)
        optimizer.updates += stepper.summary.steps
        optimizer.moments = stepper.moments()
        if validation is None:
            self._take_weights(model)

    def _start_curves(self) -> None:
        self._stale_epochs = 0
        self.loss_curve_: list[float] = []
        self.best_loss_: Any = None if self.early_stopping else np.inf
        self.validation_scores_: Any = [] if self.early_stopping else None
        self.best_validation_score_: Any = -np.inf if self.early_stopping else None

    def _hold_out(self, feeds: Feeds, random: np.random.RandomState) -> tuple[Array, Feeds]:
        """The numbers of the rows to train on, and the feeds of the others."""
        y = feeds["y"]
        stratify = y.ravel() if is_classifier(self) and self.n_outputs_ == 1 else None
        kept, held = train_test_split(
            np.arange(len(y)), test_size=self.validation_fraction, random_state=random, stratify=stratify
        )
        if len(held) < 2:
            raise ValueError(
                "The validation set is too small. Increase 'validation_fraction' or the size of your dataset."
            )
        return kept, {name: array[held] for name, array in feeds.items()}

    def _record_epoch(self, model: pl.Model, loss: float, validation: Feeds | None) -> None:
        """Under early stopping, the estimator's weights are always those with the best score so far."""
        self.loss_ = loss
        self.loss_curve_.append(loss)
        if self.verbose:
            print(f"Iteration {self.n_iter_}, loss = {loss:.8f}")
        if validation is None:
            is_stale = loss > self.best_loss_ - self.tol
            self.best_loss_ = min(self.best_loss_, loss)
        else:
            outputs = model.eval("output", validation)
            score = self._validation_score(outputs, validation["y"], validation.get("sample_weight"))
            self.validation_scores_.append(score)
            if self.verbose:
                print(f"Validation score: {score:f}")
            is_stale = score < self.best_validation_score_ + self.tol
            if score > self.best_validation_score_:
                self.best_validation_score_ = score
                self._take_weights(model)
        self._stale_epochs = (self._stale_epochs or 0) + 1 if is_stale else 0

    def _stops(self, optimizer: Optimizer) -> bool:
        """Sets the rate of the next epoch, and says whether there should be none."""
        if optimizer.follows("invscaling"):
            optimizer.rate = (
                optimizer.parameters["learning_rate_init"] / (self.t_ + 1) ** optimizer.parameters["power_t"]
            )
        if (self._stale_epochs or 0) <= self.n_iter_no_change:
            return False
        goes_on = optimizer.follows("adaptive") and optimizer.rate > MIN_ADAPTIVE_RATE
        if goes_on:
            optimizer.rate /= 5
            self._stale_epochs = 0
        if self.verbose:
            watched = "Validation score" if self.early_stopping else "Training loss"
            action = f"Setting learning rate to {optimizer.rate:f}" if goes_on else "Stopping."
            print(
                f"{watched} did not improve more than tol={self.tol:f} for {self.n_iter_no_change} consecutive epochs.",
                action,
            )
        return not goes_on

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _merge_equal_rows(feeds: Feeds) -> Feeds:
    """Sorts the rows of one batch and joins equal ones, so that a weight of 2 and a repeated row round alike.

    Training would magnify the difference, which scikit-learn expects to stay within the rounding of float64.
    """
    weights = feeds.get("sample_weight", np.ones(len(feeds["y"])))
    rows = np.flatnonzero(weights)
    table = np.ascontiguousarray(np.column_stack([feeds["x"], feeds["y"]])[rows])
    keys = table.view(np.dtype((np.void, table[0].nbytes))).ravel()
    _, first, group = np.unique(keys, return_index=True, return_inverse=True)
    return {
        "x": feeds["x"][rows[first]],
        "y": feeds["y"][rows[first]],
        "sample_weight": np.bincount(group, weights[rows]),
    }
