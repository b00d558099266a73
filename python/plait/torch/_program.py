"""A translation with its model, into whose memory the module's tensors are moved."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

import plait as pl
from plait.torch._layout import inverse
from plait.torch._translation import Stored, Translation


def tensor_view(array: NDArray[Any], stored: Stored) -> Tensor:
    """An array in the layout of a stored tensor, as a tensor of that shape."""
    view = torch.from_numpy(array).permute(inverse(stored.order))
    return view.view(-1).view(view.shape) if view.is_contiguous() else view


def move(tensor: Tensor, view: Tensor) -> None:
    if tensor.data_ptr() != view.data_ptr() or tensor.stride() != view.stride():
        view.copy_(tensor.detach().clone())
        tensor.data = view.detach()


def overlaps(tensors: dict[str, Tensor], moved: Iterable[Tensor]) -> list[str]:
    """Names the different tensors that share memory, since moving one of them would part them."""
    spans = sorted(
        (
            x.data_ptr(),
            x.data_ptr() + x.element_size() * sum((n - 1) * s for n, s in zip(x.shape, x.stride(), strict=True)),
            path,
        )
        for path, x in tensors.items()
        if x.device.type == "cpu" and x.layout == torch.strided and not torch.nn.parameter.is_lazy(x) and x.numel()
    )
    ids = set(map(id, moved))
    return [
        f"{a} and {b}, which share memory but are not one tensor: tie them by assigning the Parameter itself"
        for (_, last, a), (first, _, b) in pairwise(spans)
        if first <= last and not ids.isdisjoint((id(tensors[a]), id(tensors[b])))
    ]


class Program:
    def __init__(self, translation: Translation) -> None:
        self.translation = translation
        # A step without noise draws nothing, so a DataLoader shuffles as it would in plain PyTorch.
        seed = int(torch.randint(1 << 62, ())) if translation.target.is_random else 1
        precision = "float64" if translation.precision == torch.float64 else "float32"
        self.model = pl.Model(translation.target.graph, seed=seed, precision=precision, threads=torch.get_num_threads())
        self.counts = np.zeros(len(translation.counters), np.int64)
        self.increments = np.array([increment for _, increment in translation.counters], np.int64)
        self._homes = [(stored.tensor, tensor_view(self.model[stored.value], stored)) for stored in translation.stored]
        for i, (tensor, _) in enumerate(translation.counters):
            self._homes.append((tensor, torch.from_numpy(self.counts[i : i + 1]).view(tensor.shape)))
        self._feeds: dict[Any, Any] = {}
        self._objective: pl.ModelObjective | None = None

    def adopt(self) -> None:
        """Makes the module's tensors views of the model, with their present elements."""
        for tensor, view in self._homes:
            move(tensor, view)
        self._feeds = {value: tensor.detach().numpy() for value, tensor in self.translation.fed}
        if (single_row := self.translation.target.single_row) is not None:
            self._feeds[single_row] = np.ones(1, np.float32)

    def objective(self, trained: list[pl.Value]) -> pl.ModelObjective:
        if self._objective is None or set(self._objective.trained) != set(trained):
            self._objective = pl.ModelObjective(self.model, trained=trained)
        return self._objective

    def feeds(self, tensors: Sequence[Tensor]) -> dict[Any, Any]:
        feeds = self._feeds
        for value, position, order in self.translation.inputs:
            array = tensors[position].numpy()
            feeds[value] = array if order is None else array.transpose(order)
        return feeds

    def count(self, steps: int) -> None:
        """Advances the counters, such as a batch norm's num_batches_tracked."""
        if self.translation.counters:
            self.counts += self.increments if steps == 1 else steps * self.increments
