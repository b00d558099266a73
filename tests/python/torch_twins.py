"""Trains two copies of a module side by side, one by plain PyTorch and one by TrainStep."""

import copy
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from plait.torch import TrainStep

MakeOptimizer = Callable[[Any], torch.optim.Optimizer]


def sgd(module: nn.Module) -> torch.optim.Optimizer:
    # The decay shows whether a parameter is left alone or has a gradient of zero.
    return torch.optim.SGD(module.parameters(), 0.05, momentum=0.9, weight_decay=0.01)


class Net(nn.Module):
    """A module from a function, which gets the module and the inputs, and from its named parts."""

    def __init__(self, function: Callable[..., Any], **parts: Any) -> None:
        super().__init__()
        self.function = function
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, *inputs: Any) -> Any:
        return self.function(self, *inputs)


class Twins:
    def __init__(
        self,
        module: nn.Module,
        loss: Callable[..., Tensor],
        optimizer: MakeOptimizer = sgd,
        *,
        clip_norm: float | None = None,
        targets: int = 1,
        tolerance: float = 1e-5,
    ) -> None:
        self.plain, self.ours = copy.deepcopy(module), module
        self.optimizers = optimizer(self.plain), optimizer(self.ours)
        self.loss, self.clip_norm, self.targets, self.tolerance = loss, clip_norm, targets, tolerance
        self.train_step = TrainStep(module, loss, self.optimizers[1], clip_norm=clip_norm)

    def both(self, change: Callable[[Any, Any], object]) -> None:
        for module, optimizer in zip((self.plain, self.ours), self.optimizers, strict=True):
            torch.manual_seed(7)
            change(module, optimizer)

    def plain_step(self, module: nn.Module, optimizer: torch.optim.Optimizer, *arguments: Any) -> Tensor:
        inputs = len(arguments) - self.targets
        optimizer.zero_grad()
        loss = self.loss(module(*arguments[:inputs]), *arguments[inputs:])
        loss.backward()
        if self.clip_norm:
            nn.utils.clip_grad_norm_(module.parameters(), self.clip_norm)
        optimizer.step()
        return loss.detach()

    def step(self, *arguments: Any) -> None:
        """Takes a step with each, and compares the losses, the modules and the optimizers."""
        expected = self.plain_step(self.plain, self.optimizers[0], *arguments)
        self.expect_close(self.train_step(*arguments), expected)
        self.expect_close(self.ours.state_dict(), self.plain.state_dict())
        self.expect_close(self.optimizers[1].state_dict()["state"], self.optimizers[0].state_dict()["state"])

    def expect_close(self, actual: Any, expected: Any) -> None:
        torch.testing.assert_close(actual, expected, rtol=self.tolerance, atol=self.tolerance)
