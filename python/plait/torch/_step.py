"""TrainStep, which checks before each step that its program still fits the module and the optimizer."""

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.utils import _pytree as pytree

from plait.torch._errors import Unsupported
from plait.torch._program import overlaps
from plait.torch._programs import Programs
from plait.torch._translation import type_problems
from plait.torch._updates import Updates, optimizer_problems, parameters_of, trained_by
from plait.torch._watch import PLAIN, Watch

signature_of = attrgetter("shape", "dtype", "requires_grad", "is_cpu", "layout")


def argument_problems(leaves: Sequence[Any]) -> list[str]:
    problems = []
    for leaf in leaves:
        if isinstance(leaf, Tensor):
            problems += type_problems(leaf, "an argument")
            problems += ["an argument that requires a gradient: detach it"] if leaf.requires_grad else []
            problems += ["an argument with no elements"] if leaf.numel() == 0 else []
        elif not isinstance(leaf, PLAIN):
            problems.append(f"an argument of type {type(leaf).__name__}: pass tensors, alone or in tuples and dicts")
    return problems


class TrainStep:
    """One step of training as one plait program. `loss = step(x, y)` stands for:

        optimizer.zero_grad()
        loss = loss_function(module(x), y)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(the optimizer's parameters, clip_norm)  # If there is a clip_norm.
        optimizer.step()

    The module's parameters and buffers and the optimizer's state become views of plait's memory, so they are always
    current. Any change to the module, the loss or the optimizer is followed, or raises `Unsupported`.
    """

    def __init__(
        self,
        module: nn.Module,
        loss_function: Callable[..., Tensor],
        optimizer: Optimizer,
        *,
        clip_norm: float | None = None,
    ) -> None:
        if not isinstance(module, nn.Module) or not callable(loss_function) or not isinstance(optimizer, Optimizer):
            raise TypeError("TrainStep takes an nn.Module, a loss function and an optimizer, in this order")
        if isinstance(loss_function, type):
            raise TypeError(f"the loss function is a class: pass an instance, such as {loss_function.__name__}()")
        if clip_norm is not None and not clip_norm > 0:
            raise ValueError(f"clip_norm must be positive or None, not {clip_norm}")
        self._optimizer, self._programs = optimizer, Programs(module, loss_function)
        self._clip_norm = float(clip_norm) if clip_norm is not None and clip_norm < float("inf") else 0.0
        self._steps = 0
        self._watch: Watch | None = None
        self._updates: Updates | None = None
        self._signatures: set[Any] = set()  # The present program serves arguments with these.

    def __getstate__(self) -> dict[str, Any]:
        """A copy or a pickle leaves out all that was traced, and traces again at its first call."""
        programs = Programs(**self._programs.roots)
        return dict(self.__dict__, _programs=programs, _watch=None, _updates=None, _signatures=set())

    @property
    def traces(self) -> int:
        """How often torch.export has run."""
        return self._programs.traces

    def __call__(self, *arguments: Any) -> Tensor:
        """Takes the module's inputs and then the targets, and returns the loss before the update.

        The targets are as many as the loss function needs after the module's output. If the loss or a gradient is not
        finite, this raises `plait.Diverged` in place of the step.
        """
        tensors: Sequence[Tensor] = arguments
        try:
            signature: Any = tuple(map(signature_of, arguments))
        except AttributeError:
            leaves, tree = pytree.tree_flatten(arguments)
            tensors = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
            signature = (tree, *(signature_of(x) if isinstance(x, Tensor) else (type(x), repr(x)) for x in leaves))
        updates = self._updates
        if not (
            updates
            and self._watch
            and signature in self._signatures
            and self._watch.snapshot.holds()
            and not torch.is_autocast_enabled("cpu")
            and updates.follows()
        ):
            updates = self._prepare(arguments, signature)
        loss = updates.step(updates.program.feeds(tensors))
        self._steps += 1
        self._optimizer._opt_called = True  # type: ignore[attr-defined]  # Without this, schedulers warn.
        return torch.scalar_tensor(loss, dtype=updates.program.translation.precision)

    def _prepare(self, arguments: Sequence[Any], signature: Any) -> Updates:
        optimizer, watch = self._optimizer, self._watch
        is_unchanged = watch is not None and watch.snapshot.holds()
        if watch is None or not is_unchanged:
            watch = Watch(**self._programs.roots)
        leaves = pytree.tree_leaves(arguments)
        problems = watch.problems + optimizer_problems(optimizer) + argument_problems(leaves)
        if torch.is_autocast_enabled("cpu"):
            problems.append("autocast")
        if not all(leaf.numel() if isinstance(leaf, Tensor) else isinstance(leaf, PLAIN) for leaf in leaves):
            raise Unsupported(problems)
        try:
            with torch.autocast("cpu", enabled=False):
                program = self._programs.find(watch, arguments, parameters_of(optimizer))
        except Unsupported as error:
            raise Unsupported(problems + error.problems) from error.__cause__
        problems += overlaps(watch.tensors, (stored.tensor for stored in program.translation.stored))
        if not any(trained_by(optimizer, program.translation)):
            problems.append("a loss that gives no gradient to any of the optimizer's parameters")
        if problems:
            raise Unsupported(problems)

        updates = self._updates
        if not is_unchanged or updates is None or updates.program is not program:
            self._signatures.clear()
            program.adopt()
            watch.snapshot.take()
        self._watch, self._updates = watch, None
        if updates is None or updates.program is not program or not updates.follows():
            updates = Updates(optimizer, program, self._clip_norm, self._steps)
            updates.follows()
        self._updates = updates
        self._signatures.add(signature)
        return updates
