"""scikit-learn's multilayer perceptrons, trained by plait."""

from plait.sklearn._estimators import MLPClassifier, MLPRegressor

__all__ = ["MLPClassifier", "MLPRegressor"]
