"""A quick test of whether some Python objects and tensors are still as they were."""

from collections.abc import Collection, Sized
from itertools import chain
from operator import attrgetter, getitem, is_
from typing import Any

import numpy as np
from torch import Tensor

autograd_settings = attrgetter("requires_grad", "_backward_hooks", "_post_accumulate_grad_hooks")


class Snapshot:
    """Its owner lists what to look at, and calls `take`. `holds` runs before each step, so all its loops are in C."""

    def __init__(self) -> None:
        self.containers: list[Any] = []  # Each has its key at the same place in `keys`.
        self.keys: list[Any] = []
        self.owners: list[Any] = []  # Each has its attribute's name at the same place in `names`.
        self.names: list[str] = []
        self.collections: list[Collection[Any]] = []  # All their items count.
        self.sized: list[Sized] = []
        self.empty: list[Sized] = []
        self.tensors: list[Tensor] = []  # Their memory, layout and autograd settings count, but not their elements.
        self.addressed: list[Tensor] = []  # Only their memory counts.
        self.arrays: list[np.ndarray[Any, Any]] = []

    def objects(self) -> "chain[Any]":
        return chain(map(getitem, self.containers, self.keys), map(getattr, self.owners, self.names), *self.collections)

    def numbers(self) -> list[Any]:
        return [
            *map(len, self.sized),
            *map(len, self.collections),
            *map(Tensor.data_ptr, self.tensors),
            *map(Tensor.data_ptr, self.addressed),
            *map(autograd_settings, self.tensors),
            *map(np.ndarray.tobytes, self.arrays),
        ]

    def take(self) -> None:
        self._objects, self._numbers = list(self.objects()), self.numbers()
        # The aliases also keep the memory alive, so that no other tensor can get its address.
        self._aliases = [tensor.detach() for tensor in self.tensors + self.addressed]

    def holds(self) -> bool:
        try:
            return (
                not any(self.empty)
                and self.numbers() == self._numbers
                and all(map(is_, self.objects(), self._objects))
                and all(map(Tensor.is_set_to, self.tensors, self._aliases))
            )
        except (LookupError, AttributeError, ValueError, RuntimeError):  # Something has been deleted, or has no memory.
            return False
