"""Finds the program for a step, by tracing and translating no more than is new."""

import inspect
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn
from torch.utils import _pytree as pytree

from plait.torch._capture import Capture, Sizes
from plait.torch._errors import Unsupported
from plait.torch._program import Program
from plait.torch._translation import Translation
from plait.torch._watch import Watch

MAX_CAPTURES = 8
MAX_PROGRAMS = 32
MAX_WEIGHT_BYTES = 1 << 27  # Each program has its own copy of the weights. Two programs are kept in any case.
TRACES_BEFORE_WARNING = 10


def count_targets(loss: Callable[..., Any]) -> int:
    """The arguments that a loss needs after the module's output. It is one, unless the signature says otherwise."""
    try:
        formals = inspect.signature(loss.forward if isinstance(loss, nn.Module) else loss).parameters.values()
    except ValueError:
        return 1
    positional = [formal for formal in formals if formal.kind <= formal.POSITIONAL_OR_KEYWORD]
    if any(formal.kind == formal.VAR_POSITIONAL for formal in formals):
        return max(len(positional) - 1, 1)
    return max(sum(formal.default is formal.empty for formal in positional) - 1, 0)


def takes(module: nn.Module, inputs: int) -> bool:
    try:
        inspect.signature(module.forward, follow_wrapped=False).bind(*range(inputs))
    except TypeError:
        return False
    except ValueError:  # It has no signature.
        pass
    return True


@dataclass
class Known:
    """A capture, with all but the sizes of the arguments that it was made for, and the first such sizes."""

    capture: Capture
    form: Any
    shapes: list[Any]


class Programs:
    def __init__(self, module: nn.Module, loss: Callable[..., Any]) -> None:
        self.roots: dict[str, Any] = {"module": module, "loss": loss}
        self.traces = 0
        self._captures: list[Known] = []  # In both lists, the one that was used last comes last.
        self._programs: list[tuple[Capture, Program]] = []

    def find(self, watch: Watch, arguments: Sequence[Any], optimized: Sequence[Tensor]) -> Program:
        targets = count_targets(self.roots["loss"])
        if len(arguments) < targets or not takes(self.roots["module"], len(arguments) - targets):
            raise TypeError(
                f"a step takes the inputs of the module's forward and then the {targets} target(s) for which the loss"
                f" has no default, but got {len(arguments)} argument(s); pass a DataLoader's batch as step(*batch)"
            )
        leaves, tree = pytree.tree_flatten(tuple(arguments))
        tensors = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
        form = tree, [(leaf.dim(), leaf.dtype) if isinstance(leaf, Tensor) else (type(leaf), leaf) for leaf in leaves]
        alike = [known for known in self._captures if known.form == form and known.capture.watch.facts == watch.facts]
        for known in reversed(alike):
            if (sizes := known.capture.solve(tensors)) is not None:
                self._captures = [*(other for other in self._captures if other is not known), known]
                return self._program(known.capture, sizes, tensors)

        def compute(*traced: Tensor) -> Any:
            given = iter(traced)
            filled = pytree.tree_unflatten([next(given) if isinstance(x, Tensor) else x for x in leaves], tree)
            inputs = len(filled) - targets
            return self.roots["loss"](self.roots["module"](*filled[:inputs]), *filled[inputs:])

        # The batch may be the second axis of a sequence. Any axis that has changed once may well change again.
        batch_axes = 1 + any(getattr(module, "batch_first", True) is False for module in watch.modules.values())
        free = [
            {
                axis
                for axis, size in enumerate(x.shape)
                if axis < batch_axes or any(k.shapes[i][axis] != size for k in alike)
            }
            for i, x in enumerate(tensors)
        ]
        capture = Capture(compute, self.roots, watch, tensors, free, optimized)
        self._count_trace(watch)
        self._captures = [*self._captures[1 - MAX_CAPTURES :], Known(capture, form, [x.shape for x in tensors])]
        return self._program(capture, capture.solve(tensors) or {}, tensors)

    def _count_trace(self, watch: Watch) -> None:
        self.traces += 1
        if self.traces == TRACES_BEFORE_WARNING:
            cause = next(watch.differences(self._captures[-1].capture.watch), "an argument")
            advice = "A number that changes often is best kept in a tensor, and changed in place."
            warnings.warn(
                f"TrainStep has traced {self.traces} times, now since {cause} changed. {advice}", stacklevel=6
            )

    def _program(self, capture: Capture, sizes: Sizes, tensors: Sequence[Tensor]) -> Program:
        for i, (source, program) in enumerate(self._programs):
            if source is capture and program.translation.fixed.items() <= sizes.items():
                self._programs.append(self._programs.pop(i))
                return program
        # plait is fastest when it knows the batch axis. An op that mixes the rows may need all sizes fixed, though.
        for batch in [*sizes, None]:
            translation = Translation(capture, sizes, batch, tensors)
            if not translation.problems:
                break
        if problems := capture.problems + translation.problems:
            raise Unsupported(problems)
        program = Program(translation)
        room = min(MAX_PROGRAMS, max(MAX_WEIGHT_BYTES // max(program.model.weights.nbytes, 1), 2))
        self._programs = [*self._programs[1 - room :], (capture, program)]
        return program
