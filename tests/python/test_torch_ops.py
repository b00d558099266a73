"""Each translation gives PyTorch's result and gradient. They are compared in float64, where any slip shows."""

from collections.abc import Callable
from typing import Any

import pytest
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_twins import Net, Twins

Case = Callable[[Tensor, Tensor], Any]


def assigned(x: Tensor, y: Tensor) -> Tensor:
    z = x * 2
    row = z[:, 0]
    z[:, :2] += 1
    z.transpose(1, 2)[:, 1] = x[:, :, 0]
    z[..., 0::2] = x[..., 1::2].sin()
    z.flatten(1).mul_(3)
    z[x > 0.5] = 0.25
    return z + row[:, None]


def table(x: Tensor, y: Tensor) -> Tensor:
    places = torch.zeros(4, 6, dtype=x.dtype)
    places[:, 0::2] = torch.arange(12.0).view(4, 3).sin()
    return x * places + torch.tensor([1.0, 2, 3, 4, 5, 6])


def without_gradient(x: Tensor, y: Tensor) -> Tensor:
    with torch.no_grad():
        scale = x.exp()
    return x * scale + x.data * x.detach()


def images(x: Tensor) -> Tensor:
    """The same tensor, but stored with its channels last."""
    return F.max_pool2d(x, 1)


def rows(x: Tensor) -> Tensor:
    return x.flatten(1)[:, :5]


def ramp(*shape: int) -> Tensor:
    return torch.arange(torch.Size(shape).numel(), dtype=torch.float64).view(shape).cos()


def signs(y: Tensor) -> Tensor:
    return y % 2 * 2 - 1


UNARY = "sigmoid tanh relu exp erf sin cos tan sinh cosh expm1 exp2 abs neg square sign floor ceil trunc round"
POSITIVE = "sqrt rsqrt log log2 log10 log1p reciprocal"
ACTIVATIONS = "silu gelu elu selu celu mish softplus softsign hardswish hardtanh relu6 leaky_relu logsigmoid"

