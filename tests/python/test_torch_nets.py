"""Whole networks of PyTorch's own layers take the same steps as in PyTorch, a short batch and a single row included."""

import importlib.util
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_twins import Net, Twins

import plait as pl

Batches = Callable[[int], tuple[Tensor, ...]]

SMALL: dict[str, dict[str, Any]] = {
    "resnet": dict(side=8, channels=3, widths=(4, 8), blocks=1),
    "mobilenet": dict(side=8, channels=3, stem=4, widths=(8, 8), expansion=2),
    "unet": dict(side=8, channels=1, widths=(4, 8)),
    "signal": dict(length=12, channels=3, widths=(4, 6), windows=(5, 3)),
    "gpt": dict(letters=11, length=6, width=8, layers=1, heads=2),
    "vit": dict(side=8, channels=1, patch=4, width=8, layers=1, heads=2),
    "lstm": dict(length=5, channels=3, width=8, layers=2),
    "gru": dict(length=5, channels=3, width=8, layers=1),
    "tabular": dict(tables=2, categories=5, embedding=3, numbers=2, widths=(8, 6)),
}


def ops_on_rows(twins: Twins) -> list[str]:
    assert twins.train_step._updates is not None
    loss = twins.train_step._updates.program.model.graph.loss()
    assert loss is not None
    return [value.op for value in pl.ancestors([loss]) if any(isinstance(n, pl.Dim) for n in value.shape)]


@pytest.mark.parametrize("kind", SMALL)
def test_the_benchmark_nets_in_float32(kind: str) -> None:
    spec = importlib.util.spec_from_file_location("nets", Path(__file__).parents[2] / "bench/peers/nets.py")
    assert spec and spec.loader
    nets = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(nets)
    torch.manual_seed(1)
    module, inputs, targets = nets.example(kind, 77, **SMALL[kind])
    twins = Twins(module, nets.loss, lambda net: torch.optim.SGD(net.parameters(), 0.01, 0.9), tolerance=1e-4)
    for rows in torch.arange(77).split(8):
        twins.step(*(x[rows] for x in inputs), targets[rows])
    assert twins.train_step.traces == 1
    # Only images and signals that come with their channels first are transposed, and only once.
    assert ops_on_rows(twins).count("transpose") == (kind in ("resnet", "mobilenet", "signal"))


def labelled(*shape: int) -> Batches:
    return lambda rows: (torch.randn(rows, *shape, dtype=torch.float64), torch.randint(3, (rows,)))


def tokens(rows: int) -> tuple[Tensor, ...]:
    """The last token of the first row is padding."""
    ids = torch.randint(1, 7, (rows, 5))
    ids[0, -1] = 0
    return ids, torch.randint(7, (rows, 5))


def encoder() -> tuple[nn.Module, Batches]:
    def forward(net: Any, ids: Tensor) -> Tensor:
        hidden = torch.ones(5, 5, dtype=torch.bool).triu(1)
        return net.out(net.body(net.table(ids), mask=hidden, src_key_padding_mask=ids == 0)).transpose(1, 2)

    layer = nn.TransformerEncoderLayer(8, 2, 16, dropout=0, batch_first=True)
    net: Any = Net(
        forward, table=nn.Embedding(7, 8, padding_idx=0), body=nn.TransformerEncoder(layer, 2), out=nn.Linear(8, 7)
    )
    net.out.weight = net.table.weight
    return net, tokens


def translator() -> tuple[nn.Module, Batches]:
    def forward(net: Any, source: Tensor, target: Tensor) -> Tensor:
        return net.body(source, target, tgt_mask=net.body.generate_square_subsequent_mask(3, dtype=torch.float64))[-1]

    def batches(rows: int) -> tuple[Tensor, ...]:
        return torch.randn(5, rows, 8).double(), torch.randn(3, rows, 8).double(), torch.randint(8, (rows,))

    with pytest.warns(UserWarning, match="nested"):
        return Net(forward, body=nn.Transformer(8, 2, 1, 1, 16, dropout=0, activation="gelu")), batches


def attention() -> tuple[nn.Module, Batches]:
    def forward(net: Any, x: Tensor) -> Tensor:
        x = x.transpose(0, 1)
        mixed, weights = net.own(x, x, x, attn_mask=net.bias)
        return net.other(mixed, x[..., :3], x[..., 3:])[0].mean(0) + weights.square().mean((1, 2))[:, None]

    other = nn.MultiheadAttention(8, 4, kdim=3, vdim=5, add_bias_kv=True)
    return Net(forward, own=nn.MultiheadAttention(8, 2), other=other, bias=nn.Buffer(torch.randn(5, 5))), labelled(5, 8)


def recurrent() -> tuple[nn.Module, Batches]:
    def forward(net: Any, x: Tensor) -> Tensor:
        states, (hidden, memory) = net.lstm(x)
        states, last = net.gru(states.transpose(0, 1), hidden[:2] + memory[2:])
        return net.cell(net.rnn(states)[1][-1], (last[0], last[1]))[0]

    lstm = nn.LSTM(3, 4, 2, batch_first=True, bidirectional=True)
    return Net(
        forward, lstm=lstm, gru=nn.GRU(8, 4, bias=False, bidirectional=True), rnn=nn.RNN(8, 5), cell=nn.LSTMCell(5, 4)
    ), labelled(5, 3)


def decoder() -> tuple[nn.Module, Batches]:
    layers = nn.Sequential(
        *(
            nn.Conv2d(2, 4, 3, 2, 1),
            nn.GroupNorm(2, 4),
            nn.SiLU(inplace=True),
            nn.Upsample(scale_factor=2, mode="bilinear"),
        ),
        *(nn.ConvTranspose2d(4, 4, 4, 2, 1), nn.InstanceNorm2d(4, affine=True), nn.PReLU(4), nn.MaxPool2d(4)),
        *(nn.Flatten(), nn.utils.parametrizations.weight_norm(nn.Linear(16, 3))),
    )
    return layers, labelled(2, 4, 4)


@pytest.mark.parametrize("make", [encoder, translator, attention, recurrent, decoder])
def test_nets_of_pytorchs_own_layers_in_float64(make: Callable[[], tuple[nn.Module, Batches]]) -> None:
    torch.manual_seed(1)
    module, batches = make()
    twins = Twins(module.double(), nn.CrossEntropyLoss(), tolerance=1e-8)
    for rows in [6] * 8 + [4]:
        twins.step(*batches(rows))
    assert twins.train_step.traces == len(twins.train_step._programs._programs) == 1
    if make in (encoder, translator):
        assert "attention" in ops_on_rows(twins)
    twins.step(*batches(1))
    twins.step(*batches(6))
    assert twins.train_step.traces == 2


def test_lengths_that_vary_are_traced_twice() -> None:
    torch.manual_seed(1)
    net = Net(lambda net, x: net.gru(x)[0].mean(1), gru=nn.GRU(2, 3, batch_first=True))
    twins = Twins(net.double(), F.cross_entropy, tolerance=1e-9)
    for length in (3, 5, 7, 3, 6):
        twins.step(*labelled(length, 2)(4))
    assert twins.train_step.traces == 2
