# SPDX-License-Identifier: GPL-2.0-only
"""Write seeded test cases, each a folder with a model, an input and the reference output."""

import argparse
import hashlib
import math
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import keras_models
import numpy as np
import operators
import reference
from builder import Quant, Shape, Tensor, options
from operators import GROUPS, OPERATORS, RandomModel

TYPES = ("int8", "uint8")
IMAGE_OPERATORS = ("conv", "pool", "resize")

# A chain stops growing at a tensor of this many elements.
CHAIN_ELEMENTS = 60_000

# The reference SOFTMAX aborts if a row's exponentials add up to much more than this.
SOFTMAX_SUM = 255

# A prime, so that no two rows of a large input are the same.
PATTERN_BYTES = 4099

Case = tuple[str, bytes, list[Any]]


def finish(name: str, m: RandomModel) -> Case:
    return name, m.finish(outside=m.chance(0.1)), m.draw_inputs()


def add_single(m: RandomModel, name: str, dtype: str) -> None:
    on_images = any(word in name for word in IMAGE_OPERATORS)
    shape = m.shape(4 if on_images else m.rng.choice([1, 2, 3, 4, 4, 4, 5]))
    m.outputs.append(OPERATORS[name](m, m.input(shape, m.quant(dtype))))


def next_in_chain(m: RandomModel, tensors: list[Tensor]) -> Tensor:
    """Go on from the last tensor, branch off an earlier one, or join two as a residual does."""
    x = m.rng.choice(tensors) if m.chance(0.2) else tensors[-1]
    peers = [y for y in tensors if (y.shape, y.quant.dtype) == (x.shape, x.quant.dtype)]
    if len(peers) > 1 and m.chance(0.4):
        return operators.combine(m.rng.choice(["ADD", "ADD", "SUB", "MUL"]), m, x, peers[0])
    if len(x.shape) == 4 and x.shape[3] < 500 and m.chance(0.15):
        return operators.combine("ADD", m, *m.rng.sample([x, operators.same_conv(m, x)], 2))
    names = [*OPERATORS, *["conv_2d", "depthwise_conv_2d"] * 4]
    if math.prod(x.shape[-1:]) > SOFTMAX_SUM:
        names.remove("softmax")
    return OPERATORS[m.rng.choice(names)](m, x)


def add_chain(m: RandomModel, dtype: str, float_edges: bool) -> None:
    shape = m.shape(4)
    x = operators.float_input(m, shape, dtype) if float_edges else m.input(shape, m.quant(dtype))
    tensors, results = [x], []
    for _ in range(m.rng.randint(2, 8)):
        results.append(next_in_chain(m, tensors))
        if results[-1].quant.dtype in TYPES and math.prod(results[-1].shape) < CHAIN_ELEMENTS:
            tensors.append(results[-1])

    read = {index for op in m.graph.operators for index in op.inputs}
    for x in results:
        if x.index not in read or m.chance(0.15):
            convert = float_edges and x.quant.dtype in TYPES
            m.outputs.append(operators.float_output(m, x) if convert else x)


def large_cases(seed: int) -> Iterator[Case]:
    """Tensors far larger than SRAM, and single rows that are."""
    shapes: list[tuple[str, Shape]] = [(name, (1, 513, 513, 3)) for name in OPERATORS]
    shapes += [(name, (2, 70_001)) for name in ("mean", "arg_max", "fully_connected")]
    shapes += [(name, (1, 3, 3, 20_000)) for name in ("conv_2d", "max_pool_2d", "add", "mean")]
    shapes += [(name, (1, 2, 70_001, 2)) for name in ("conv_2d", "average_pool_2d", "transpose")]
    for number, (name, shape) in enumerate(shapes):
        m = RandomModel(f"large {seed} {number}", size=8)
        x = m.input(shape, m.quant(m.rng.choice(TYPES)))
        m.outputs.append(OPERATORS[name](m, x))
        yield finish(f"large-{number:02}-{name}", m)

    m = RandomModel(f"softmax {seed}")
    m.outputs.append(operators.softmax(m, m.input((2, 20_001), Quant("int8", 4.0))))
    yield finish("large-softmax", m)

    m = RandomModel(f"segmentation {seed}")
    x = m.input((1, 33, 33, 21), m.quant("uint8"))
    m.outputs.append(operators.arg_max(m, operators.resize("RESIZE_BILINEAR", m, x, (513, 513))))
    yield finish("large-segmentation", m)


