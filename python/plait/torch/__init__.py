"""Runs the training step of a PyTorch module, its loss and its optimizer as one plait program."""

from plait.torch._errors import Unsupported
from plait.torch._step import TrainStep

__all__ = ["TrainStep", "Unsupported"]
