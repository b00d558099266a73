"""PyTorch networks of the kinds that people export, each with the shape of one example."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn


class Residual(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(x + super().forward(x))


class Apply(nn.Module):
    def __init__(self, function: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.function = function

    def forward(self, x: Tensor) -> Tensor:
        return self.function(x)


class Gate(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return x * super().forward(x)


def mlp() -> nn.Module:
    hidden = [nn.Linear(784, 256), nn.LayerNorm(256), nn.GELU(), nn.Linear(256, 64), nn.Tanh()]
    return nn.Sequential(nn.Flatten(), *hidden, nn.Linear(64, 10))


def lenet() -> nn.Module:
    maps = [nn.Conv2d(1, 6, 5), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(6, 16, 5), nn.ReLU(), nn.MaxPool2d(2)]
    dense = [nn.Linear(256, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU(), nn.Linear(84, 10)]
    return nn.Sequential(*maps, Apply(lambda x: x.view(x.size(0), -1)), *dense)


def resnet(normalize: Callable[[int], nn.Module] = nn.Identity) -> nn.Module:
    def conv(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
        return nn.Sequential(nn.Conv2d(inputs, outputs, 3, stride, padding=1), normalize(outputs))

    def block(maps: int) -> nn.Module:
        return Residual(conv(maps, maps), nn.ReLU(), conv(maps, maps))

    body = [conv(3, 16), nn.ReLU(), block(16), conv(16, 32, stride=2), nn.ReLU(), block(32)]
    return nn.Sequential(*body, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, 10))


def batch_norm(maps: int) -> nn.Module:
    layer = nn.BatchNorm2d(maps)
    layer.running_mean.normal_(0, 0.2)
    layer.running_var.uniform_(0.5, 2)
    return layer


def mobile() -> nn.Module:
    squeeze = Gate(nn.AdaptiveAvgPool2d(1), nn.Conv2d(8, 2, 1), nn.ReLU6(), nn.Conv2d(2, 8, 1), nn.Hardsigmoid())
    return nn.Sequential(
        *[nn.Conv2d(3, 8, 3, padding=1, padding_mode="reflect"), nn.GroupNorm(2, 8), nn.Hardswish()],
        *[nn.Conv2d(8, 8, 3, padding=2, dilation=2, groups=8), nn.PReLU(8), squeeze],
        *[nn.MaxPool2d(3, 2, ceil_mode=True), nn.AvgPool2d(3, 2, 1, count_include_pad=False), nn.SiLU()],
        *[nn.Flatten(), nn.Linear(128, 10), nn.LogSoftmax(1)],
    )


def autoencoder() -> nn.Module:
    return nn.Sequential(
        *[nn.ZeroPad2d((0, 1, 0, 1)), nn.Conv2d(1, 4, 3, 2), nn.LeakyReLU(), nn.Flatten(), nn.Linear(256, 32)],
        *[nn.ELU(), nn.Unflatten(1, (8, 2, 2)), nn.ConvTranspose2d(8, 8, 3, 2, 1, output_padding=1), nn.Softplus()],
        *[nn.Upsample(scale_factor=2, mode="bilinear"), nn.Conv2d(8, 4, 1), nn.PixelShuffle(2), nn.Sigmoid()],
    )


def sequence() -> nn.Module:
    maps = [nn.Conv1d(2, 4, 3, padding="same"), nn.SELU(), nn.MaxPool1d(2), Apply(lambda x: x.transpose(1, 2))]
    return nn.Sequential(*maps, nn.Linear(4, 10), Apply(lambda x: x[:, ::2].mean(1)))


@dataclass(frozen=True)
class Net:
    name: str
    build: Callable[[], nn.Module]
    example: tuple[int, ...]
    oldest_opset: int = 7
    classifies: bool = True
    # PyTorch's current exporter merges batch normalization into the filters, which changes what a step does.
    merged_by_export: bool = False


MLP = Net("mlp", mlp, (1, 28, 28), oldest_opset=9)
LENET = Net("lenet", lenet, (1, 28, 28))
RESNET = Net("resnet", resnet, (3, 32, 32))
NETS = [
    MLP,
    LENET,
    RESNET,
    Net("resnet-bn", lambda: resnet(batch_norm), (3, 16, 16), merged_by_export=True),
    Net("mobile", mobile, (3, 16, 16), oldest_opset=11),
    Net("autoencoder", autoencoder, (1, 16, 16), oldest_opset=13, classifies=False),
    Net("sequence", sequence, (2, 12), oldest_opset=11, classifies=False),
]
