"""TrainStep follows optimizers and changes as PyTorch does, and refuses what it cannot follow."""

import copy
import io
import pickle
import random
import types
from collections.abc import Callable
from typing import Any

import pytest
import torch
import torch.nn.functional as F
from torch import Tensor, nn, optim
from torch_twins import MakeOptimizer, Net, Twins, sgd

import plait as pl
from plait.torch import TrainStep, Unsupported

SETTINGS = types.SimpleNamespace(shift=0.0)


@pytest.fixture(autouse=True)
def seed() -> None:
    torch.manual_seed(1)


def small_net() -> Any:
    def forward(net: Any, x: Tensor) -> Tensor:
        hidden = net.drop(net.norm(net.conv(x)).tanh()).view(len(x), -1)
        return net.out(hidden) * net.gain * net.factors + SETTINGS.shift * hidden[:, :3]

    layers = dict(conv=nn.Conv2d(2, 3, 2, bias=False), norm=nn.BatchNorm2d(3), drop=nn.Dropout(0), out=nn.Linear(12, 3))
    return Net(forward, **layers, unused=nn.Linear(2, 2), gain=1.0, factors=torch.ones(3).double()).double()


def batch(rows: int = 6) -> tuple[Tensor, Tensor]:
    return torch.randn(rows, 2, 3, 3, dtype=torch.float64), torch.randint(3, (rows,))


def twins_with(optimizer: MakeOptimizer = sgd, **options: Any) -> Twins:
    return Twins(small_net(), F.cross_entropy, optimizer, tolerance=1e-9, **options)


def groups(net: Any, **second: Any) -> list[dict[str, Any]]:
    return [
        {"params": [*net.conv.parameters(), *net.unused.parameters()]},
        {"params": [*net.norm.parameters(), *net.out.parameters()], **second},
    ]


OPTIMIZERS: dict[str, MakeOptimizer] = {
    "plain": lambda net: optim.SGD(net.parameters(), 0.1, dampening=0.5),
    "dampened": lambda net: optim.SGD(groups(net, momentum=0, lr=0.01), 0.1, 0.8, dampening=0.3, weight_decay=0.1),
    "nesterov": lambda net: optim.SGD(groups(net, nesterov=False), 0.1, 0.8, nesterov=True, weight_decay=0.1),
    "adam": lambda net: optim.Adam(groups(net, betas=(0.5, 0.9), eps=1e-3), 0.01, weight_decay=0.1),
    "adamw": lambda net: optim.AdamW(
        groups(net, weight_decay=0), torch.tensor(0.01, dtype=torch.float64), weight_decay=0.3
    ),
}


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_optimizers_with_schedules_clipping_plain_steps_and_resuming(name: str) -> None:
    twins = twins_with(OPTIMIZERS[name], clip_norm=0.5)
    for _ in range(2):
        twins.step(*batch())
    schedulers = [optim.lr_scheduler.OneCycleLR(optimizer, 0.1, total_steps=12) for optimizer in twins.optimizers]
    for _ in range(4):
        twins.step(*batch())
        for scheduler in schedulers:
            scheduler.step()
    file = io.BytesIO()
    torch.save([twins.ours.state_dict(), twins.optimizers[1].state_dict()], file)
    data = batch()
    twins.both(lambda net, optimizer: twins.plain_step(net, optimizer, *data))
    twins.step(*batch())

    def resume(net: nn.Module, optimizer: optim.Optimizer) -> None:
        weights, state = torch.load(io.BytesIO(file.getvalue()))
        net.load_state_dict(weights)
        optimizer.load_state_dict(state)

    twins.both(resume)
    for _ in range(2):
        twins.step(*batch())
    assert twins.train_step.traces == 1


def replace_layer(net: Any, optimizer: optim.Optimizer) -> None:
    net.out = nn.Linear(12, 3).double()
    optimizer.add_param_group({"params": net.out.parameters(), "lr": 0.003})


