"""For each ONNX operator that plait imports, a function that draws valid operands and attributes.

A few inputs are left out, each with a comment: those for which ONNX Runtime gives a result that is plainly wrong.
"""

import math
from collections.abc import Callable

import numpy as np
from onnx import numpy_helper
from random_node import ALL_EDGES, FINITE_EDGES, INFINITIES, RandomNode, onnx_type

Draw = Callable[[RandomNode], None]
DRAWS: dict[str, Draw] = {}


def draws(ops: str) -> Callable[[Draw], Draw]:
    def register(function: Draw) -> Draw:
        DRAWS.update(dict.fromkeys(ops.split(), function))
        return function

    return register


@draws("Abs Ceil Celu Elu Erf Exp Floor Gelu HardSigmoid HardSwish Identity IsNaN LeakyRelu Log Mish Neg Not")
@draws("Reciprocal Relu Selu Sigmoid Sign Size Softplus Softsign Sqrt Tanh ThresholdedRelu")
def unary(n: RandomNode) -> None:
    # ONNX Runtime's Erf turns NaN into 1.
    n.add_random(n.shape(), [*FINITE_EDGES, *INFINITIES] if n.op == "Erf" else ALL_EDGES)
    for name in ["alpha", "beta", "gamma"]:
        n.maybe(name, 0.1, 0.5, 1.0, 2.0, -0.5, 0.0 if n.op != "Celu" else 3.0)
    n.maybe("approximate", "none", "tanh")


@draws("Add And Equal Greater GreaterOrEqual Less LessOrEqual Mul Or Sub Xor")
def binary(n: RandomNode) -> None:
    shape = n.shape()
    first = n.values(n.broadcast_source(shape), ALL_EDGES)
    n.add(first)
    if "int" in n.dtype and n.chance(0.3):
        n.add(np.asarray(first ^ (n.values(first.shape) & 1)))  # Neighbours, which floats cannot tell apart.
    else:
        n.add_random(n.broadcast_source(shape), ALL_EDGES)


@draws("Div Mod")
def division(n: RandomNode) -> None:
    shape = n.shape()
    n.add_random(n.broadcast_source(shape), ALL_EDGES)
    divisor = n.values(n.broadcast_source(shape), ALL_EDGES)
    if "int" in n.dtype:
        divisor[divisor == 0] = 3  # ONNX Runtime's process dies of an integer division by zero.
        n.maybe("fmod", 0, 1)
    elif n.op == "Mod":
        n.attributes["fmod"] = 1
    n.add(divisor)


@draws("Pow")
def power(n: RandomNode) -> None:
    shape = n.shape()
    dtype = n.pick_type(1) if n.opset >= 12 and n.chance(0.4) else n.dtype
    n.add_random(n.broadcast_source(shape), [] if "int" in n.dtype else ALL_EDGES)
    exponent = n.values(n.broadcast_source(shape), [] if "int" in n.dtype + dtype else ALL_EDGES, dtype)
    n.add(np.asarray(np.abs(exponent) % 9, dtype) if "int" in n.dtype and n.chance(0.7) else exponent)


@draws("Max Mean Min Sum")
def variadic(n: RandomNode) -> None:
    shape = n.shape()
    edges = ALL_EDGES if n.op in ("Max", "Min") else [*INFINITIES, np.nan, 0]
    for _ in range(n.between(1, 4)):
        n.add_random(n.broadcast_source(shape) if n.opset >= 8 else shape, edges)


@draws("PRelu")
def prelu(n: RandomNode) -> None:
    shape = n.shape()
    n.add_random(shape, [*FINITE_EDGES, np.nan])  # ONNX Runtime turns an infinity into NaN.
    n.add_random(n.broadcast_source(shape))


@draws("Where")
def where(n: RandomNode) -> None:
    shape, dtype = n.shape(), n.pick_type(1)
    n.add_random(n.broadcast_source(shape))
    for _ in range(2):
        n.add_random(n.broadcast_source(shape), ALL_EDGES, dtype)


@draws("Clip")
def clip(n: RandomNode) -> None:
    n.add_random(n.shape(), ALL_EDGES)
    for name in ["min", "max"]:
        if n.chance(0.3):
            n.setting(name, None)
        elif n.opset < 11:
            n.setting(name, n.random.uniform(-2, 2))
        else:
            n.add_random([], FINITE_EDGES)