# In each case, x is [batch, 3, 4, 6] and y is a label below 3 for each row.
CASES: dict[str, list[Case]] = {
    "elementwise": [
        lambda x, y: [getattr(torch, name)(x) for name in UNARY.split()],
        lambda x, y: [getattr(torch, name)(x.abs() + 0.1) for name in POSITIVE.split()],
        lambda x, y: [getattr(F, name)(4 * x) for name in ACTIVATIONS.split()],
        lambda x, y: [getattr(F, name)(x - x.detach()) for name in ACTIVATIONS.split()],
        lambda x, y: [F.gelu(x, approximate="tanh"), F.softplus(x, 2, 1), F.elu(x, 0.5), F.threshold(x, 0.1, 2)],
        lambda x, y: [F.glu(x), F.prelu(x, ramp(3)), F.hardshrink(x), F.softshrink(x), F.leaky_relu(x, 2)],
        lambda x, y: [
            1 - x,
            2 / (x.abs() + 1),
            2**x,
            x**3,
            x % 0.7,
            x.div(0.3, rounding_mode="floor"),
            torch.add(x, x.sin(), alpha=2),
        ],
        lambda x, y: [x.clamp(-0.5, 0.5), x.clamp(min=ramp(6)), x.clamp_max(0), torch.maximum(x, x.detach())],
        lambda x, y: [torch.min(x, -x), x.lerp(x * x, 0.3), torch.logaddexp(x, 2 * x), x.sigmoid().logit(0.2)],
        lambda x, y: [torch.where((x > 0) & ~(x >= 1) | (x < -1), x, 2.0), x.masked_fill(x <= 0, 3), x * (x != 0)],
        lambda x, y: [(x / (x > 0)).detach().nan_to_num(0, 1, 2) * x, torch.addcmul(x, x, x, value=2)],
        lambda x, y: rows(x) * ((y * 2**40 + 1) % 7 + (y - 4) // 2 + (y > 0) + torch.where(y == 1, y, -y))[:, None],
        lambda x, y: [x / x.shape[0], x / (len(x) - 1), x * x.numel() ** -0.5, x.long() * x, x.bool() * x],
    ],
    "shapes": [
        lambda x, y: [images(x).flatten(1), images(x).reshape(-1, 8, 9), images(x).permute(2, 0, 3, 1).flatten(0, 1)],
        lambda x, y: [x.mT, x.movedim(1, 3), images(x) + x, x.transpose(0, 2) * x.transpose(0, 2).contiguous()],
        lambda x, y: [x[:, 1:, -1, ::2], *x.chunk(4, 3), *x.split([1, 2], 1), *x.unbind(2), x.narrow(3, -3, 2)],
        lambda x, y: [torch.cat([images(x), x], 1), torch.stack([x, -x]), torch.stack([x, x.sin()], -1)],
        lambda x, y: [torch.cat([ramp(1, 1, 4, 6).expand(len(x), -1, -1, -1), x], 1), x.repeat(1, 2, 1, 2)],
        lambda x, y: [x.repeat(2, 1, 1, 1), x.repeat_interleave(2, 1), x.flip(1, 3), x.roll(2, 3), x.unfold(3, 3, 2)],
        lambda x, y: [F.pad(x, (1, 2, 2, 1), mode) for mode in ("constant", "reflect", "replicate", "circular")],
        lambda x, y: [F.pad(x, (-1, 2), value=3), F.pixel_unshuffle(x, 2), F.pixel_shuffle(x.transpose(1, 2), 2)],
        lambda x, y: [x.new_ones(len(x), 2), torch.full_like(x, 3) * x, x.triu(1), x.tril(), x.diagonal(1, 2, 3)],
        lambda x, y: [
            x[torch.arange(len(x)), y],
            x[:, [2, -1]],
            x[:, [0, 1], [1, 3]],
            ramp(3, 2)[y - 3] * rows(x)[:, :2],
        ],
        lambda x, y: [rows(x).gather(1, y[:, None]), F.one_hot(y, 5) * rows(x), rows(x).scatter(1, y[:, None], 2.0)],
        lambda x, y: x.index_select(2, torch.tensor([3, 0, 3])),
        assigned,
        table,
        without_gradient,
    ],
    "reductions": [
        lambda x, y: [x.sum(), x.mean((0, 2)), images(x).sum(1, keepdim=True), x.amax((1, 2)), x.min(), x.logsumexp(2)],
        lambda x, y: [(x - x.detach()).max(2)[0], x.min(1, keepdim=True)[0], x.argmax(1) * x[:, 0], x.cumsum(2)],
        lambda x, y: [x.var(), x.std(1), x.var((0, 2), unbiased=False), *torch.var_mean(x, 3, keepdim=True)],
        lambda x, y: [
            x.norm(),
            x.norm(1, 2),
            x.norm(3, (1, 2)),
            (0 * x).norm(dim=1),
            F.normalize(x),
            torch.linalg.norm(x),
        ],
        lambda x, y: [x.softmax(1), images(x).log_softmax(-1), (x > 1).any(1) * x[:, 0], (x > 0).sum() * x],
        lambda x, y: [F.cosine_similarity(x, x.sin()), F.pairwise_distance(x, x * x), torch.cdist(x[:, 0], x[:, 1])],
    ],
    "products": [
        lambda x, y: [x @ x.mT, x @ ramp(6, 2), ramp(2, 4) @ x, x @ ramp(6), ramp(4) @ x, rows(x).T @ rows(x)],
        lambda x, y: [x @ ramp(3, 6, 2), torch.baddbmm(x[:, 0, :, :4], x[:, 1], x[:, 2].mT, beta=2, alpha=3)],
        lambda x, y: [
            torch.einsum("bhtd,bhsd->bths", x, x),
            torch.einsum("...d,de", x, ramp(6, 2)),
            torch.einsum("bhtd->db", x),
        ],
        lambda x, y: F.bilinear(rows(x), rows(x), ramp(2, 5, 5), ramp(2)),
        lambda x, y: F.scaled_dot_product_attention(x, x.sin(), x[..., :2], is_causal=True, scale=0.3),
        lambda x, y: F.scaled_dot_product_attention(x, x, x, ramp(4, 4) > -0.5),
        lambda x, y: F.scaled_dot_product_attention(x[:, 0], x[:, 1], x[:, 2], x[:, 0, :, :4]),
        lambda x, y: F.scaled_dot_product_attention(x, x[:, :1], x[:, 1:2], enable_gqa=True),
    ],
    "images": [
        lambda x, y: [F.conv2d(F.relu6(z), ramp(2, 3, 1, 1)) for z in (4 * x, x - x.detach())],
        lambda x, y: [
            F.conv2d(x, ramp(6, 1, 2, 3), ramp(6), (1, 2), 1, (2, 1), 3),
            F.conv2d(x, ramp(2, 3, 2, 3), padding="same"),
        ],
        lambda x, y: [
            F.conv1d(x[:, 0], ramp(2, 4, 3), None, 2, 1),
            F.conv_transpose1d(x[:, 0], ramp(4, 2, 3), ramp(2), 2, 1, 1),
        ],
        lambda x, y: F.conv_transpose2d(x, ramp(3, 2, 3, 2), ramp(6), (2, 3), (1, 0), (1, 2), 3, (1, 2)),
        lambda x, y: [F.max_pool2d(x, 3, 2, 1), F.max_pool2d(x, 3, 2, ceil_mode=True), F.max_pool1d(x[:, 0], 2)],
        lambda x, y: [F.avg_pool2d(x, 2), F.avg_pool2d(x, 3, 2, 1, True, False), F.avg_pool1d(x[:, 0], 3, 1, 1)],
        lambda x, y: [F.adaptive_avg_pool2d(x, size) for size in (1, 2, (3, 4))] + [F.adaptive_max_pool2d(x, (1, 2))],
        lambda x, y: [
            F.interpolate(x, scale_factor=s, mode=m) for s in (2, 1.7) for m in ("nearest", "bilinear", "bicubic")
        ],
        lambda x, y: [
            F.interpolate(x, (7, 5), mode="bilinear", align_corners=True),
            F.interpolate(x[:, 0], 12, mode="linear"),
        ],
        lambda x, y: [F.layer_norm(x, (4, 6)), F.layer_norm(images(x), (6,), ramp(6)), F.rms_norm(x, (6,), ramp(6))],
        lambda x, y: [
            F.group_norm(x.transpose(1, 2), 2),
            F.instance_norm(x),
            F.batch_norm(x, None, None, training=True),
        ],
    ],
    "losses": [
        lambda x, y: [
            F.cross_entropy(rows(x), y, w, ignore_index=1, reduction=r, label_smoothing=0.2)
            for w in (None, ramp(5) + 2)
            for r in ("mean", "sum", "none")
        ],
        lambda x, y: [
            F.cross_entropy(rows(x), rows(x).detach().softmax(1), w, label_smoothing=0.1) for w in (None, ramp(5) + 2)
        ],
        lambda x, y: [F.cross_entropy(images(x), x.argmin(1)), F.nll_loss(x, x.argmax(1), ramp(3) + 2, ignore_index=0)],
        lambda x, y: [f(x, x.sin(), reduction=r) for f in (F.mse_loss, F.l1_loss) for r in ("mean", "sum", "none")],
        lambda x, y: [
            F.huber_loss(x, -x, delta=0.5),
            F.smooth_l1_loss(x, -x, beta=2),
            F.soft_margin_loss(x, x.detach().sign()),
        ],
        lambda x, y: [
            F.kl_div(x, x.detach().relu(), reduction="batchmean"),
            F.kl_div(x, -x, reduction="sum", log_target=True),
        ],
        lambda x, y: [
            F.binary_cross_entropy(p, x.detach().cos().abs(), ramp(6)) for p in (x.sigmoid(), F.hardtanh(x, 0, 1))
        ],
        lambda x, y: F.binary_cross_entropy_with_logits(x, x.sigmoid(), ramp(6), pos_weight=ramp(4, 1) + 2),
        lambda x, y: [
            F.poisson_nll_loss(x, x.detach().exp(), full=True),
            F.hinge_embedding_loss(rows(x)[:, 0], signs(y)),
        ],
        lambda x, y: [
            F.margin_ranking_loss(rows(x)[:, 0], rows(x)[:, 1], signs(y), 0.1),
            F.triplet_margin_loss(x[:, 0, 0], x[:, 1, 0], x[:, 2, 0], swap=True),
        ],
        lambda x, y: F.cosine_embedding_loss(rows(x), rows(x).cos(), signs(y), 0.1),
    ],
}
# These need a program for each batch size.
MIXING_ROWS: list[Case] = [
    lambda x, y: F.cross_entropy(rows(x) @ rows(x).T, torch.arange(len(x))),
    lambda x, y: [x[1:] - x[:-1], x[0], x[: len(x) // 2], torch.cat([x, -x]), x.flip(0), x * torch.eye(len(x)).sum()],
]


def check(cases: list[Case], tolerance: float = 1e-9) -> Twins:
    def results(net: Any, x: Tensor, y: Tensor) -> list[Tensor]:
        # Each case has its own weights, so a failure names it.
        parts = [case(x * weights, y) for case, weights in zip(cases, net.weights, strict=True)]
        return [result for part in parts for result in (part if isinstance(part, list) else [part])]

    def loss(outputs: list[Tensor]) -> Tensor:
        # The factors make the loss depend on where each element is.
        return torch.stack([(result * factors[i]).sum() for i, result in enumerate(outputs)]).sum() / 100

    torch.manual_seed(1)
    net = Net(results, weights=nn.ParameterList(torch.randn(3, 4, 6, dtype=torch.float64) for _ in cases))
    data = [(torch.randn(rows, 3, 4, 6, dtype=torch.float64), torch.arange(rows) % 3) for rows in (13, 11)]
    shapes = zip(*([result.shape for result in net(*batch)] for batch in data), strict=True)
    factors = [
        torch.randn([m if m == n else 1 for m, n in zip(a, b, strict=True)], dtype=torch.float64) for a, b in shapes
    ]
    twins = Twins(net, loss, targets=0, tolerance=tolerance)
    for batch in data:
        twins.step(*batch)
    return twins


@pytest.mark.parametrize("topic", CASES)
def test_ops_match_pytorch_and_serve_any_batch(topic: str) -> None:
    twins = check(CASES[topic])
    assert twins.train_step.traces == 1
    assert len(twins.train_step._programs._programs) == 1


def test_ops_that_mix_rows() -> None:
    check(MIXING_ROWS)


def test_hardsigmoid() -> None:
    # PyTorch rounds this slope to float32, in any precision.
    check([lambda x, y: F.hardsigmoid(4 * x)], tolerance=1e-7)
