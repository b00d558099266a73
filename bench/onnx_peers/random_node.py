"""Builds an ONNX model around one node with random operands."""

import random
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
import onnx
from onnx import helper, numpy_helper

T = TypeVar("T")

OLDEST_OPSET = 7
NEWEST_OPSET = 25
# ONNX's names for the element types that plait reads, NumPy's names, and how often each is drawn.
TYPES = {
    "float": ("float32", 12),
    "double": ("float64", 2),
    "float16": ("float16", 1),
    "bool": ("bool", 1),
    "int64": ("int64", 4),
    "int32": ("int32", 4),
    "uint8": ("uint8", 2),
    **{name: (name, 1) for name in ["int8", "int16", "uint16", "uint32", "uint64"]},
}
FINITE_EDGES = [0.0, -0.0, 1, -1, 0.1, -0.1, 0.5, -0.5, 2.5, 1e-6, 30, -30, 100, -100, 2**24, 2**31, 1e20, -1e20, 3e38]
INFINITIES = [np.inf, -np.inf]
ALL_EDGES = [*FINITE_EDGES, *INFINITIES, np.nan]


def defined_in(op: str, opset: int) -> bool:
    try:
        return not onnx.defs.get_schema(op, opset).deprecated
    except onnx.defs.SchemaError:
        return False


class RandomNode:
    """A node of `op` in a random opset. The functions in random_operands.py add its operands and attributes."""

    def __init__(self, op: str, seed: str) -> None:
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(self.random.getrandbits(64))
        self.op = op
        self.opset = self.pick([n for n in range(OLDEST_OPSET, NEWEST_OPSET + 1) if defined_in(op, n)])
        self.schema = onnx.defs.get_schema(op, self.opset)
        self.dtype = self.pick_type(0) if self.schema.inputs else "float32"
        self.operands: list[str] = []
        self.attributes: dict[str, Any] = {}
        self.output_count = 1
        self.feeds: dict[str, np.ndarray] = {}
        self.arrays: list[np.ndarray] = []
        self.graph = onnx.GraphProto(name="case")
        self.dynamic_batch = self.chance(0.25)

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def pick(self, choices: Sequence[T]) -> T:
        return self.random.choice(choices)

    def between(self, low: int, high: int) -> int:
        return self.random.randint(low, high)

    def pick_type(self, operand: int | None = None) -> str:
        """A type that the schema allows for an operand, or any type."""
        names = [n for n in TYPES if operand is None or f"tensor({n})" in self.schema.inputs[operand].types]
        return TYPES[self.random.choices(names, [TYPES[name][1] for name in names])[0]][0]

    def shape(self, min_rank: int = 0, max_rank: int = 4) -> list[int]:
        return [self.pick([1, 2, 3, 4, 5, 7]) for _ in range(self.between(min_rank, max_rank))]

    def broadcast_source(self, shape: Sequence[int]) -> list[int]:
        """A shape that broadcasts to `shape`."""
        dropped = self.between(0, len(shape)) if self.chance(0.5) else 0
        return [1 if self.chance(0.25) else size for size in shape[dropped:]]

    def spell_axis(self, axis: int, rank: int) -> int:
        return axis - rank if self.opset >= 11 and self.chance(0.4) else axis

    def axis(self, rank: int) -> int:
        return self.spell_axis(self.between(0, rank - 1), rank)

    def axes(self, rank: int, min_count: int = 1) -> list[int]:
        return [self.spell_axis(a, rank) for a in self.random.sample(range(rank), self.between(min_count, rank))]

    def values(self, shape: Sequence[int], edges: Sequence[float] = (), dtype: str | None = None) -> np.ndarray:
        """Moderate numbers. With `edges`, floats may include those, and integers may have any size."""
        dtype = dtype or self.dtype
        extreme = bool(edges) and self.chance(0.5)
        if dtype == "bool":
            return np.asarray(self.numbers.random(shape) < 0.5)
        if "int" in dtype:
            info = np.iinfo(dtype)
            bound = 2 ** self.pick([8, 13, 25, 31, 54, 63]) if extreme else 14
            return np.asarray(self.numbers.integers(max(info.min, -bound), min(info.max + 1, bound), shape), dtype)
        values = np.asarray(2 * self.numbers.standard_normal(shape))
        if self.chance(0.2):
            values = np.round(values)
        if extreme and dtype != "float16":
            values = np.where(self.numbers.random(shape) < 0.4, self.numbers.choice(edges, shape), values)
        return np.asarray(values, dtype)

    def add(self, values: np.ndarray, may_be_fed: bool = True) -> None:
        """Appends an operand: an input, an initializer or a Constant node, sometimes behind a Transpose."""
        name = f"x{len(self.operands)}"
        self.operands.append(name)
        self.arrays.append(values)
        has_batch = self.dynamic_batch and values.ndim > 0 and values.shape[:1] == self.arrays[0].shape[:1]
        has_batch &= values.ndim == self.arrays[0].ndim
        if may_be_fed and values.ndim > 2 and self.chance(0.25):
            order = [0, *self.random.sample(range(1, values.ndim), values.ndim - 1)]
            self.graph.node.append(helper.make_node("Transpose", [name + "t"], [name], perm=order))
            name, values = name + "t", values.transpose(np.argsort(order)).copy()
        if may_be_fed and self.chance(0.85 if len(self.operands) == 1 else 0.4):
            shape = ["N", *values.shape[1:]] if has_batch else values.shape
            self.graph.input.append(helper.make_tensor_value_info(name, onnx_type(values.dtype.name), shape))
            self.feeds[name] = values
        elif self.opset < 9 or self.chance(0.7):
            self.graph.initializer.append(numpy_helper.from_array(values, name))
        else:
            self.graph.node.insert(0, helper.make_node("Constant", [], [name], value=numpy_helper.from_array(values)))

    def add_random(self, shape: Sequence[int], edges: Sequence[float] = (), dtype: str | None = None) -> None:
        self.add(self.values(shape, edges, dtype))

    def skip(self) -> None:
        """Leaves out an optional operand."""
        self.operands.append("")

    def setting(self, name: str, value: Any, dtype: str = "int64") -> None:
        """Sets what is an attribute in older opsets and a constant operand in newer ones. None leaves it out."""
        if name in self.schema.attributes:
            if value is not None and value != []:
                self.attributes[name] = value
        elif value is None:
            self.skip()
        else:
            self.add(np.asarray(value, dtype), may_be_fed=False)

    def maybe(self, name: str, *choices: Any) -> None:
        """Often sets an attribute, if the opset has it."""
        if name in self.schema.attributes and self.chance(0.7):
            self.attributes[name] = self.pick(choices)

    def model(self) -> onnx.ModelProto:
        while self.operands and not self.operands[-1]:
            self.operands.pop()
        outputs = [f"y{i}" for i in range(self.output_count)]
        self.graph.node.append(helper.make_node(self.op, self.operands, outputs, **self.attributes))
        self.graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
        return helper.make_model(self.graph, ir_version=10, opset_imports=[helper.make_opsetid("", self.opset)])


def onnx_type(dtype: str) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))
