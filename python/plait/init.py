"""The first values of parameters. A number or an array may stand wherever one of these does.

`glorot` is uniform in ±√(6 / (in + out + 1)). For a unit with n inputs, `he` is normal with the deviation √(2 / n), and
`fan_in` is uniform in ±1/√n, as in PyTorch's layers. `orthonormal` is a random matrix with orthonormal columns.
"""

from plait._core import Initializer

zeros = Initializer.zeros
glorot = Initializer.glorot
he = Initializer.he
fan_in = Initializer.fan_in
orthonormal = Initializer.orthonormal
constant = Initializer.constant
uniform = Initializer.uniform
normal = Initializer.normal
