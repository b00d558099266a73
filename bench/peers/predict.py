"""A classifier's forward pass on n digits, for specifications such as 'predict model=F:200/F n=1 steps=1000'."""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec

import numpy as np
import workloads as w

Job = Callable[[], object]


def with_torch(compiled: bool, layers: list[w.Layer], images: np.ndarray) -> Job:
    import torch
    from torch_peer import layout, logits

    torch.set_grad_enabled(False)
    params = [layout(torch.from_numpy(a)) for a in w.initial_weights(layers)]
    forward = partial(logits, layers, params)
    return partial(torch.compile(forward) if compiled else forward, layout(torch.from_numpy(images)))


def with_jax(layers: list[w.Layer], images: np.ndarray) -> Job:
    import jax
    from jax_peer import ACTIVATIONS, timed

    def forward(params: list[jax.Array], x: jax.Array) -> jax.Array:
        for layer, weight, bias in zip(layers, params[::2], params[1::2], strict=True):
            x = x @ weight + bias
            if layer is not layers[-1]:
                x = next((ACTIVATIONS[o] for o in layer.options if o in ACTIVATIONS), jax.nn.sigmoid)(x)
        return x

    return timed(forward, w.initial_weights(layers), images.reshape(len(images), -1))


def build(
    peer: Callable[[list[w.Layer], np.ndarray], Job],
    _kind: str,
    data: tuple[np.ndarray, np.ndarray],
    model: str,
    n: int,
    steps: int,
) -> Job:
    call = peer(w.parse_signature(model), data[0][:n])
    return lambda: [call() for _ in range(steps)]


if __name__ == "__main__":
    if find_spec("torch"):
        eager, compiled = partial(with_torch, False), partial(with_torch, True)
        w.main({"torch": partial(build, eager), "torch.compile": partial(build, compiled)})
    else:
        w.main({"jax": partial(build, with_jax)})
