"""Draws for the operators of sequence models: recurrent layers, loops, attention, Einsum and their helpers."""

import numpy as np
import onnx
from onnx import helper, numpy_helper
from random_node import ALL_EDGES, RandomNode, onnx_type
from random_operands import draws

# These operators draw samples, which no two programs do alike. The C++ tests check their distributions.
SAMPLERS = {"Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"}


@draws("Cos Sin")
def wave(n: RandomNode) -> None:
    n.add_random(n.shape(), [0.0, 30, -100, np.inf, np.nan])


@draws("CumSum")
def cumsum(n: RandomNode) -> None:
    shape = n.shape(1)
    n.add_random(shape)
    n.add(np.asarray(n.axis(len(shape)), n.pick_type(1)), may_be_fed=False)
    n.maybe("exclusive", 0, 1)
    n.maybe("reverse", 0, 1)


@draws("Trilu")
def trilu(n: RandomNode) -> None:
    n.add_random(n.shape(2), ALL_EDGES)
    n.maybe("upper", 0, 1)
    n.setting("k", n.pick([None, 0, 1, -1, 3, -9, 2**40]))


@draws("Einsum")
def einsum(n: RandomNode) -> None:
    sizes = {letter: n.between(1, 4) for letter in "abcdE"}
    stack = n.shape(0, 2) if n.chance(0.3) else None
    terms = ["".join(n.random.choices(list(sizes), k=n.between(1, 3))) for _ in range(n.between(1, 3))]
    for term in terms:
        n.add_random([*(n.pick([size, size, 1]) for size in stack or []), *(sizes[letter] for letter in term)])
    letters = sorted(set("".join(terms)))
    dots = "" if stack is None else "..."
    result = "->" + dots + "".join(n.random.sample(letters, n.between(0, len(letters))))
    n.attributes["equation"] = ",".join(dots + term for term in terms) + n.pick([result, result, ""])


@draws("Attention")
def attention(n: RandomNode) -> None:
    rows, queries, keys, width, value_width = n.shape(5, 5)
    key_heads = n.between(1, 2)
    heads = key_heads * n.between(1, 2)
    joined = n.chance(0.5)
    for count, length, size in [(heads, queries, width), (key_heads, keys, width), (key_heads, keys, value_width)]:
        n.add_random([rows, length, count * size] if joined else [rows, count, length, size])
    if joined:
        n.attributes |= {"q_num_heads": heads, "kv_num_heads": key_heads}
    n.maybe("scale", 0.3, 1.0)
    past = n.pick([0, 0, 2])
    mask_shape = [*n.pick([[], [rows, 1], [1, heads]]), queries, keys + past]
    if n.chance(0.5):
        n.skip()
    elif n.chance(0.5):
        n.add_random(mask_shape)
    else:
        # ONNX defines no result for a query that sees no key.
        n.add(n.values(mask_shape, dtype="bool") | (np.arange(keys + past) == 0))
    if past:
        n.add_random([rows, key_heads, past, width])
        n.add_random([rows, key_heads, past, value_width])
        n.output_count = 3
    else:
        n.maybe("is_causal", 0, 1)


def add_with_rows(n: RandomNode, values: np.ndarray, axis: int) -> None:
    """Appends an input that is fed with its rows first, and that a Transpose gives to the node with them at `axis`."""
    name = f"x{len(n.operands)}"
    fed = np.moveaxis(values, axis, 0).copy()
    order = [*range(1, axis + 1), 0, *range(axis + 1, values.ndim)]
    shape = ["N", *fed.shape[1:]] if n.dynamic_batch else fed.shape
    n.graph.input.append(helper.make_tensor_value_info(name + "t", onnx_type(fed.dtype.name), shape))
    n.graph.node.append(helper.make_node("Transpose", [name + "t"], [name], perm=order))
    n.feeds[name + "t"] = fed
    n.operands.append(name)
    n.arrays.append(values)


