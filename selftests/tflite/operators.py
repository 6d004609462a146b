# SPDX-License-Identifier: GPL-2.0-only
"""Operators with options drawn at random. products.py, layout.py and stateful.py have more.

Each function takes a tensor and returns the result. Scales are chosen so that
results spread over their range, where a wrong rounding shows.
"""

import math
import random
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from builder import Builder, Quant, Shape, Tensor, options

# The standard deviation of a uniformly random byte.
BYTE_SPREAD = 74
RESULT_SPREAD = 40

FLOAT_FUNCTIONS = """NEG SQRT LOG RSQRT SIN COS FLOOR TANH LOGISTIC RELU6 HARD_SWISH
    MUL SUB DIV MAXIMUM MINIMUM""".split()
FRACTION = Quant("int16", 1 / 32768)


def steps(dtype: str) -> int:
    """How many values the type has for each one of a byte."""
    return 256 if dtype == "int16" else 1


class RandomModel(Builder):
    """A builder with its own seeded choices. No dimension that it picks passes size."""

    def __init__(self, seed: str, size: int = 20) -> None:
        super().__init__()
        self.rng = random.Random(seed)
        self.arrays = np.random.default_rng(self.rng.getrandbits(64))
        self.size = size
        self.ranges: dict[int, tuple[int, int]] = {}
        self.steps = 1

    def chance(self, probability: float = 0.5) -> bool:
        return self.rng.random() < probability

    def dim(self) -> int:
        return self.rng.randint(1, self.rng.choice([4, self.size, self.size]))

    def shape(self, rank: int) -> Shape:
        """Up to three dimensions are of any size, and the outer ones are batches."""
        outer = [self.rng.choice([1, 1, 2, 3]) for _ in range(rank - 3)]
        return (*outer, *(self.dim() for _ in range(min(rank, 3))))

    def quant(self, dtype: str, near: float = 0) -> Quant:
        """Now and then the ratio of scales is a power of two, which makes ties in rounding."""
        exponent = self.rng.randint(-1, 1) if self.chance(0.2) else self.rng.uniform(-1.5, 1.5)
        zero = self.rng.choice([-128, 0, self.rng.randint(-128, 127), self.rng.randint(-30, 30)])
        scale = min(max((near * steps(dtype) or 0.04) * 2**exponent, 0.002), 2.0)
        if dtype == "int16":
            return Quant(dtype, scale / 256)
        return Quant(dtype, scale, zero + (128 if dtype == "uint8" else 0))

    def values(self, shape: Sequence[int], dtype: str) -> Any:
        limits = np.iinfo(dtype)
        return self.arrays.integers(limits.min, limits.max, shape, dtype, endpoint=True)

    def operand(self, shape: Sequence[int], quant: Quant) -> Tensor:
        """A new input of the model, or a constant."""
        if self.chance(0.6):
            return self.input(shape, quant)
        return self.constant(self.values(shape, quant.dtype), quant)

    def activation(self) -> int:
        return self.rng.choice([0, 0, 0, 1, 2, 3])

    def axis(self, axis: int, rank: int) -> int:
        return axis - rank if self.chance(0.3) else axis

    def draw_inputs(self) -> list[Any]:
        return [self._draw(tensor) for tensor in self.inputs]

    def _draw(self, tensor: Tensor) -> Any:
        if tensor.index in self.ranges:
            low, high = self.ranges[tensor.index]
            return self.arrays.integers(low, high, tensor.shape, tensor.quant.dtype)
        if tensor.quant.dtype != "float32":
            return self.values(tensor.shape, tensor.quant.dtype)
        # Multiples of 1/64 are ties for the scale of 1/32 that float_input() often takes.
        noise = self.arrays.normal(0, 3, tensor.shape)
        ties = self.arrays.random(tensor.shape) < 0.5
        return np.where(ties, np.round(noise * 64) / 64, noise).astype(np.float32)


def reshaped(m: RandomModel, x: Tensor, shape: Sequence[int]) -> Tensor:
    given = list(shape)
    if m.chance():
        given[m.rng.randrange(len(given))] = -1
    if m.chance(0.3):
        return m.op("RESHAPE", [x], shape, x.quant, options("Reshape", newShape=given))
    return m.op("RESHAPE", [x, m.constant(given)], shape, x.quant)


