"""A PyTorch optimizer's groups and state, as the settings and the moments of a plait stepper."""

import re
from operator import itemgetter
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim import SGD, Adam, AdamW, Optimizer
from torch.optim.optimizer import _global_optimizer_post_hooks, _global_optimizer_pre_hooks

import plait as pl
from plait.torch._program import Program, tensor_view
from plait.torch._snapshot import Snapshot
from plait.torch._translation import Stored, Translation

REFUSED = ("maximize", "differentiable", "amsgrad")
SGD_SETTINGS = itemgetter("lr", "weight_decay", "momentum", "dampening", "nesterov", *REFUSED[:2])
ADAM_SETTINGS = itemgetter("lr", "weight_decay", "betas", "eps", "decoupled_weight_decay", *REFUSED)


def parameters_of(optimizer: Optimizer) -> list[Tensor]:
    return [parameter for group in optimizer.param_groups for parameter in group["params"]]


def hooks_of(optimizer: Optimizer) -> list[Any]:
    own = [optimizer._optimizer_step_pre_hooks, optimizer._optimizer_step_post_hooks]
    return [*own, _global_optimizer_pre_hooks, _global_optimizer_post_hooks]


def optimizer_problems(optimizer: Optimizer) -> list[str]:
    if type(optimizer) not in (SGD, Adam, AdamW):
        return [f"the optimizer {type(optimizer).__name__}: use SGD, Adam or AdamW of torch.optim"]
    problems = [
        f"the optimizer's option {name}" for name in REFUSED if any(g.get(name) for g in optimizer.param_groups)
    ]
    if any(hooks_of(optimizer)):
        problems.append("a hook on the optimizer's step, since no Python runs within a step")
    if len(set(parameters_of(optimizer))) < len(parameters_of(optimizer)):
        problems.append("a parameter that the optimizer lists twice")
    return problems


def trained_by(optimizer: Optimizer, translation: Translation) -> list[list[Stored]]:
    """For each group, the parameters that get a gradient."""
    reached = {
        s.tensor: s for s in translation.stored if s.tensor.requires_grad and s.value in translation.differentiable
    }
    return [[reached[p] for p in group["params"] if p in reached] for group in optimizer.param_groups]