@draws("Dropout")
def dropout(n: RandomNode) -> None:
    n.add_random(n.shape(), ALL_EDGES)
    ratio = n.pick([None, 0.0, 0.3])
    n.setting("ratio", ratio, "float32")
    if n.opset >= 12:
        n.setting("training_mode", n.pick([None, False, ratio == 0]), "bool")
        n.output_count = n.between(1, 2)


@draws("Cast CastLike")
def cast(n: RandomNode) -> None:
    dtype = n.pick_type()
    values = n.values(n.shape(), [] if dtype == "float16" else [*ALL_EDGES, 6e18, 255.9])
    n.add(np.asarray(np.abs(values)) if n.chance(0.3) else values)
    if n.op == "Cast":
        n.attributes["to"] = onnx_type(dtype)
    else:
        n.add_random(n.shape(), dtype=dtype)
    n.maybe("saturate", 0, 1)
    n.maybe("round_mode", "up", "nearest")


@draws("Constant")
def constant(n: RandomNode) -> None:
    forms = {
        "value": numpy_helper.from_array(n.values(n.shape(), ALL_EDGES, n.pick_type())),
        "value_float": n.random.uniform(-9, 9),
        "value_floats": n.values([3]).tolist(),
        "value_int": n.between(-(2**62), 2**62),
        "value_ints": n.values([3], ALL_EDGES, "int64").tolist(),
    }
    name = n.pick([name for name in forms if name in n.schema.attributes])
    n.attributes[name] = forms[name]


@draws("ConstantOfShape")
def constant_of_shape(n: RandomNode) -> None:
    n.setting("shape", n.shape())
    n.maybe("value", numpy_helper.from_array(n.values([1], ALL_EDGES, n.pick_type())))


@draws("Range")
def number_range(n: RandomNode) -> None:
    whole = "int" in n.dtype
    start = n.pick([0, 1, -7, 2 ** (np.iinfo(n.dtype).bits - 3) + 1] if whole else [0, 1, -0.3, 0.1])
    delta = n.pick([1, 2, -1, -3] if whole else [1, 0.1, -0.1, 0.3, 0.7])
    for value in [start, start + delta * n.between(1, 12) + n.pick([0, 0, 1]), delta]:
        n.setting("", value, n.dtype)


@draws("ArgMax ArgMin")
def position(n: RandomNode) -> None:
    shape = n.shape(1)
    values = n.values(shape, [*FINITE_EDGES, *INFINITIES])
    n.add(values.max() ^ (values & 3) if "int" in n.dtype and n.chance(0.3) else values)
    n.maybe("axis", n.axis(len(shape)))
    n.maybe("keepdims", 0, 1)
    n.maybe("select_last_index", 0, 1)


@draws("ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum")
@draws("ReduceSumSquare")
def reduction(n: RandomNode) -> None:
    shape = n.shape(0, 2 if n.op == "ReduceProd" else 4)
    # ONNX does not say what the maximum of NaN is, and ONNX Runtime's answer depends on where the NaN stands.
    has_maximum = n.op in ("ReduceMax", "ReduceMin", "ReduceLogSumExp")
    values = n.values(shape, [*INFINITIES, *(FINITE_EDGES if has_maximum else [np.nan, 0])])
    n.add(np.asarray(np.abs(values)) if n.op == "ReduceLogSum" else values)
    n.setting("axes", n.pick([None, [], n.axes(len(shape), 0), n.axes(len(shape), 0)]))
    n.maybe("keepdims", 0, 1)
    n.maybe("noop_with_empty_axes", 0, 1)


@draws("LogSoftmax Softmax")
def softmax(n: RandomNode) -> None:
    shape = n.shape(2 if n.opset < 13 else 1)
    n.add_random(shape, [0, 100, -100, -1e9, 1e20, -np.inf])
    n.maybe("axis", n.axis(len(shape)))