# Each change says whether it needs a new trace.
CHANGES: list[tuple[Callable[[Any, Any], object], bool]] = [
    (lambda net, _: net.norm.eval(), True),
    (lambda net, _: net.train(), False),
    (lambda net, _: net.conv.requires_grad_(False), True),
    (lambda net, _: net.conv.requires_grad_(True), False),
    (lambda net, _: setattr(net, "history", [1]), False),
    (lambda net, _: net.factors.mul_(0.5), False),
    (lambda net, _: net.out.weight.data.clamp_(-0.1, 0.1), False),
    (lambda net, _: setattr(net.out.weight, "data", torch.randn(3, 12).double()), False),
    (lambda net, _: net.norm.reset_running_stats(), False),
    (lambda net, _: net.float().double(), True),
    (lambda _, optimizer: optimizer.state.clear(), False),
    (lambda _, optimizer: optimizer.param_groups[0].update(lr=0.02, weight_decay=0.2), False),
    (lambda net, _: setattr(net, "gain", 2.0), True),
    (lambda *_: setattr(SETTINGS, "shift", 0.5), True),
    (replace_layer, True),
    (lambda net, _: setattr(net.drop, "p", 1), True),
]


def test_changes_are_followed(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(SETTINGS, "shift", 0.0)
    twins = twins_with(lambda net: optim.AdamW(net.parameters(), 0.01))
    twins.step(*batch())
    for change, is_traced in CHANGES:
        traces = twins.train_step.traces
        twins.both(change)
        for _ in range(2):
            twins.step(*batch())
        assert twins.train_step.traces == traces + is_traced, f"line {change.__code__.co_firstlineno}"


def test_a_branch_on_the_batch_size_is_followed() -> None:
    net = Net(lambda net, x: net.out(x) * (2 if len(x) % 2 else 1), out=nn.Linear(2, 3))
    twins = Twins(net, F.cross_entropy)
    for rows in (4, 6, 5, 4):
        twins.step(torch.randn(rows, 2), torch.randint(3, (rows,)))
    assert twins.train_step.traces == 2


def test_buffers_nested_arguments_and_parameters_without_a_gradient() -> None:
    def forward(net: Any, inputs: dict[str, Tensor], factor: float) -> Tensor:
        hidden = net.first(inputs["a"]) + net.detached(inputs["b"]).detach()
        net.aside(hidden)
        net.average = 0.9 * net.average + 0.1 * hidden.mean(0).detach()
        with torch.no_grad():
            net.total.add_(hidden.sum())
        net.calls += 1
        return factor * hidden - net.average / net.calls

    buffers = dict(
        average=nn.Buffer(torch.zeros(3)), total=nn.Buffer(torch.zeros(())), calls=nn.Buffer(torch.tensor(0))
    )
    net = Net(forward, first=nn.Linear(2, 3), detached=nn.Linear(2, 3), aside=nn.BatchNorm1d(3), **buffers)
    twins = Twins(net, lambda out, y, weights: (weights * (out - y)).square().mean(), targets=2)
    for factor in (1.0, 1.0, 2.0):
        twins.step({"a": torch.randn(4, 2), "b": torch.randn(4, 2)}, factor, torch.randn(4, 3), torch.rand(4, 1))


def test_a_parameter_that_only_the_loss_knows_is_trained() -> None:
    net, scale = nn.Linear(1, 1), nn.Parameter(torch.tensor(2.0))
    step = TrainStep(net, lambda out: scale**2 + out.mean(), optim.SGD([scale], 0.25))
    for expected in (1, 0.5):
        step(torch.ones(2, 1))
        assert scale.item() == expected


def test_noise_is_new_in_each_step_and_follows_the_seed() -> None:
    def losses() -> list[float]:
        torch.manual_seed(3)
        net = Net(lambda net, x: F.dropout(x, 0.75) * net.w + torch.randn_like(x), w=nn.Parameter(torch.ones(())))
        step = TrainStep(net, lambda out: out.square().mean(), optim.SGD(net.parameters(), 0))
        return [step(torch.ones(100, 1000)).item() for _ in range(3)]

    first = losses()
    assert first == losses() == pytest.approx([5] * 3, rel=0.03)
    assert len(set(first)) == 3


def test_a_bad_batch_raises_and_changes_nothing() -> None:
    twins = twins_with(OPTIMIZERS["adam"])
    for _ in range(2):
        twins.step(*batch())
    x, y = batch()
    for _ in range(2):
        with pytest.raises(pl.Diverged, match="the step was not taken"):
            twins.train_step(x / 0, y)
    with pytest.raises(pl.Error):
        twins.train_step(x, y + 3)
    twins.step(x, y)


def test_undone_steps_are_reported_and_not_counted() -> None:
    net: Any = nn.Sequential(nn.BatchNorm1d(2), nn.Linear(2, 2))
    step = TrainStep(net, F.mse_loss, optim.SGD(net.parameters(), 10))
    with pytest.raises(pl.Diverged, match=r"the last \d+ steps were undone") as caught:
        for taken in range(100):  # noqa: B007
            step(torch.randn(4, 2), torch.randn(4, 2))
    assert f"the last {taken - net[0].num_batches_tracked} steps" in str(caught.value)
    assert all(tensor.isfinite().all() for tensor in net.state_dict().values())


class Reverse(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor) -> Tensor:
        return x.view_as(x)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> Tensor:
        return -gradients[0]


def test_one_error_lists_all_problems_and_changes_nothing() -> None:
    def forward(net: Any, x: Tensor) -> Tensor:
        net.calls += 1
        net.seen.append(x)
        x.mul_(random.random())
        return Reverse.apply(net.layer(x)).lgamma().sort()[0].half().float()

    net: Any = Net(forward, layer=nn.Linear(2, 3), calls=0, seen=[])
    net.layer.register_forward_hook(lambda *_: None)
    before, address = copy.deepcopy(net.state_dict()), net.layer.weight.data_ptr()
    with pytest.raises(Unsupported) as caught:
        TrainStep(net, F.mse_loss, optim.Adam(net.parameters(), amsgrad=True))(torch.ones(4, 2), torch.ones(4, 3))
    for word in [
        "lgamma",
        "sort",
        "float16",
        "amsgrad",
        "hook",
        "Reverse",
        "module.calls",
        "module.seen",
        "random",
        "argument",
        "test_torch_step.py:",
    ]:
        assert word in str(caught.value)
    assert (net.calls, net.seen, net.layer.weight.data_ptr()) == (0, [], address)
    torch.testing.assert_close(net.state_dict(), before)


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda net, x: net.layer(x) if x.sum() > 0 else x, "depends on the elements"),
        (lambda net, x: net.layer(x)[x > 0], "depends on the data"),
        (lambda net, x: net.layer(x).detach(), "no gradient"),
        (lambda net, x: net.layer.weight.data.mul_(2) * net.layer.bias, "in place"),
    ],
)
def test_other_refusals(function: Callable[..., Tensor], words: str) -> None:
    net = Net(function, layer=nn.Linear(2, 2))
    with pytest.raises(Unsupported, match=words):
        TrainStep(net, lambda out: out.sum(), sgd(net))(torch.ones(3, 2))


