"""The translations of PyTorch's ops into plait's. Importing a module here enters its ops into the table."""

from plait.torch._ops import (  # noqa: F401
    elementwise,
    factories,
    images,
    indexing,
    losses,
    norms,
    products,
    recurrent,
    reductions,
    shapes,
)