@draws("Gemm")
def gemm(n: RandomNode) -> None:
    rows, columns, depth = n.shape(3, 3)
    for name in ["transA", "transB"]:
        n.maybe(name, 0, 1)
    for name in ["alpha", "beta"]:
        n.maybe(name, 0.0, 1.0, -0.5, 2.0)
    n.add_random([depth, rows] if n.attributes.get("transA") else [rows, depth])
    n.add_random([columns, depth] if n.attributes.get("transB") else [depth, columns])
    if n.opset < 11 or n.chance(0.8):
        n.add_random(n.broadcast_source([rows, columns]), [*INFINITIES, np.nan])


@draws("MatMul")
def matmul(n: RandomNode) -> None:
    rows, columns, depth = n.shape(3, 3)
    stack = n.shape(0, 2)
    n.add_random([depth] if n.chance(0.2) else [*n.broadcast_source(stack), rows, depth], [0])
    n.add_random([depth] if n.chance(0.2) else [*n.broadcast_source(stack), depth, columns], [0])


@draws("BatchNormalization InstanceNormalization")
def channel_normalization(n: RandomNode) -> None:
    shape = n.shape(2 if n.op == "BatchNormalization" else 3, 5)
    n.add(n.values(shape) + n.numbers.standard_normal(shape).astype(n.dtype))
    n.add_random(shape[1:2])
    n.add_random(shape[1:2])
    if n.op == "BatchNormalization":
        n.add_random(shape[1:2])
        n.add(np.abs(n.values(shape[1:2])))
    n.maybe("epsilon", 1e-3, 0.1)
    n.maybe("momentum", 0.5)


@draws("LayerNormalization")
def layer_normalization(n: RandomNode) -> None:
    shape = n.shape(1)
    n.add(n.values(shape) + n.numbers.standard_normal(shape).astype(n.dtype))
    n.maybe("axis", n.axis(len(shape)))
    for _ in range(n.between(1, 2)):
        n.add_random(shape[n.attributes.get("axis", -1) :])
    n.maybe("epsilon", 1e-3, 0.1)
    n.output_count = n.between(1, 3)


@draws("LRN")
def local_response_normalization(n: RandomNode) -> None:
    n.add_random(n.shape(4, 4))
    n.attributes["size"] = n.pick([1, 3, 5, 7])
    for name in ["alpha", "beta", "bias"]:
        n.maybe(name, 0.1, 0.5, 2.0)


@draws("GlobalAveragePool GlobalMaxPool")
def global_pool(n: RandomNode) -> None:
    n.add_random(n.shape(3, 5), [np.inf, 0])


