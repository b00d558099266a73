"""Finds all that a module and its loss can read from Python, since a trace holds only as long as that stays."""

import functools
import sys
import sysconfig
import types
from collections import defaultdict, deque
from collections.abc import Iterator
from enum import Enum
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from plait.torch._snapshot import Snapshot

PLAIN = (type(None), int, float, complex, str, bytes, range, Enum, np.generic, torch.dtype, torch.device)
HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")
REGISTRIES = ("_parameters", "_buffers", "_modules")
CACHES = ("_flat_weights", "_flat_weight_refs")  # PyTorch's recurrent layers derive these from their parameters.
IMPLICIT = ("forward", "__call__", "__getitem__", "__getattr__", "__iter__", "__len__", "__enter__", "__exit__")
INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


@functools.cache
def is_library(module_name: str | None) -> bool:
    """Whether the code is installed. Its globals are then taken to be constants or caches."""
    package = (module_name or "").partition(".")[0]
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    return package != "__main__" and (
        package in {"torch", "numpy", *sys.stdlib_module_names} or file.startswith(INSTALLED)
    )


@functools.lru_cache(4096)
def names_in(code: types.CodeType) -> tuple[str, ...]:
    """The attributes and globals that the code mentions, and the strings that might name one."""
    inner = (name for part in code.co_consts if isinstance(part, types.CodeType) for name in names_in(part))
    return (*code.co_names, *(part for part in code.co_consts if isinstance(part, str)), *inner)