def random_cases(seed: int, count: int) -> Iterator[Case]:
    """Two in three have a single operator, and take the operators and types in turn."""
    singles = [(name, dtype) for dtype in TYPES for name in OPERATORS]
    for number in range(count):
        m = RandomModel(f"{seed} {number}", size=40 if number % 5 == 0 else 20)
        if number % 3 == 2:
            name, dtype = "chain", m.rng.choice(TYPES)
            add_chain(m, dtype, float_edges=m.chance(0.25))
        else:
            name, dtype = singles[(number - number // 3) % len(singles)]
            add_single(m, name, dtype)
        yield finish(f"{number:04}-{name}-{dtype}", m)

    yield from large_cases(seed)
    for make in keras_models.SUPPORTED:
        for edges in ("float32", *TYPES):
            yield f"keras-{make.__name__}-{edges}", *keras_models.quantised(make, edges)


def fused_multiply_add_case() -> Case:
    """Ties that round the other way if a multiplication and an addition are not fused."""
    m = RandomModel("ties")
    quant = Quant("uint8", 0.0590617247, 0)
    for shape, size, centres in ((1, 16, 4, 4), (32, 5), False), ((1, 3, 8, 15), (6, 13), True):
        inputs = [m.input(shape, quant), m.constant(size)]
        table = options("ResizeBilinear", halfPixelCenters=centres)
        m.outputs.append(m.op("RESIZE_BILINEAR", inputs, (1, *size, shape[3]), quant, table))
    half = m.input((64,), Quant("uint8", quant.scale / 2, 98))
    m.outputs.append(m.op("CONCATENATION", [half, half], (128,), quant, options("Concatenation")))
    return "fused_multiply_add", m.finish(), m.draw_inputs()


def committed_cases() -> Iterator[Case]:
    """Few and small files: each model holds many operators side by side."""
    adders = {
        group: [partial(add_single, name=name) for name in names] * max(1, 8 // len(names))
        for group, names in GROUPS.items()
    }
    adders["chains"] = [partial(add_chain, float_edges=False)] * 3
    adders["float_edges"] = [partial(add_chain, float_edges=True)]
    for group, adds in adders.items():
        m = RandomModel(group, size=7)
        for add in adds:
            for dtype in TYPES:
                add(m, dtype=dtype)
        yield group, m.finish(outside=group == "arithmetic"), m.draw_inputs()
    yield fused_multiply_add_case()
    for make in keras_models.SUPPORTED:
        yield f"keras_{make.__name__}", *keras_models.quantised(make, "float32")


class SmallFileModel(RandomModel):
    """No operand is a constant, which would be as large as the tensors."""

    def operand(self, shape: Sequence[int], quant: Quant) -> Tensor:
        return self.input(shape, quant)


def write_large(folder: Path) -> None:
    """Every operator on a 513x513 image. The inputs repeat a pattern, and outputs are hashed."""
    m = SmallFileModel("large", size=4)
    for number, (name, add) in enumerate(OPERATORS.items()):
        if name != "fully_connected":
            m.outputs.append(add(m, m.input((1, 513, 513, 2), m.quant(TYPES[number % 2]))))
    model, pattern = m.finish(), m.values([PATTERN_BYTES], "uint8")
    sizes = [math.prod(x.shape) for x in m.inputs]
    parts = np.split(np.resize(pattern, sum(sizes)), np.cumsum(sizes)[:-1])
    inputs = [part.view(x.quant.dtype).reshape(x.shape) for part, x in zip(parts, m.inputs)]
    outputs = reference.invoke(reference.interpreter(model), inputs)

    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.tflite").write_bytes(model)
    (folder / "pattern.bin").write_bytes(pattern.tobytes())
    hashes = [hashlib.sha256(output.tobytes()).hexdigest() for output in outputs]
    (folder / "outputs.tsv").write_text("\n".join(["sha256", *hashes, ""]))


def huge_model(shape: Shape) -> bytes:
    m = RandomModel("huge")
    m.outputs.append(operators.unary("TANH", m, m.input(shape, m.quant("int8"))))
    return m.finish()


def write_refused(folder: Path) -> None:
    """Models that the reader must refuse, each with its own message."""
    m = RandomModel("mixed", size=4)
    x = m.input((1, 4, 4, 4), m.quant("int8"))
    for name in ("ABS", "RELU", "ABS", "GELU"):
        x = m.op(name, [x], x.shape, x.quant)
    x = m.op("CONV_2D", operators.weighted(m, x, (4, 1, 1, 2), 0)[0], x.shape, x.quant)
    m.outputs.append(m.op("QUANTIZE", [x], x.shape, Quant("int16", 0.01)))

    folder.mkdir(parents=True, exist_ok=True)
    (folder / "operators.tflite").write_bytes(m.finish())
    (folder / "float.tflite").write_bytes(keras_models.unquantised(hybrid=False))
    (folder / "hybrid.tflite").write_bytes(keras_models.unquantised(hybrid=True))
    (folder / "huge.tflite").write_bytes(huge_model((65536, 65536, 65536, 65536)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=900, help="random models")
    parser.add_argument("--committed", action="store_true", help="the set that make test runs")
    args = parser.parse_args()

    cases = committed_cases() if args.committed else random_cases(args.seed, args.count)
    for name, model, inputs in cases:
        reference.write_case(args.folder / "cases" / name, model, [inputs])
    if args.committed:
        write_large(args.folder / "large")
        write_refused(args.folder / "refused")
    else:
        model, inputs = keras_models.quantised(keras_models.partly_supported, "int8")
        reference.write_case(args.folder / "partly_supported", model, [inputs])


if __name__ == "__main__":
    main()
