"""The classifier and the regressor: how each encodes its targets, and what it predicts."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn import neural_network
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import column_or_1d
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import type_of_target, unique_labels

from plait.sklearn._network import Array
from plait.sklearn._perceptron import Perceptron

PRECISIONS = {"precision": [StrOptions({"float32", "float64"})]}


def _without_single_column(y: Any) -> Array:
    y = y.toarray() if sparse.issparse(y) else y
    return np.asarray(column_or_1d(y, warn=True) if y.ndim == 2 and y.shape[1] == 1 else y)


@dataclass(repr=False, eq=False)
class MLPClassifier(ClassifierMixin, Perceptron):
    """A multilayer perceptron with the parameters and attributes of `sklearn.neural_network.MLPClassifier`.

    It has one more parameter. Training computes in `precision`, which is "float32" unless you ask for "float64".
    """

    hidden_layer_sizes: Any = (100,)
    activation: str = "relu"

    _parameter_constraints: ClassVar = neural_network.MLPClassifier._parameter_constraints | PRECISIONS

    @available_if(Perceptron._is_stochastic)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None) -> Self:
        """Trains for one epoch. The first call must list all the `classes`."""
        if not hasattr(self, "classes_"):
            if classes is None:
                raise ValueError("classes must be passed on the first call to partial_fit.")
            self.classes_: Array = unique_labels(classes)
        elif classes is not None and not np.array_equal(self.classes_, unique_labels(classes)):
            raise ValueError(
                f"`classes={classes!r}` is not the same as on last call to partial_fit, was: {self.classes_!r}"
            )
        return self._fit(X, y, sample_weight, incremental=True)

    def predict(self, X: Any) -> Any:
        """The likeliest class of each row, or for several labels a row of 0 and 1."""
        chosen = self._choose(self._outputs(X))
        if not self._has_several_labels():
            return self.classes_[np.minimum(chosen.ravel(), len(self.classes_) - 1)]
        return sparse.csr_array(chosen) if self._labels_were_sparse else chosen

    def predict_proba(self, X: Any) -> Array:
        """The probability of each class or label, in the order of `classes_`."""
        outputs = self._outputs(X)
        return np.hstack([1 - outputs, outputs]) if self.n_outputs_ == 1 else outputs

    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of `predict_proba`."""
        return np.log(self.predict_proba(X))

    def _has_several_labels(self) -> bool:
        return self.out_activation_ == "logistic" and self.n_outputs_ > 1

    def _choose(self, outputs: Array) -> Array:
        """The predictions, encoded as the targets are."""
        return np.asarray(outputs.argmax(axis=1) if self.out_activation_ == "softmax" else outputs > 0.5, int)

    def _encode(self, y: Any, first: bool, incremental: bool) -> tuple[Array, int, str]:
        was_sparse = sparse.issparse(y)
        y = _without_single_column(y)
        kind = type_of_target(y, input_name="y")
        if kind not in ("binary", "multiclass", "multilabel-indicator"):
            raise ValueError(
                f"Unknown label type: {kind}. A classifier needs classes, or rows of 0 and 1 for several labels."
            )
        classes, positions = (np.arange(y.shape[1]), None) if y.ndim == 2 else np.unique(y, return_inverse=True)
        if first:
            self._labels_were_sparse = was_sparse
        elif (positions is None) != self._has_several_labels():
            raise ValueError("y must have several labels for a row if it had in the first fit, and otherwise one.")

        if first and not incremental:
            self.classes_ = classes
        elif self.warm_start and set(classes) != set(self.classes_):
            raise ValueError(
                "warm_start can only be used where `y` has the same classes as in the previous call to fit. "
                f"Previously got {self.classes_}, `y` has {classes}"
            )
        elif not set(classes) <= set(self.classes_):
            raise ValueError(
                f"`y` has classes not in `self.classes_`. `self.classes_` has {self.classes_}. 'y' has {classes}."
            )

        if positions is None:
            return np.ascontiguousarray(y != 0, self.precision), y.shape[1], "logistic"
        positions = np.searchsorted(self.classes_, classes)[positions]
        if len(self.classes_) > 2:
            return positions, len(self.classes_), "softmax"
        return positions.astype(self.precision)[:, None], 1, "logistic"

    def _validation_score(self, outputs: Array, y: Array, weights: Array | None) -> float:
        right = (self._choose(outputs) == y).reshape(len(y), -1).all(axis=1)
        return float(np.average(right, weights=weights))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


@dataclass(repr=False, eq=False)
class _Loss:
    """A dataclass puts the fields of its last base first, and scikit-learn's regressor starts with this one."""

    loss: str = "squared_error"


@dataclass(repr=False, eq=False)
class MLPRegressor(RegressorMixin, Perceptron, _Loss):
    """A multilayer perceptron with the parameters and attributes of `sklearn.neural_network.MLPRegressor`.

    It has one more parameter. Training computes in `precision`, which is "float32" unless you ask for "float64".
    """

    hidden_layer_sizes: Any = (100,)
    activation: str = "relu"

    _parameter_constraints: ClassVar = neural_network.MLPRegressor._parameter_constraints | PRECISIONS

    @available_if(Perceptron._is_stochastic)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Trains for one epoch."""
        return self._fit(X, y, sample_weight, incremental=True)

    def predict(self, X: Any) -> Array:
        """The targets of each row."""
        outputs = self._outputs(X)
        return outputs.ravel() if self.n_outputs_ == 1 else outputs

    def _encode(self, y: Any, first: bool, incremental: bool) -> tuple[Array, int, str]:
        with np.errstate(over="ignore"):
            y = np.ascontiguousarray(_without_single_column(y), self.precision).reshape(y.shape[0], -1)
        if self.loss == "poisson" and y.min() < 0:
            raise ValueError('y has a negative value, which loss="poisson" does not allow.')
        return y, y.shape[1], "exp" if self.loss == "poisson" else "identity"

    def _validation_score(self, outputs: Array, y: Array, weights: Array | None) -> float:
        """Computes R² without `r2_score`, whose checks take longer than a small table's epoch."""
        targets = y.astype(np.float64)
        error = np.average((targets - outputs) ** 2, axis=0, weights=weights)
        spread = np.average((targets - np.average(targets, axis=0, weights=weights)) ** 2, axis=0, weights=weights)
        # A constant target scores 1 if it is met exactly, and otherwise 0.
        return float(np.mean(1 - np.divide(error, spread, out=np.sign(error), where=spread > 0)))