class Updates:
    """A stepper that goes on from the optimizer's state, which it turns into views of its own moments."""

    def __init__(self, optimizer: Optimizer, program: Program, clip_norm: float, steps: int) -> None:
        self.optimizer, self.program, self.is_sgd = optimizer, program, isinstance(optimizer, SGD)
        self._read = SGD_SETTINGS if self.is_sgd else ADAM_SETTINGS
        self._groups = trained_by(optimizer, program.translation)
        self._values = [[stored.value for stored in group] for group in self._groups]
        self._modes = self._present_modes()
        program.model.training_step = steps
        objective = program.objective([value for values in self._values for value in values])
        has_momentum = any(mode[0] for mode in self._modes)
        sgd = pl.Sgd(momentum=0.9 if has_momentum else 0, rate_outside=True, clip_norm=clip_norm)
        self.stepper = pl.make_stepper(objective, sgd if self.is_sgd else pl.Adam(clip_norm=clip_norm))
        self._taken = 0
        self._counts = np.zeros(0 if self.is_sgd else sum(map(len, self._groups)), np.float32)
        self._fresh: dict[Tensor, dict[str, Tensor]] = {}  # PyTorch makes a parameter's state in its first step.
        counts = iter(self._counts[:, None])
        for group, mode in zip(self._groups, self._modes, strict=True):
            for stored in group if mode[0] else ():
                self._adopt(stored, None if self.is_sgd else next(counts))
        self._settings: list[Any] | None = None
        self._watch()

    def _present_modes(self) -> list[tuple[Any, ...]]:
        """What a new stepper is needed to change: whether each group keeps moments, and its refused options."""
        return [
            (not self.is_sgd or bool(g["momentum"] != 0), *map(g.get, REFUSED)) for g in self.optimizer.param_groups
        ]

    def _adopt(self, stored: Stored, count: Any) -> None:
        names = ("momentum_buffer",) if self.is_sgd else ("exp_avg", "exp_avg_sq")
        moments = self.stepper.moments(stored.value)
        views = {} if self.is_sgd else {"step": torch.from_numpy(count).view(())}
        views |= {name: tensor_view(moment, stored) for name, moment in zip(names, moments, strict=True)}
        state = self.optimizer.state.get(stored.tensor, {})
        if state.get(names[0]) is None:
            self._fresh[stored.tensor] = views
        else:
            for name, view in views.items():
                old = torch.as_tensor(state[name]).detach()
                state[name] = view.copy_(old.to_dense())
        if count is not None:
            self.stepper.adjust([stored.value], updates=int(count[0]))

    def _watch(self) -> None:
        optimizer, snapshot = self.optimizer, Snapshot()
        snapshot.owners, snapshot.names = [optimizer] * 2, ["param_groups", "state"]
        snapshot.containers, snapshot.keys = list(optimizer.param_groups), ["params"] * len(optimizer.param_groups)
        states = optimizer.state.values()
        snapshot.collections = [optimizer.param_groups, *(group["params"] for group in optimizer.param_groups), states]
        snapshot.collections += [state.values() for state in states]
        snapshot.addressed = [
            x for state in states for x in state.values() if isinstance(x, Tensor) and x.dim() and not x.is_sparse
        ]
        snapshot.empty = hooks_of(optimizer)
        snapshot.take()
        self._snapshot, self._expected_counts = snapshot, self._counts.tobytes()

    def follows(self) -> bool:
        """Passes on the groups' settings. It returns False if a change of the optimizer needs a new stepper."""
        if not self._snapshot.holds() or self._counts.tobytes() != self._expected_counts:
            return False
        settings = list(map(self._read, self.optimizer.param_groups))
        if settings != self._settings:
            if self._present_modes() != self._modes:
                return False
            for group, values in zip(settings, self._values, strict=True):
                if values:
                    self.stepper.adjust(values if len(settings) > 1 else (), **self._adjustment(*group[:5]))
            if self._fresh and self.is_sgd:  # PyTorch's first velocity is the gradient itself.
                self.stepper.adjust(
                    [s.value for group in self._groups for s in group if s.tensor in self._fresh], dampening=0
                )
            # A scheduler changes a tensor in place, so such settings cannot be compared with their past.
            parts = (
                x for group in settings for x in (*group[:2], *(group[2:4] if self.is_sgd else (*group[2], group[3])))
            )
            is_plain = all(isinstance(x, int | float) for x in parts) and not any(
                isinstance(g[2], list) for g in settings
            )
            self._settings = settings if is_plain and not self._fresh else None
        return True

    def _adjustment(self, rate: Any, decay: Any, *others: Any) -> dict[str, Any]:
        if self.is_sgd:
            momentum, dampening, nesterov = others
            own = dict(momentum=float(momentum), dampening=float(dampening) if momentum else 0, nesterov=bool(nesterov))
            return dict(rate=float(rate), weight_decay=float(decay), **own)
        (beta1, beta2), epsilon, is_decoupled = others
        decays = dict(
            weight_decay=0 if is_decoupled else float(decay), decoupled_decay=float(decay) if is_decoupled else 0
        )
        return dict(rate=float(rate), momentum=float(beta1), beta2=float(beta2), epsilon=float(epsilon), **decays)

    def step(self, feeds: dict[Any, Any]) -> float:
        if not self.stepper.step(feeds):
            raise self._divergence()
        self._count(1)
        if self._fresh:
            for parameter, views in self._fresh.items():
                self.optimizer.state[parameter].update(views)
            self._fresh = {}
            self._watch()
        return self.stepper.loss

    def _count(self, steps: int) -> None:
        self._taken += steps
        self.program.count(steps)
        if not self.is_sgd:
            self._counts += steps
            self._expected_counts = self._counts.tobytes()

    def _divergence(self) -> pl.Diverged:
        summary = self.stepper.summary
        undone = self._taken - summary.steps
        self._count(-undone)
        self._expected_counts = (
            b"renew"  # A new stepper has no older weights, to which a second bad batch could take it.
        )
        cause = re.sub("; the weights are those after.*", "", summary.divergence)
        outcome = (
            f"the weights were ruined, so the last {undone} steps were undone" if undone else "the step was not taken"
        )
        return pl.Diverged(f"{cause}; {outcome}")