def test_what_is_added_later_is_refused_until_it_is_removed() -> None:
    twins = twins_with()
    net: Any = twins.ours
    twins.step(*batch())
    for register in (
        net.out.register_forward_pre_hook,
        net.out.bias.register_hook,
        twins.optimizers[1].register_step_post_hook,
    ):
        with register(lambda *_: None), pytest.raises(Unsupported, match="hook"):
            twins.train_step(*batch())
        twins.step(*batch())
    with torch.autocast("cpu"), pytest.raises(Unsupported, match="autocast"):
        twins.train_step(*batch())
    net.unused.bias.data = net.out.bias.data[:2]
    with pytest.raises(Unsupported, match="share memory"):
        twins.train_step(*batch())


def linear_trainer() -> tuple[nn.Module, TrainStep]:
    module = nn.Linear(4, 3)
    return module, TrainStep(module, nn.CrossEntropyLoss(), optim.Adam(module.parameters(), 0.1), clip_norm=0.5)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_of_a_used_step_trains_its_own_module_alike(duplicate: Callable[[Any], Any]) -> None:
    module, step = linear_trainer()
    x, y = torch.randn(8, 4), torch.randint(3, (8,))
    step(x, y)
    other_module, other_step = duplicate((module, step))
    torch.testing.assert_close([step(x, y) for _ in range(3)], [other_step(x, y) for _ in range(3)])
    torch.testing.assert_close(module.state_dict(), other_module.state_dict())
    assert step.traces == 1


def test_mistaken_calls_are_explained() -> None:
    module, step = linear_trainer()
    x, y = torch.randn(8, 4), torch.randint(3, (8,))
    with pytest.raises(TypeError, match=r"step\(\*batch\)"):
        step([x, y])
    with pytest.raises(TypeError, match="got 3 argument"):
        step(x, x, y)
    with pytest.raises(Unsupported, match="no elements"):
        step(x[:0], y[:0])
    with pytest.raises(Unsupported, match=r"sizes \[8, 4\], \[5\]"):
        step(x, y[:5])
    loss_class: Any = nn.CrossEntropyLoss
    with pytest.raises(TypeError, match=r"CrossEntropyLoss\(\)"):
        TrainStep(module, loss_class, optim.Adam(module.parameters()))
