"""Automatic differentiation and neural networks for CPUs.

The names are those of the C++ library, with keywords for its options and NumPy arrays for its tensors.
`plait.sklearn` and `plait.torch` are imported on their own, since they need those packages.
"""

from plait import _core
from plait import init as init
from plait._arrays import Pixels as Pixels
from plait._arrays import as_pixels as as_pixels
from plait._core import *  # noqa: F403
from plait._results import Archive as Archive
from plait._results import Diverged as Diverged
from plait._results import Error as Error
from plait._results import GradientCheck as GradientCheck
from plait._results import Recipe as Recipe
from plait._results import Result as Result
from plait._results import Score as Score
from plait._results import Summary as Summary

__version__ = _core.version
