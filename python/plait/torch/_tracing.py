"""The module that torch.export traces. It also finds what a trace would silently leave out."""

import contextlib
import copy
import random
from collections.abc import Callable, Iterator
from operator import is_
from typing import Any
from unittest import mock

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from plait.torch._watch import CACHES, Watch

# torch.export would unroll a recurrent layer to find its shapes, which takes seconds. This op knows them at once.
torch.library.define(
    "plait::recurrent",
    "(str kind, Tensor input, Tensor[] initial, Tensor[] weights, bool has_biases, int layers, float dropout,"
    " bool training, bool bidirectional, bool batch_first) -> Tensor[]",
)
RECURRENT = {torch.lstm: "lstm", torch.gru: "gru", torch.rnn_tanh: "rnn_tanh", torch.rnn_relu: "rnn_relu"}


@torch.library.register_fake("plait::recurrent")
def recurrent_shapes(kind: str, x: Tensor, initial: list[Tensor], *options: Any) -> list[Tensor]:
    width = initial[0].shape[2] * (2 if options[-2] else 1)
    return [x.new_empty(*x.shape[:2], width), *map(torch.empty_like, initial)]


class Interceptor(TorchFunctionMode):
    def __init__(self, problems: list[str]) -> None:
        super().__init__()
        self.problems = problems

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in RECURRENT and isinstance(args[3], bool):
            x, initial, *others = args
            return torch.ops.plait.recurrent(
                RECURRENT[func], x, [initial] if isinstance(initial, Tensor) else initial, *others
            )
        if func == Tensor.data.__get__:  # type: ignore[attr-defined]
            return args[0].detach()
        if func == Tensor.data.__set__:  # type: ignore[attr-defined]
            self.problems.append("an assignment to .data in forward")
            return None
        if func in (Tensor.register_hook, Tensor.retain_grad, Tensor.backward, torch.autograd.grad):
            self.problems.append(f"a call of {func.__name__} in forward or in the loss")
        return func(*args, **(kwargs or {}))


def custom_gradients(loss: Tensor) -> Iterator[str]:
    """A trace has only the forward pass of an autograd.Function."""
    seen, todo = set(), [loss.grad_fn]
    while todo:
        node = todo.pop()
        if node is not None and node not in seen:
            seen.add(node)
            todo += (earlier for earlier, _ in node.next_functions)
            if isinstance(node, torch.autograd.function.BackwardCFunction):
                yield f"the autograd.Function {node.name().removesuffix('Backward')}, whose backward is Python"


def random_states() -> Any:
    return random.getstate(), [np.asarray(part).tobytes() for part in np.random.get_state()]


@contextlib.contextmanager
def side_effects(watch: Watch, problems: list[str]) -> Iterator[None]:
    """Lists and undoes what the code within changes in Python, since later steps would not repeat that."""
    copies = [copy.copy(container) for _, container in watch.mutables]
    snapshot, states = watch.snapshot, random_states()
    before = list(snapshot.objects())
    changed = []
    try:
        yield
    finally:
        buffers = [vars(module)["_buffers"] for module in watch.modules.values()]
        for (path, container), old in zip(watch.mutables, copies, strict=True):
            if not isinstance(container, dict):
                if len(container) != len(old) or not all(map(is_, container, old)):
                    changed.append(path)
                    container.clear()
                    (container.update if isinstance(container, set) else container.extend)(old)
                continue
            for key in [key for key in old | container if container.get(key, old) is not old.get(key, old)]:
                new, previous = container.pop(key, None), old.get(key)
                container.update({key: previous} if key in old else {})
                if any(container is registry for registry in buffers) and is_like(new, previous):
                    previous.copy_(new.detach())
                elif key not in CACHES:
                    changed.append(f"{path}.{key}")
        for container, key, old in zip(snapshot.containers, snapshot.keys, before, strict=False):
            if container[key] is not old:
                changed.append(key)
                container[key] = old
        for owner, name, old in zip(snapshot.owners, snapshot.names, before[len(snapshot.keys) :], strict=False):
            if getattr(owner, name) is not old:
                changed.append("a nonlocal variable" if name == "cell_contents" else name)
                setattr(owner, name, old)
    advice = "return the value or keep it in a buffer; fill a cache by one plain call before the first step"
    problems += (f"a change of {path} in forward or in the loss: {advice}" for path in changed)
    if random_states() != states:
        problems.append("random numbers from Python or NumPy, which would be drawn only once: use torch.rand")


def is_like(new: Any, old: Any) -> bool:
    return isinstance(new, Tensor) and isinstance(old, Tensor) and (new.shape, new.dtype) == (old.shape, old.dtype)


def symbolic_len(x: Any) -> Any:
    """The built-in len would fix the batch size."""
    return x.shape[0] if isinstance(x, Tensor) and x.dim() else len(x)


class Traced(nn.Module):
    """Computes the loss from the tensors of a step. It owns every module in reach, so their tensors are traced too."""

    def __init__(self, compute: Callable[..., Any], watch: Watch, roots: dict[str, Any], problems: list[str]) -> None:
        super().__init__()
        children = {id(child) for module in watch.modules.values() for child in module.children()}
        self.parts = nn.ModuleList(module for module in watch.modules.values() if id(module) not in children)
        # torch.export inspects a module's attributes, so these stay in a closure.
        self.context = lambda: (compute, roots, problems)

    def forward(self, *tensors: Tensor) -> Tensor:
        compute, roots, problems = self.context()
        watch = Watch(**roots)  # The modules have torch.export's fake tensors now.
        with contextlib.ExitStack() as stack:
            stack.enter_context(side_effects(watch, problems))
            # A transformer asks whether its mask happens to be causal, which no trace can know or needs to.
            stack.enter_context(mock.patch.object(nn.modules.transformer, "_detect_is_causal_mask", is_declared_causal))
            for namespace in watch.namespaces:
                if "len" not in namespace:
                    namespace["len"] = symbolic_len
                    stack.callback(namespace.pop, "len")
            stack.enter_context(Interceptor(problems))
            loss = compute(*tensors)
        if not isinstance(loss, Tensor) or loss.numel() != 1 or not loss.is_floating_point():
            raise TypeError("the loss must be a tensor of one real number")
        problems += custom_gradients(loss)
        return loss


def is_declared_causal(mask: Tensor | None, is_causal: bool | None = None, size: int | None = None) -> bool:
    return is_causal is True
