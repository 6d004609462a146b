# SPDX-License-Identifier: GPL-2.0-only
"""More operators that move values, and arithmetic on shapes, with options drawn at random."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from builder import Quant, Tensor, options
from operators import RandomModel, reshaped, with_rank

INTS, FLOATS = Quant("int32"), Quant("float32")


def along(shape: Sequence[int], axis: int, *sizes: int) -> tuple[int, ...]:
    return (*shape[:axis], *sizes, *shape[axis + 1:])


def keep_one(m: RandomModel, parts: list[Tensor]) -> Tensor:
    """Go on with one of the parts. A few of the others become outputs."""
    m.rng.shuffle(parts)
    m.outputs += parts[1:4]
    return parts[0]


def split(m: RandomModel, x: Tensor) -> Tensor:
    x = with_rank(m, x, 1, 4)
    axis = m.rng.randrange(len(x.shape))
    length, given = x.shape[axis], m.constant(m.axis(axis, len(x.shape)))
    count = m.rng.choice([n for n in range(1, 6) if length % n == 0])
    name, inputs, sizes = "Split", [given, x], [length // count] * count
    if m.chance():
        cuts = m.rng.sample(range(1, length), min(length - 1, m.rng.randint(0, 3)))
        sizes = np.diff([0, *sorted(cuts), length]).tolist()
        listed = along(sizes, m.rng.randrange(len(sizes)), -1) if m.chance() else sizes
        name, inputs = "SplitV", [x, m.constant(listed), given]
    parts = [m.tensor(along(x.shape, axis, size), x.quant, "part") for size in sizes]
    code = "SPLIT" if name == "Split" else "SPLIT_V"
    m.node(code, inputs, parts, options(name, numSplits=len(parts)))
    return keep_one(m, parts)


def unpack(m: RandomModel, x: Tensor) -> Tensor:
    x = with_rank(m, x, 2, 5)
    most = max(40, min(x.shape))
    axis = m.rng.choice([axis for axis, size in enumerate(x.shape) if size <= most])
    parts = [m.tensor(along(x.shape, axis), x.quant, "part") for _ in range(x.shape[axis])]
    m.node("UNPACK", [x], parts, options("Unpack", num=len(parts), axis=m.axis(axis, len(x.shape))))
    return keep_one(m, parts)


def pack(m: RandomModel, x: Tensor) -> Tensor:
    x = with_rank(m, x, 0, 4)
    axis = m.rng.randint(0, len(x.shape))
    parts = [x, *(m.operand(x.shape, x.quant) for _ in range(m.rng.randint(0, 2)))]
    table = options("Pack", valuesCount=len(parts), axis=m.axis(axis, len(x.shape) + 1))
    return m.op("PACK", parts, (*x.shape[:axis], len(parts), *x.shape[axis:]), x.quant, table)


def slice_of(m: RandomModel, x: Tensor) -> Tensor:
    x = with_rank(m, x, 1, 5)
    begin = [m.rng.choice([0, m.rng.randrange(size)]) for size in x.shape]
    rest = [size - start for size, start in zip(x.shape, begin, strict=True)]
    sizes = [m.rng.choice([-1, m.rng.randint(1, most)]) for most in rest]
    shape = [most if size < 0 else size for size, most in zip(sizes, rest, strict=True)]
    kind = Quant(m.rng.choice(["int32", "int64"]))
    return m.op("SLICE", [x, m.constant(begin, kind), m.constant(sizes, kind)], shape, x.quant)


def reverse(m: RandomModel, x: Tensor) -> Tensor:
    x = with_rank(m, x, 1, 5)
    return m.op("REVERSE_V2", [x, m.constant([m.rng.randrange(len(x.shape))])], x.shape, x.quant)


def repeats(m: RandomModel, x: Tensor) -> list[int]:
    return [m.rng.choice([1, 1, 2, 3 if math.prod(x.shape) < 9999 else 1]) for _ in x.shape]


def tile(m: RandomModel, x: Tensor) -> Tensor:
    x = with_rank(m, x, 1, 6)
    times = repeats(m, x)
    return m.op("TILE", [x, m.constant(times)], np.multiply(x.shape, times).tolist(), x.quant)


def broadcast_to(m: RandomModel, x: Tensor) -> Tensor:
    x = with_rank(m, x, 1, 4)
    shape = [2] * m.chance() + [n if size == 1 else size for size, n in zip(x.shape, repeats(m, x))]
    return m.op("BROADCAST_TO", [x, m.constant(shape)], shape, x.quant)


def gather(m: RandomModel, x: Tensor) -> Tensor:
    x = with_rank(m, x, 1, 4)
    axis = m.rng.randrange(len(x.shape))
    shared = m.rng.choice([0, 0, m.rng.randint(0, axis)])
    own = [m.dim() for _ in range(m.rng.randint(0, 2))]
    shape, kind = (*x.shape[:shared], *own), Quant(m.rng.choice(["int32", "int64", "int16"]))
    if m.chance():
        indices = m.constant(m.arrays.integers(0, x.shape[axis], shape), kind)
    else:
        indices = m.input(shape, kind)
        m.ranges[indices.index] = (0, x.shape[axis])
    table = options("Gather", axis=m.axis(axis, len(x.shape)), batchDims=shared)
    return m.op("GATHER", [x, indices], along(x.shape, axis, *own), x.quant, table)


def mirror_pad(m: RandomModel, x: Tensor) -> Tensor:
    x, symmetric = with_rank(m, x, 1, 4), m.chance()
    amounts = [[m.rng.randint(0, min(3, size - 1 + symmetric)) for _ in "ab"] for size in x.shape]
    shape = [size + sum(amount) for size, amount in zip(x.shape, amounts, strict=True)]
    table = options("MirrorPad", mode=int(symmetric))
    return m.op("MIRROR_PAD", [x, m.constant(amounts)], shape, x.quant, table)


def padded_to(m: RandomModel, x: Tensor, multiples: Sequence[int]) -> Tensor:
    amounts = [[0, -size % n] for size, n in zip(x.shape, multiples, strict=True)]
    shape = [size + extra for size, (_, extra) in zip(x.shape, amounts, strict=True)]
    return x if tuple(shape) == x.shape else m.op("PAD", [x, m.constant(amounts)], shape, x.quant)


def depth_to_space(m: RandomModel, x: Tensor) -> Tensor:
    block = m.rng.randint(1, 3)
    x = padded_to(m, with_rank(m, x, 4, 4), [1, 1, 1, block**2])
    shape = (x.shape[0], x.shape[1] * block, x.shape[2] * block, x.shape[3] // block**2)
    return m.op("DEPTH_TO_SPACE", [x], shape, x.quant, options("DepthToSpace", blockSize=block))


def space_to_depth(m: RandomModel, x: Tensor) -> Tensor:
    block = m.rng.randint(1, 3)
    x = padded_to(m, with_rank(m, x, 4, 4), [1, block, block, 1])
    shape = (x.shape[0], x.shape[1] // block, x.shape[2] // block, x.shape[3] * block**2)
    return m.op("SPACE_TO_DEPTH", [x], shape, x.quant, options("SpaceToDepth", blockSize=block))


def to_batch(m: RandomModel, x: Tensor, block: list[int], pads: list[list[int]]) -> Tensor:
    space = [(size + sum(pad)) // n for size, pad, n in zip(x.shape[1:], pads, block)]
    shape = (x.shape[0] * math.prod(block), *space, x.shape[-1])
    return m.op("SPACE_TO_BATCH_ND", [x, m.constant(block), m.constant(pads)], shape, x.quant)


def to_space(m: RandomModel, x: Tensor, block: list[int], crops: list[list[int]]) -> Tensor:
    space = [size * n - sum(crop) for size, crop, n in zip(x.shape[1:], crops, block)]
    shape = (x.shape[0] // math.prod(block), *space, x.shape[-1])
    return m.op("BATCH_TO_SPACE_ND", [x, m.constant(block), m.constant(crops)], shape, x.quant)


def space_to_batch(m: RandomModel, x: Tensor) -> Tensor:
    x = with_rank(m, x, 3, 4)
    block, before = ([m.rng.randint(low, 3) for _ in x.shape[2:]] for low in (1, 0))
    pads = [[n, -(size + n) % step] for size, n, step in zip(x.shape[1:], before, block)]
    return to_batch(m, x, block, pads)


def batch_to_space(m: RandomModel, x: Tensor) -> Tensor:
    x = with_rank(m, x, 3, 4)
    block = [m.rng.randint(1, 3 if math.prod(x.shape) < 9999 else 2) for _ in x.shape[2:]]
    shape = along(x.shape, 0, x.shape[0] * math.prod(block))
    x = m.op("CONCATENATION", [x] * math.prod(block), shape, x.quant, options("Concatenation"))
    table = options("Add", potScaleInt16=False)
    x = m.op("ADD", [x, m.operand(shape, x.quant)], shape, x.quant, table)
    spans = [size * n for size, n in zip(shape[1:], block)]
    crops = [[m.rng.randrange(span // 2 or 1) for _ in "ab"] for span in spans]
    return to_space(m, x, block, crops)


def computed_shape(m: RandomModel, x: Tensor) -> Tensor:
    """A reshape to two dimensions, which the model works out the long way round."""
    x = with_rank(m, x, 2, 5)
    rank = len(x.shape)
    cut = m.rng.randint(1, rank - 1)

    def scalar(name: str, *inputs: Any, quant: Quant = INTS, table: Any = None) -> Tensor:
        tensors = [i if isinstance(i, Tensor) else m.constant(i, quant) for i in inputs]
        return m.op(name, tensors, [], quant, table)

    shape = m.op("SHAPE", [x], [rank], INTS, options("Shape", outType=2))
    axes = m.op("RANGE", [m.constant(n) for n in (cut, rank, 1)], [rank - cut], INTS)
    inner = m.op("GATHER", [shape, axes], [rank - cut], INTS, options("Gather"))
    columns = scalar("REDUCE_PROD", inner, [0], table=options("Reducer"))
    whole = scalar("REDUCE_PROD", shape, [0], table=options("Reducer"))
    whole = scalar("SUB", scalar("FLOOR_MOD", -1, columns), whole, table=options("Sub"))
    rows = scalar("CAST", scalar("NEG", scalar("FLOOR_DIV", whole, columns)), quant=FLOATS)
    rows = scalar("MUL", rows, 1 + 0.4 / math.prod(x.shape), quant=FLOATS, table=options("Mul"))
    parts = [scalar("MAXIMUM", scalar("CAST", rows), 1), columns]
    packed = m.op("PACK", parts, [2], INTS, options("Pack", valuesCount=2))
    result = (math.prod(x.shape[:cut]), math.prod(x.shape[cut:]))
    y = m.op("RESHAPE", [x, packed], result, x.quant)
    return reshaped(m, y, result) if m.chance() else y