def window(n: RandomNode) -> tuple[list[int], list[int]]:
    """Sets the attributes that convolutions and pools share, and returns the spatial sizes of the input and window."""
    taps = [n.between(1, 4) for _ in range(n.pick([1, 2, 2, 3]))]
    n.maybe("strides", [n.between(1, 4) for _ in taps])
    if n.chance(0.5):
        n.maybe("dilations", [n.between(1, 3) for _ in taps])
    if n.chance(0.5):
        n.maybe("pads", [n.between(0, size - 1 if "Pool" in n.op else 3) for size in 2 * taps])
    else:
        n.maybe("auto_pad", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
    return [n.between(1, 12 if len(taps) < 3 else 7) for _ in taps], taps


@draws("AveragePool MaxPool")
def pool(n: RandomNode) -> None:
    sizes, n.attributes["kernel_shape"] = window(n)
    n.add_random([n.between(1, 3), n.pick([1, 3, 16]), *sizes], [0, 100])
    for name in ["ceil_mode", "count_include_pad", "storage_order"]:
        n.maybe(name, 0, 1)
    # Before opset 19, ONNX Runtime counts a window's overhang as padding. Its later kernel, ONNX and PyTorch do not.
    if n.opset < 19 and n.attributes.get("ceil_mode"):
        n.attributes.pop("count_include_pad", None)


@draws("Conv ConvTranspose")
def convolution(n: RandomNode) -> None:
    sizes, taps = window(n)
    n.maybe("group", 1, 2, 3)
    n.maybe("kernel_shape", taps)
    groups, inputs, outputs = n.attributes.get("group", 1), n.between(1, 3), n.between(1, 3)
    n.add_random([n.between(1, 3), groups * inputs, *sizes])
    n.add_random([groups * outputs, inputs, *taps] if n.op == "Conv" else [groups * inputs, outputs, *taps])
    if n.chance(0.5):
        n.add_random([groups * outputs])
    strides = n.attributes.get("strides", [1] * len(taps))
    n.maybe("output_padding", [n.between(0, stride - 1) for stride in strides])
    if n.chance(0.3):
        n.maybe("output_shape", [max(1, a * b + n.between(-2, 2)) for a, b in zip(sizes, strides, strict=True)])


@draws("DepthToSpace SpaceToDepth")
def blocks(n: RandomNode) -> None:
    block = n.attributes["blocksize"] = n.between(1, 3)
    factors = [1, block * block, 1, 1] if n.op == "DepthToSpace" else [1, 1, block, block]
    n.add_random([factor * n.between(1, 3) for factor in factors], ALL_EDGES)
    n.maybe("mode", "DCR", "CRD")


@draws("Expand")
def expand(n: RandomNode) -> None:
    shape = n.shape()
    n.add_random(n.broadcast_source(shape), ALL_EDGES)
    n.setting("shape", n.broadcast_source(shape))


@draws("Flatten Shape Transpose")
def rearrangement(n: RandomNode) -> None:
    shape = n.shape(1)
    n.add_random(shape, ALL_EDGES)
    n.maybe("axis", n.axis(len(shape)), len(shape))
    n.maybe("perm", n.random.sample(range(len(shape)), len(shape)))
    n.maybe("start", n.between(-5, 1))
    n.maybe("end", n.between(-2, 6))


@draws("Reshape")
def reshape(n: RandomNode) -> None:
    shape = n.shape()
    n.add_random(shape, ALL_EDGES)
    kept, cut = n.between(0, len(shape)), n.between(0, len(shape))
    sizes = shape[:kept] + n.random.sample(shape[kept:], len(shape) - kept)
    if n.chance(0.5):
        sizes = [*sizes[:cut], math.prod(sizes[cut:])]
    n.maybe("allowzero", 0, 1)
    if not n.attributes.get("allowzero"):
        sizes = [0 if i < min(kept, cut) and n.chance(0.5) else size for i, size in enumerate(sizes)]
    if sizes and n.chance(0.6):
        sizes[n.between(0, len(sizes) - 1)] = -1
    n.setting("shape", sizes)


@draws("Squeeze Unsqueeze")
def squeeze(n: RandomNode) -> None:
    shape = n.shape(1, 5)
    axes = n.axes(len(shape))
    listed = [axis % len(shape) for axis in axes]
    if n.op == "Squeeze":
        spelt = n.pick([axes, axes, None, []])
        # Without axes, the rank would depend on whether the batch has one row. plait keeps the batch axis.
        n.dynamic_batch &= bool(spelt)
        n.add_random([1 if i in listed else size for i, size in enumerate(shape)], ALL_EDGES)
        n.setting("axes", spelt)
    else:
        n.add_random([size for i, size in enumerate(shape) if i not in listed], ALL_EDGES)
        n.setting("axes", axes)


@draws("Concat")
def concat(n: RandomNode) -> None:
    shape = n.shape(1)
    axis = n.attributes["axis"] = n.axis(len(shape))
    for _ in range(n.between(1, 4)):
        shape[axis] = n.between(1, 4)
        n.add_random(shape, ALL_EDGES)


@draws("Gather")
def gather(n: RandomNode) -> None:
    shape = n.shape(1)
    n.add_random(shape, ALL_EDGES)
    n.maybe("axis", n.axis(len(shape)))
    size = shape[n.attributes.get("axis", 0)]
    n.add(np.asarray(n.numbers.integers(-size, size, n.shape(0, 2)), n.pick_type(1)))


@draws("Pad")
def pad(n: RandomNode) -> None:
    shape = n.shape(1)
    n.add_random(shape, ALL_EDGES)
    n.maybe("mode", "constant", "reflect", "edge", *["wrap"] * (n.opset >= 19))
    axes = n.axes(len(shape)) if n.opset >= 18 and n.chance(0.5) else None
    sizes = [shape[axis] for axis in axes] if axes else shape
    pads = [n.pick([0, 0, 0, 1, 1, 2, 5, -1]) for _ in 2 * sizes]
    if n.attributes.get("mode") in ("reflect", "wrap"):
        # ONNX Runtime gives memory that it never wrote if the padding is as wide as what is left of the axis.
        left = [size + min(pads[i], 0) + min(pads[i + len(sizes)], 0) for i, size in enumerate(sizes)]
        pads = [min(width, max(size - 1, 0)) for width, size in zip(pads, 2 * left, strict=True)]
    n.setting("pads", pads)
    n.setting("value", n.pick([None, n.values([], ALL_EDGES).item()]), n.dtype)
    n.setting("axes", axes)


@draws("Slice")
def slice_axes(n: RandomNode) -> None:
    shape = n.shape(1)
    n.add_random(shape, ALL_EDGES)
    axes = n.axes(len(shape))[:2]
    steps = [n.pick([1, 1, 2, 3, -1, -2, 99, -99]) for _ in axes] if n.opset >= 10 and n.chance(0.7) else None
    dtype = n.pick(["int64", "int64", "int32"])
    far = [int(np.iinfo(dtype).max), int(np.iinfo(dtype).min), 9, -9]
    forward = [step > 0 for step in steps or [1] * len(axes)]
    n.setting("starts", [n.pick([0 if f else -1] * 6 + [1, 2, -2, *far]) for f in forward], dtype)
    n.setting("ends", [n.pick([far[0 if f else 1]] * 6 + [0, 1, 3, -1, -3, *far]) for f in forward], dtype)
    n.setting("axes", n.pick([axes, axes, None]), dtype)
    n.setting("steps", steps, dtype)


@draws("Split")
def split(n: RandomNode) -> None:
    shape = n.shape(1)
    n.maybe("axis", n.axis(len(shape)))
    n.output_count = n.between(1, 4)
    even = n.chance(0.5)
    sizes = [n.between(1, 3)] * n.output_count if even else [n.between(1, 3) for _ in range(n.output_count)]
    shape[n.attributes.get("axis", 0)] = sum(sizes) + (n.between(0, 3) if even and n.opset >= 18 else 0)
    n.add_random(shape, ALL_EDGES)
    n.setting("split", None if even else sizes)
    if even and n.opset >= 18:
        n.attributes["num_outputs"] = n.output_count


@draws("Tile")
def tile(n: RandomNode) -> None:
    shape = n.shape(1)
    n.add_random(shape, ALL_EDGES)
    n.setting("repeats", [n.pick([1, 1, 2, 3]) for _ in shape])


@draws("Resize Upsample")
def resize(n: RandomNode) -> None:
    shape = [n.between(1, 2), n.between(1, 3), *(n.between(1, 11) for _ in range(n.pick([1, 2, 2, 2, 3])))]
    n.add_random(shape)
    n.maybe("mode", "nearest", "linear", *["cubic"] * (n.opset >= 11))
    mappings = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]
    n.maybe("coordinate_transformation_mode", *mappings, *["tf_half_pixel_for_nn"] * (n.opset < 13))
    n.maybe("nearest_mode", "round_prefer_floor", "round_prefer_ceil", "floor", "ceil")
    n.maybe("cubic_coeff_a", -0.5, -0.75)
    n.maybe("exclude_outside", 0, int(n.attributes.get("mode") == "cubic"))
    n.maybe("axes", n.random.sample(range(2, len(shape)), len(shape) - 2))
    factors = [1.0, 1.05, 1.3, 1.5, 2.0, 2.5, 3.0] + [0.4, 0.5, 0.6, 0.7] * (n.op == "Resize")
    axes = n.attributes.get("axes", range(len(shape)))
    scales = [n.pick(factors) if axis > 1 else 1.0 for axis in axes]
    by_sizes = n.opset >= 11 and n.chance(0.5)
    absent: list[float] | None = [] if n.opset < 13 else None
    if n.opset >= 11:
        n.setting("roi", absent, "float32")
    n.setting("scales", absent if by_sizes else scales, "float32")
    if by_sizes:
        n.setting("sizes", [math.ceil(shape[axis] * scale) for axis, scale in zip(axes, scales, strict=True)])