def with_rank(m: RandomModel, x: Tensor, low: int, high: int) -> Tensor:
    if len(x.shape) < low:
        return reshaped(m, x, (1,) * (low - len(x.shape)) + x.shape)
    if len(x.shape) > high:
        split = len(x.shape) - high + 1
        return reshaped(m, x, (math.prod(x.shape[:split]), *x.shape[split:]))
    return x


def weighted(
    m: RandomModel, x: Tensor, shape: Shape, axis: int
) -> tuple[list[Tensor | None], Quant]:
    """Make weights with their channels along axis, and a bias. Returns inputs and result."""
    wide, channels = x.quant.dtype == "int16", shape[axis]
    dtype, out = "int8" if wide else x.quant.dtype, m.quant(x.quant.dtype)
    spread = BYTE_SPREAD**2 * math.sqrt(math.prod(shape) / channels) * steps(out.dtype)
    scale: Any = out.scale * RESULT_SPREAD * steps(out.dtype) / (x.quant.scale * spread)
    values = m.values(shape, dtype)
    if dtype == "uint8":
        quant = Quant(dtype, scale, m.rng.randint(100, 156))
    else:
        if m.chance(0.7):
            scale = scale * 2 ** m.arrays.uniform(-2, 1, channels)
        values = np.maximum(values, -127)
        quant = Quant(dtype, scale, 0, axis)

    bias = None
    # TensorFlow Lite cannot run a quantised CONV_2D that has no bias.
    if m.chance(0.7) or (len(shape), axis) == (4, 0):
        biases = m.arrays.normal(0, spread / 2, channels)
        bias = m.constant(biases, Quant("int64" if wide else "int32", scale * x.quant.scale))
    return [x, m.constant(values, quant), bias], out