class Watch:
    """Walks from some roots through submodules, containers, closures and globals.

    It follows an attribute only if code that it has reached mentions the name. So a user's bookkeeping on a module
    causes no new trace.
    """

    def __init__(self, **roots: Any) -> None:
        self.snapshot = Snapshot()
        self.facts: dict[str, Any] = {}  # Two watches with equal facts can share a trace.
        self.tensors: dict[str, Tensor] = {}
        self.modules: dict[str, nn.Module] = {}
        self.namespaces: list[dict[str, Any]] = []  # These are the globals of the user's functions.
        self.mutables: list[tuple[str, Any]] = []
        self.problems: list[str] = []
        self._seen: dict[int, tuple[str, Any]] = {}
        self._wanted = set(IMPLICIT)
        self._waiting: defaultdict[str, list[tuple[str, Any]]] = defaultdict(list)
        self._computes_names = False
        self._queue: deque[tuple[str, Any]] = deque(roots.items())
        self._hooks("all modules", [getattr(nn.modules.module, "_global" + name) for name in HOOKS])
        self._drain()
        while self._computes_names and (public := [name for name in self._waiting if not name.startswith("_")]):
            self._want(public)
            self._drain()

    def _drain(self) -> None:
        while self._queue:
            path, thing = self._queue.popleft()
            if isinstance(thing, PLAIN):
                self.facts[path] = (type(thing), thing)
            elif id(thing) in self._seen:
                self.facts[path] = self._seen[id(thing)][0]
            else:
                self._seen[id(thing)] = (path, thing)
                self.facts[path] = self._visit(path, thing)

    def _item(self, path: str, container: Any, key: Any) -> None:
        self.snapshot.containers.append(container)
        self.snapshot.keys.append(key)
        self._queue.append((path, container[key]))

    def _attribute(self, path: str, owner: Any, name: str) -> None:
        try:
            self._queue.append((path, getattr(owner, name)))
        except (AttributeError, ValueError):  # The slot or the cell is empty.
            return
        self.snapshot.owners.append(owner)
        self.snapshot.names.append(name)

    def _want(self, names: Any) -> None:
        for name in names:
            self._wanted.add(name)
            for path, namespace in self._waiting.pop(name, ()):
                self._member(path, namespace, name)

    def _member(self, path: str, namespace: Any, name: str) -> None:
        if name not in self._wanted:
            self._waiting[name].append((path, namespace))
        elif isinstance(namespace, type):
            self._queue.append((f"{path}.{name}", vars(namespace)[name]))
        else:
            self._item(f"{path}.{name}", namespace, name)

    def _members(self, path: str, namespace: Any, skipped: tuple[str, ...] = ()) -> None:
        self.snapshot.sized.append(namespace)
        if isinstance(namespace, dict):
            self.mutables.append((path, namespace))
        for name in namespace:
            if name not in skipped:
                self._member(path, namespace, name)

    def _hooks(self, path: str, registries: list[Any]) -> None:
        self.snapshot.empty += [registry for registry in registries if registry is not None]
        if any(registries):
            self.problems.append(f"a hook on {path}, since no Python runs within a step")

    def _visit(self, path: str, thing: Any) -> Any:
        """Queues the parts of an object, and returns what else tells it from others."""
        if isinstance(thing, Tensor):
            self.tensors[path] = thing
            self._hooks(path, [thing._backward_hooks, thing._post_accumulate_grad_hooks])
            if nn.parameter.is_lazy(thing) or thing.layout != torch.strided:
                self.problems.append(f"{path}, which is sparse or not yet initialized")
                return id(thing)
            self.snapshot.tensors.append(thing)
            return id(thing), thing.shape, thing.dtype, thing.device, thing.requires_grad
        if isinstance(thing, np.ndarray):
            self.snapshot.arrays.append(thing)
            return thing.shape, thing.dtype, thing.tobytes()
        if isinstance(thing, types.FunctionType):
            self._function(path, thing)
            return thing.__code__
        if isinstance(thing, types.ModuleType | type):
            self._namespace(thing)
            return thing
        if isinstance(thing, nn.Module):
            self._module(path, thing)
        elif hasattr(thing, "__dict__") and isinstance(vars(thing), dict):
            self._members(path, vars(thing))
        if isinstance(thing, nn.Module) or not is_library(type(thing).__module__):
            self._queue.append((f"type({path})", type(thing)))
            for name in (name for kind in type(thing).__mro__ for name in vars(kind).get("__slots__", ())):
                self._attribute(f"{path}.{name}", thing, name)
        elif not isinstance(thing, list | tuple | dict | deque | set):
            for name in ("__func__", "__self__", "__wrapped__", "fget", "func", "args", "keywords"):
                if isinstance(
                    thing, types.MethodType | functools.partial | property | staticmethod | classmethod
                ) and hasattr(thing, name):
                    self._queue.append((f"{path}.{name}", getattr(thing, name)))
            return id(thing)
        return self._container(path, thing)

    def _container(self, path: str, thing: Any) -> Any:
        if isinstance(thing, list | dict | deque | set):
            self.mutables.append((path, thing))
        if isinstance(thing, dict):
            self.snapshot.sized.append(thing)
            for key in thing:
                self._item(f"{path}[{key!r}]", thing, key)
            return list(map(repr, thing))
        if isinstance(thing, list | tuple | deque | set):
            self.snapshot.collections += [] if isinstance(thing, tuple) else [thing]
            self._queue += ((f"{path}[{i}]", item) for i, item in enumerate(thing))
        return type(thing)

    def _module(self, path: str, module: nn.Module) -> None:
        self.modules[path] = module
        namespace = vars(module)
        self._hooks(path, [namespace[name] for name in HOOKS])
        self._members(path, namespace, HOOKS + REGISTRIES + CACHES)
        for registry in (namespace[name] for name in REGISTRIES):
            (self.snapshot.sized if registry else self.snapshot.empty).append(registry)
            self.mutables.append((path, registry))
            for name in registry:
                self._item(f"{path}.{name}", registry, name)
        self.facts[f"the order of {path}"] = list(namespace["_modules"])
        if (
            isinstance(module, nn.modules.batchnorm._BatchNorm)
            and module.training
            and module.track_running_stats
            and module.momentum is None
        ):
            self.problems.append(f"{path}, a batch norm with momentum=None")

    def _namespace(self, thing: types.ModuleType | type) -> None:
        if isinstance(thing, types.ModuleType):
            if not is_library(thing.__name__):
                self._members(thing.__name__, vars(thing))
        elif thing not in (nn.Module, object):
            self._queue += ((f"{base.__module__}.{base.__qualname__}", base) for base in thing.__bases__)
            path = f"{thing.__module__}.{thing.__qualname__}"
            if not is_library(thing.__module__):
                self._members(path, vars(thing), ("__init__",))
            elif issubclass(thing, nn.Module):
                for name in vars(thing):
                    if name != "__init__":
                        self._member(path, thing, name)

    def _function(self, path: str, function: types.FunctionType) -> None:
        names = names_in(function.__code__)
        self._want(names)
        package = function.__globals__.get("__name__")
        if not (package or "").startswith("torch."):
            self._computes_names |= not {"getattr", "vars", "__dict__"}.isdisjoint(names)
        if hasattr(function, "__wrapped__"):
            self._queue.append((f"{path}.__wrapped__", function.__wrapped__))
        if (package or "").startswith("torch."):
            return
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            if name != "__class__":
                self._attribute(f"{name} in {path}", cell, "cell_contents")
        if is_library(package):
            return
        self.namespaces.append(function.__globals__)
        self._queue += ((f"{path}.{name}", getattr(function, name)) for name in ("__defaults__", "__kwdefaults__"))
        self._members(path, vars(function))
        for name in names:
            if name in function.__globals__:
                self._item(f"{package}.{name}", function.__globals__, name)

    def differences(self, other: "Watch") -> Iterator[str]:
        return (path for path in self.facts | other.facts if self.facts.get(path) != other.facts.get(path))