@draws("GRU LSTM RNN")
def recurrent(n: RandomNode) -> None:
    # ONNX Runtime has neither other types nor the layout with the batch first.
    n.dtype = "float32"
    length, rows, features, units = n.shape(4, 4)
    gates, states, activations = {"GRU": (3, 1, 2), "LSTM": (4, 2, 3), "RNN": (1, 1, 1)}[n.op]
    n.attributes["hidden_size"] = units
    n.maybe("direction", "forward", "reverse", "bidirectional")
    n.maybe("linear_before_reset", 0, 1)
    directions = 2 if n.attributes.get("direction") == "bidirectional" else 1
    if n.chance(0.2):
        n.attributes["clip"] = 0.75
    if n.chance(0.3):
        names = n.random.choices(["Sigmoid", "Tanh", "Relu", "HardSigmoid"], k=directions * activations)
        n.attributes["activations"] = names
        if hard := names.count("HardSigmoid"):
            n.attributes |= {"activation_alpha": [0.25] * hard, "activation_beta": [0.4] * hard}

    def weights(*shape: int) -> None:
        n.add(n.values([directions, *shape]) / 4, may_be_fed=False)

    add_with_rows(n, n.values([length, rows, features]), 1)
    weights(gates * units, features)
    weights(gates * units, units)
    weights(2 * gates * units) if n.chance(0.7) else n.skip()
    add_with_rows(n, n.numbers.integers(1, length + 1, [rows], np.int32), 0) if n.chance(0.3) else n.skip()
    for _ in range(states):
        add_with_rows(n, n.values([directions, rows, units]), 1) if n.chance(0.5) else n.skip()
    if n.op == "LSTM" and n.chance(0.3):
        weights(3 * units)
    n.output_count = n.between(1, 1 + states)


def body(nodes: list[onnx.NodeProto], inputs: dict[str, str], outputs: dict[str, str]) -> onnx.GraphProto:
    """A graph whose inputs and outputs are given with their types."""

    def described(values: dict[str, str]) -> list[onnx.ValueInfoProto]:
        return [helper.make_tensor_value_info(name, onnx_type(dtype), None) for name, dtype in values.items()]

    return helper.make_graph(nodes, "body", described(inputs), described(outputs))


def cell_nodes(n: RandomNode, units: int) -> list[onnx.NodeProto]:
    """Computes "next" and "shown" from "state" and "input", with weights from outside the body."""
    n.graph.initializer.append(numpy_helper.from_array(n.values([units, units]) / 4, "w"))
    return [
        helper.make_node("MatMul", ["state", "w"], ["product"]),
        helper.make_node("Add", ["product", "input"], ["sum"]),
        helper.make_node("Tanh", ["sum"], ["next"]),
        helper.make_node("Mul", ["next", "input"], ["shown"]),
    ]


@draws("Scan")
def scan(n: RandomNode) -> None:
    n.dtype = "float32"
    length, rows, units = n.shape(3, 3)
    n.maybe("scan_input_axes", [0], [1], [2])
    n.maybe("scan_input_directions", [0], [1])
    n.maybe("scan_output_axes", [0], [1], [2])
    n.maybe("scan_output_directions", [0], [1])
    (axis,) = n.attributes.get("scan_input_axes", [0])
    add_with_rows(n, n.values([rows, units]), 0)
    add_with_rows(n, np.moveaxis(n.values([length, rows, units]), 0, axis), int(axis == 0))
    n.attributes["num_scan_inputs"] = 1
    inputs, outputs = dict.fromkeys(["state", "input"], n.dtype), dict.fromkeys(["next", "shown"], n.dtype)
    n.attributes["body"] = body(cell_nodes(n, units), inputs, outputs)
    n.output_count = 2


@draws("Loop")
def loop(n: RandomNode) -> None:
    """A counter picks the positions of a sequence that the loop carries along, until either limit is reached."""
    n.dtype = "float32"
    n.opset = max(n.opset, 11)
    length, rows, units = n.shape(3, 3)
    n.add(np.asarray(n.pick([length, n.between(1, length), 2**63 - 1])), may_be_fed=False)
    n.add(np.asarray(True), may_be_fed=False)
    n.add(np.asarray(n.between(0, length - 1), np.int32), may_be_fed=False)
    add_with_rows(n, n.values([rows, units]), 0)
    add_with_rows(n, n.values([length, rows, units]), 1)
    n.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(value, np.int32), name)
        for name, value in [("stride", n.between(1, 2)), ("end", length)]
    )
    nodes = [
        helper.make_node("Gather", ["sequence", n.pick(["time", "round"])], ["input"]),
        *cell_nodes(n, units),
        helper.make_node("Add", ["time", "stride"], ["later"]),
        helper.make_node("Less", ["later", "end"], ["again"]),
        helper.make_node("Identity", ["sequence"], ["same"]),
    ]
    inputs = {"round": "int64", "go": "bool", "time": "int32", "state": n.dtype, "sequence": n.dtype}
    outputs = {"again": "bool", "later": "int32", "next": n.dtype, "same": n.dtype, "shown": n.dtype}
    graph = body(nodes, inputs, outputs)
    for scalar in graph.input[:2]:
        scalar.type.tensor_type.shape.SetInParent()
    n.attributes["body"] = graph
    n.output_count = 4