def window(m: RandomModel, x: Tensor, dilate: bool) -> tuple[Shape, Shape, dict[str, int]]:
    """Returns the window's size, the result's height and width, and the options."""
    valid = m.chance()
    fields = {"padding": int(valid), "fusedActivationFunction": m.activation()}
    sizes, result = [], []
    for length, letter in zip(x.shape[1:3], "HW", strict=True):
        size = m.rng.choice([1, 2, 3, 3, 3, 4, 5, 7] + [length] * (length <= m.size))
        stride = m.rng.choice([1, 1, 1, 2, 2, 3, 4])
        dilation = m.rng.choice([1, 1, 1, 2, 3]) if dilate else 1
        if valid:
            size = min(size, (length - 1) // dilation + 1)
        reach = (size - 1) * dilation + 1 if valid else 1
        sizes.append(size)
        result.append((length - reach) // stride + 1)
        fields[f"stride{letter}"] = stride
        if dilate:
            fields[f"dilation{letter}Factor"] = dilation
    return tuple(sizes), tuple(result), fields


def conv(m: RandomModel, x: Tensor) -> Tensor:
    x = with_rank(m, x, 4, 4)
    size, result, fields = window(m, x, True)
    channels = m.dim() * m.rng.choice([1, 1, 3])
    inputs, out = weighted(m, x, (channels, *size, x.shape[3]), 0)
    shape = (x.shape[0], *result, channels)
    return m.op("CONV_2D", inputs, shape, out, options("Conv2D", **fields))


def same_conv(m: RandomModel, x: Tensor) -> Tensor:
    """A convolution that keeps the shape, as in a residual block."""
    size = m.rng.choice([1, 3]) if x.shape[3] < 100 else 1
    inputs, out = weighted(m, x, (x.shape[3], size, size, x.shape[3]), 0)
    table = options("Conv2D", strideH=1, strideW=1, fusedActivationFunction=m.activation())
    return m.op("CONV_2D", inputs, x.shape, out, table)


def depthwise(m: RandomModel, x: Tensor) -> Tensor:
    x = with_rank(m, x, 4, 4)
    size, result, fields = window(m, x, True)
    multiplier = m.rng.choice([1, 1, 1, 2, 3, 8])
    channels = x.shape[3] * multiplier
    inputs, out = weighted(m, x, (1, *size, channels), 3)
    table = options("DepthwiseConv2D", depthMultiplier=multiplier, **fields)
    present = [tensor for tensor in inputs if tensor]
    return m.op("DEPTHWISE_CONV_2D", present, (x.shape[0], *result, channels), out, table)


def dense(m: RandomModel, x: Tensor) -> Tensor:
    x = with_rank(m, x, 2, 5)
    keep, units = m.chance(0.3), m.dim() * m.rng.choice([1, 4])
    depth = x.shape[-1] if keep or m.chance() else math.prod(x.shape[1:])
    inputs, out = weighted(m, x, (units, depth), 0)
    shape = (*x.shape[:-1], units) if keep else (math.prod(x.shape) // depth, units)
    table = options("FullyConnected", fusedActivationFunction=m.activation(), keepNumDims=keep)
    return m.op("FULLY_CONNECTED", inputs, shape, out, table)


def pool(name: str, m: RandomModel, x: Tensor) -> Tensor:
    x = with_rank(m, x, 4, 4)
    size, result, fields = window(m, x, False)
    table = options("Pool2D", filterHeight=size[0], filterWidth=size[1], **fields)
    return m.op(name, [x], (x.shape[0], *result, x.shape[3]), x.quant, table)


def combine(name: str, m: RandomModel, a: Tensor, b: Tensor) -> Tensor:
    scales = a.quant.scale, b.quant.scale
    product = math.prod(scales) * 128 * steps(a.quant.dtype)
    near = {"MUL": product, "PRELU": product, "SQUARED_DIFFERENCE": sum(scales) ** 2 * 64}
    out, table = m.quant(a.quant.dtype, near.get(name, sum(scales))), None
    if name in ("ADD", "SUB", "MUL"):
        table = options(name.title(), fusedActivationFunction=m.activation())
    elif name in ("MAXIMUM", "MINIMUM"):
        out = a.quant
    # By default, int16 at scales that are all powers of two must be as in shifted_sum().
    if table and name != "MUL":
        table.potScaleInt16 = 0.01 < math.log2(out.scale) % 1 < 0.99
    return m.op(name, [a, b], np.broadcast_shapes(a.shape, b.shape), out, table)


def binary(name: str, m: RandomModel, x: Tensor) -> Tensor:
    shape = x.shape
    if m.chance(0.6):
        shape = tuple(m.rng.choice([1, size if size > 1 else 3]) for size in shape)
        shape = shape[m.rng.choice([0, m.rng.randint(0, len(shape))]):]
    other = m.operand(shape, m.quant(x.quant.dtype, x.quant.scale))
    return combine(name, m, x, other) if m.chance() else combine(name, m, other, x)


def shifted_sum(m: RandomModel, x: Tensor) -> Tensor:
    """A sum of int16 whose scales are powers of two."""
    name, quant = m.rng.choice(["ADD", "SUB"]), Quant("int16", 2.0 ** -m.rng.randint(10, 13))
    terms = [m.op("QUANTIZE", [x], x.shape, quant)]
    terms.append(m.operand(x.shape, Quant("int16", quant.scale / 2 ** m.rng.randint(0, 3))))
    m.rng.shuffle(terms)
    table = options(name.title(), fusedActivationFunction=m.activation())
    return m.op(name, terms, x.shape, quant, table)


def prelu(m: RandomModel, x: Tensor) -> Tensor:
    x = with_rank(m, x, 1, 4)
    shape = tuple(m.rng.choice([1, size]) for size in x.shape[m.rng.randrange(len(x.shape)):])
    return combine("PRELU", m, x, m.operand(shape, m.quant(x.quant.dtype, 0.005)))


def fixed_quant(dtype: str, scale: float, zero: int) -> Quant:
    return Quant(dtype, scale, zero + (128 if dtype == "uint8" else 0))


def softmax(m: RandomModel, x: Tensor) -> Tensor:
    x = with_rank(m, x, 1, 4)
    table = options("Softmax", beta=m.rng.choice([1.0, 1.0, 0.5, 2.0, m.rng.uniform(0.3, 3)]))
    out = fixed_quant(x.quant.dtype, 1 / 256, -128)
    return m.op("SOFTMAX", [x], x.shape, FRACTION if out.dtype == "int16" else out, table)


def wide_softmax(m: RandomModel, x: Tensor) -> Tensor:
    x = with_rank(m, x, 1, 4)
    out = Quant("int16", 1 / 65536, -32768)
    return m.op("SOFTMAX", [x], x.shape, out, options("Softmax", beta=1.0))


def normalise(name: str, m: RandomModel, x: Tensor) -> Tensor:
    x = with_rank(m, x, 1, 4)
    if name == "LOG_SOFTMAX":
        return m.op(name, [x], x.shape, fixed_quant(x.quant.dtype, 1 / 16, 127))
    return m.op(name, [x], x.shape, fixed_quant(x.quant.dtype, 1 / 128, 0), options("L2Norm"))


def unary(name: str, m: RandomModel, x: Tensor) -> Tensor:
    out = m.quant(x.quant.dtype, x.quant.scale)
    table = None
    if name in ("LOGISTIC", "TANH") and out.dtype == "int16":
        out = FRACTION
        if m.chance(0.3):
            x = m.op("QUANTIZE", [x], x.shape, Quant("int16", 2.0 ** -m.rng.randint(10, 13)))
    elif name == "RSQRT":
        # The reference fails on a negative input.
        x = m.op("RELU", [x], x.shape, x.quant)
    elif name == "EXP" and x.quant.scale * steps(out.dtype) > 0.05:
        # Its result is undefined past 32 bits.
        x = m.op("QUANTIZE", [x], x.shape, replace(x.quant, scale=0.05 / steps(out.dtype)))
    elif name == "ABS" and m.chance():
        out = x.quant
    elif name == "GELU":
        table = options("Gelu", approximate=m.chance())
    elif name == "LOGISTIC":
        out = fixed_quant(x.quant.dtype, 1 / 256, -128)
    elif name == "TANH":
        out = fixed_quant(x.quant.dtype, 1 / 128, 0)
    elif name == "LEAKY_RELU":
        table = options("LeakyRelu", alpha=m.rng.choice([0.01, 0.2, 0.5, m.rng.uniform(0, 1.5)]))
    return m.op(name, [x], x.shape, out, table)


def requantize(m: RandomModel, x: Tensor) -> Tensor:
    others = {"int8": ["uint8"], "uint8": ["uint8"], "int16": ["int16", "int32"]}
    dtype = m.rng.choice(["int8", *others[x.quant.dtype]])
    if dtype == "int32":
        wide = m.op("QUANTIZE", [x], x.shape, Quant(dtype, x.quant.scale / m.rng.uniform(1, 999)))
        return m.op("QUANTIZE", [wide], x.shape, m.quant("int16", x.quant.scale))
    out = m.quant(dtype, x.quant.scale * steps(x.quant.dtype) / steps(dtype))
    if m.chance(0.3) and "int16" not in (dtype, x.quant.dtype):
        signed_zero = x.quant.zero - (128 if x.quant.dtype == "uint8" else 0)
        out = fixed_quant(out.dtype, x.quant.scale, signed_zero)
    return m.op("QUANTIZE", [x], x.shape, out)


def reduce(name: str, m: RandomModel, x: Tensor) -> Tensor:
    x = with_rank(m, x, 1, 5)
    rank, keep = len(x.shape), m.chance()
    axes = m.rng.sample(range(rank), m.rng.randint(1, rank))
    if rank == 4 and m.chance():
        axes = [1, 2]
    shape = np.empty(x.shape, bool).any(tuple(axes), keepdims=keep).shape
    out = m.quant(x.quant.dtype, x.quant.scale) if name == "MEAN" and m.chance(0.7) else x.quant
    if name == "SUM" and out.dtype == "int16":
        # TensorFlow Lite neither rescales nor saturates these.
        out = replace(out, scale=out.scale * math.prod(x.shape) / math.prod(shape) * 2)
        x = m.op("QUANTIZE", [x], x.shape, out)
    elif name == "SUM":
        out = m.quant(out.dtype, out.scale * math.sqrt(math.prod(x.shape) / math.prod(shape)))
    given = m.constant([m.axis(axis, rank) for axis in axes])
    return m.op(name, [x, given], shape, out, options("Reducer", keepDims=keep))


def arg_max(m: RandomModel, x: Tensor) -> Tensor:
    x = with_rank(m, x, 1, 5)
    axis = m.rng.choice([len(x.shape) - 1, m.rng.randrange(len(x.shape))])
    dtype, code = m.rng.choice([("int32", 2), ("int64", 4)])
    given = m.constant(m.axis(axis, len(x.shape)))
    shape = x.shape[:axis] + x.shape[axis + 1:]
    return m.op("ARG_MAX", [x, given], shape, Quant(dtype), options("ArgMax", outputType=code))


def reshape(m: RandomModel, x: Tensor) -> Tensor:
    shape = [1] * m.rng.randint(1, 4)
    for size in x.shape:
        shape[m.rng.randrange(len(shape))] *= size
    return reshaped(m, x, shape)


def expand_dims(m: RandomModel, x: Tensor) -> Tensor:
    x = with_rank(m, x, 0, 4)
    axis = m.rng.randint(0, len(x.shape))
    given = m.constant(m.axis(axis, len(x.shape) + 1))
    return m.op("EXPAND_DIMS", [x, given], (*x.shape[:axis], 1, *x.shape[axis:]), x.quant)


def squeeze(m: RandomModel, x: Tensor) -> Tensor:
    if 1 not in x.shape:
        x = expand_dims(m, x)
    ones = [axis for axis, size in enumerate(x.shape) if size == 1]
    axes = m.rng.sample(ones, m.rng.randint(0, len(ones)))
    shape = [size for axis, size in enumerate(x.shape) if axis not in (axes or ones)]
    table = options("Squeeze", squeezeDims=[m.axis(axis, len(x.shape)) for axis in axes])
    return m.op("SQUEEZE", [x], shape, x.quant, table)


def pad(m: RandomModel, x: Tensor) -> Tensor:
    x = with_rank(m, x, 1, 5)
    amounts = [[m.rng.choice([0, 0, 1, 2, 3]) for _ in range(2)] for _ in x.shape]
    if len(x.shape) == 4 and m.chance():
        amounts[0] = amounts[3] = [0, 0]
    shape = [size + sum(amount) for size, amount in zip(x.shape, amounts, strict=True)]
    inputs = [x, m.constant(amounts, Quant(m.rng.choice(["int32", "int32", "int64"])))]
    if m.chance(0.8):
        return m.op("PAD", inputs, shape, x.quant)
    value = m.constant(m.values([1], x.quant.dtype), x.quant)
    return m.op("PADV2", [*inputs, value], shape, x.quant)


def concatenation(m: RandomModel, x: Tensor) -> Tensor:
    x = with_rank(m, x, 1, 5)
    axis, parts = m.rng.randrange(len(x.shape)), [x]
    for _ in range(m.rng.randint(0, 3)):
        shape = (*x.shape[:axis], m.rng.randint(1, x.shape[axis] + 2), *x.shape[axis + 1:])
        rescaled = x.quant.dtype == "uint8" and m.chance()
        quant = m.quant("uint8", x.quant.scale) if rescaled else x.quant
        parts.append(x if m.chance(0.15) else m.operand(shape, quant))
    m.rng.shuffle(parts)
    shape = (*x.shape[:axis], sum(part.shape[axis] for part in parts), *x.shape[axis + 1:])
    table = options("Concatenation", axis=m.axis(axis, len(shape)))
    return m.op("CONCATENATION", parts, shape, x.quant, table)


def transpose(m: RandomModel, x: Tensor) -> Tensor:
    x = with_rank(m, x, 1, 6)
    order = m.rng.sample(range(len(x.shape)), len(x.shape))
    return m.op("TRANSPOSE", [x, m.constant(order)], [x.shape[axis] for axis in order], x.quant)


def slice_term(m: RandomModel, size: int) -> int | slice:
    if m.chance(0.15):
        return m.rng.randrange(-size, size)
    while True:
        bounds = [m.rng.choice([None, m.rng.randint(-size - 2, size + 2)]) for _ in range(2)]
        term = slice(bounds[0], bounds[1], m.rng.choice([1, 1, 1, 2, 3, -1, -2]))
        if range(size)[term]:
            return term


def sliced(m: RandomModel, x: Tensor, terms: Sequence[Any]) -> Tensor:
    """Python's x[terms]."""
    fields = {"beginMask": 0, "endMask": 0, "ellipsisMask": 0, "newAxisMask": 0}
    fields["shrinkAxisMask"] = 0
    columns = []
    for place, term in enumerate(terms):
        if isinstance(term, slice):
            fields["beginMask"] |= (term.start is None) << place
            fields["endMask"] |= (term.stop is None) << place
            columns.append((term.start or 0, term.stop or 0, term.step or 1))
        elif isinstance(term, int):
            fields["shrinkAxisMask"] |= 1 << place
            columns.append((term, term + 1, 1))
        else:
            fields["newAxisMask" if term is None else "ellipsisMask"] |= 1 << place
            columns.append((0, 0, 1))
    inputs = [x, *(m.constant(row) for row in zip(*columns, strict=True))]
    shape = np.empty(x.shape, bool)[tuple(terms)].shape
    return m.op("STRIDED_SLICE", inputs, shape, x.quant, options("StridedSlice", **fields))


def strided_slice(m: RandomModel, x: Tensor) -> Tensor:
    x = with_rank(m, x, 1, 5)
    terms: list[Any] = [slice_term(m, size) for size in x.shape]
    place = m.rng.randrange(len(terms))
    variant = m.rng.randrange(8)
    if variant == 0:
        terms[place:place + 2] = [...]
    elif variant == 1 and len(terms) < 5:
        terms.insert(place, None)
    elif variant == 2:
        del terms[place + 1:]
    return sliced(m, x, terms)


def resize(name: str, m: RandomModel, x: Tensor, size: Shape = ()) -> Tensor:
    x = with_rank(m, x, 4, 4)
    size = size or tuple(m.rng.choice([2 * old, m.rng.randint(1, 2 * old)]) for old in x.shape[1:3])
    corners = m.chance(0.4)
    centres = m.chance() and not (corners and name == "RESIZE_BILINEAR")
    kind = name.title().replace("_", "")
    table = options(kind, alignCorners=corners, halfPixelCenters=centres)
    return m.op(name, [x, m.constant(size)], (x.shape[0], *size, x.shape[3]), x.quant, table)


def flatten(m: RandomModel, x: Tensor) -> Tensor:
    """What the converter makes of Keras's Flatten when the batch size is open."""
    x = with_rank(m, x, 1, 6)
    ints, rest = Quant("int32"), math.prod(x.shape[1:])
    shape = m.op("SHAPE", [x], [len(x.shape)], ints, options("Shape", outType=2))
    parts = [sliced(m, shape, [0]), m.constant(m.rng.choice([rest, -1]))]
    packed = m.op("PACK", parts, [2], ints, options("Pack", valuesCount=2))
    return m.op("RESHAPE", [x, packed], (x.shape[0], rest), x.quant)


def float_input(m: RandomModel, shape: Shape, dtype: str) -> Tensor:
    quant = replace(m.quant(dtype), scale=1 / 32) if m.chance() else m.quant(dtype)
    return m.op("QUANTIZE", [m.input(shape, Quant("float32"))], shape, quant)


def float_function(m: RandomModel, x: Tensor) -> Tensor:
    """What the converter leaves in float, between DEQUANTIZE and QUANTIZE."""
    first = y = float_output(m, x)
    for _ in range(m.rng.randint(0, 3)):
        name = m.rng.choice(FLOAT_FUNCTIONS)
        if name in ("SQRT", "LOG", "RSQRT"):
            y = m.op("ABS", [y], x.shape, y.quant)
            y = m.op("ADD", [y, m.constant(0.1, y.quant)], x.shape, y.quant, options("Add"))
        others = [m.constant(m.rng.uniform(0.5, 2), y.quant), *[first] * (name != "DIV")]
        pair = name in ("MUL", "SUB", "DIV", "MAXIMUM", "MINIMUM")
        table = options(name.title()) if name in ("MUL", "SUB", "DIV") else None
        y = m.op(name, [y, m.rng.choice(others)] if pair else [y], x.shape, y.quant, table)
    return m.op("QUANTIZE", [y], x.shape, m.quant(m.rng.choice([x.quant.dtype, "int8", "int16"])))


def float_operator(name: str, m: RandomModel, x: Tensor) -> Tensor:
    """At a power of two, the default kernels dequantise as the reference does."""
    m.graph.tensors[x.index].quantization.scale = [1 / 16 / steps(x.quant.dtype)]
    return m.op(name, [float_output(m, x)], x.shape, Quant("float32"))


def float_output(m: RandomModel, x: Tensor) -> Tensor:
    return m.op("DEQUANTIZE", [x], x.shape, Quant("float32"))
