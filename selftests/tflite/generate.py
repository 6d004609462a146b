# SPDX-License-Identifier: GPL-2.0-only
"""Write seeded test cases, each a folder with a model, an input and the reference output."""

import argparse
import hashlib
import math
import os
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import keras_models
import layout
import numpy as np
import operators
import reference
from builder import Quant, Shape, Tensor, options, pack, schema
from catalogue import GROUPS, OPERATORS, TYPES, UNREFERENCED, takes
from operators import RandomModel

IMAGE_OPERATORS = ("conv", "pool", "resize")

# A chain stops growing at a tensor of this many elements.
CHAIN_ELEMENTS = 60_000

# The reference SOFTMAX aborts if a row's exponentials add up to much more than this.
SOFTMAX_SUM = 255

# The operators that a large image does not make too slow, or give too many outputs.
LARGE = [
    name
    for name in OPERATORS
    if name not in ("batch_matmul", "computed_dense", "unpack", "lstm", "svdf", "ring_buffer")
    and name != "float_variable"
]

# A prime, so that no two rows of a large input are the same.
PATTERN_BYTES = 4099

# A name, a model, and the inputs of each step.
Case = tuple[str, bytes, list[list[Any]]]


def finish(name: str, m: RandomModel, outside: bool | None = None) -> Case:
    model = m.finish(m.chance(0.1) if outside is None else outside)
    return name, model, [m.draw_inputs() for _ in range(m.steps)]


def keras_case(name: str, make: Any, edges: str) -> Case:
    model, inputs = keras_models.quantised(make, edges)
    return name, model, [inputs]


def a_type_of(name: str, number: int) -> str:
    types = [dtype for dtype in TYPES if takes(name, dtype)]
    return types[number % len(types)]


def add_single(m: RandomModel, name: str, dtype: str) -> None:
    if not takes(name, dtype):
        return
    on_images = any(word in name for word in IMAGE_OPERATORS)
    shape = m.shape(4 if on_images else m.rng.choice([1, 2, 3, 4, 4, 4, 5]))
    m.outputs.append((OPERATORS | UNREFERENCED)[name](m, m.input(shape, m.quant(dtype))))


def next_in_chain(m: RandomModel, tensors: list[Tensor]) -> Tensor:
    """Go on from the last tensor, branch off an earlier one, or join two as a residual does."""
    x = m.rng.choice(tensors) if m.chance(0.2) else tensors[-1]
    peers = [y for y in tensors if (y.shape, y.quant.dtype) == (x.shape, x.quant.dtype)]
    if len(peers) > 1 and m.chance(0.4):
        return operators.combine(m.rng.choice(["ADD", "ADD", "SUB", "MUL"]), m, x, peers[0])
    if len(x.shape) == 4 and x.shape[3] < 500 and m.chance(0.15):
        return operators.combine("ADD", m, *m.rng.sample([x, operators.same_conv(m, x)], 2))
    names = [name for name in OPERATORS if takes(name, x.quant.dtype)]
    names += ["conv_2d", "depthwise_conv_2d"] * 6
    if math.prod(x.shape[-1:]) > SOFTMAX_SUM:
        names = [name for name in names if "softmax" not in name]
    return OPERATORS[m.rng.choice(names)](m, x)


def goes_on(quant: Quant) -> bool:
    """Few of the reference's operators take int16 that has a zero point."""
    return quant.dtype in TYPES and not (quant.dtype == "int16" and quant.zero)


def add_chain(m: RandomModel, dtype: str, float_edges: bool) -> None:
    shape = m.shape(4)
    x = operators.float_input(m, shape, dtype) if float_edges else m.input(shape, m.quant(dtype))
    tensors, results = [x], []
    for _ in range(m.rng.randint(2, 8)):
        results.append(next_in_chain(m, tensors))
        if goes_on(results[-1].quant) and math.prod(results[-1].shape) < CHAIN_ELEMENTS:
            tensors.append(results[-1])

    read = {index for op in m.graph.operators for index in op.inputs}
    for x in results:
        if x.index not in read or x is results[-1] or m.chance(0.15):
            convert = float_edges and goes_on(x.quant)
            m.outputs.append(operators.float_output(m, x) if convert else x)


def large_cases(seed: int) -> Iterator[Case]:
    """Tensors far larger than SRAM, and single rows that are."""
    shapes: list[tuple[str, Shape]] = [(name, (1, 513, 513, 3)) for name in LARGE]
    shapes += [(name, (1, 40, 700)) for name in GROUPS["state"]]
    shapes += [(name, (2, 300, 300)) for name in ("batch_matmul", "computed_dense")]
    shapes += [(name, (2, 70_001)) for name in ("mean", "arg_max", "fully_connected")]
    shapes += [(name, (2, 9001)) for name in ("l2_normalization", "computed_dense")]
    shapes += [(name, (1, 3, 3, 20_000)) for name in ("conv_2d", "max_pool_2d", "add", "mean")]
    shapes += [(name, (1, 2, 70_001, 2)) for name in ("conv_2d", "average_pool_2d", "transpose")]
    for number, (name, shape) in enumerate(shapes):
        m = RandomModel(f"large {seed} {number}", size=8)
        x = m.input(shape, m.quant(a_type_of(name, seed + number)))
        m.outputs.append(OPERATORS[name](m, x))
        yield finish(f"large-{number:02}-{name}", m)

    m = RandomModel(f"softmax {seed}")
    m.outputs.append(operators.softmax(m, m.input((2, 20_001), Quant("int8", 4.0))))
    yield finish("large-softmax", m)

    m = RandomModel(f"segmentation {seed}")
    x = m.input((1, 33, 33, 21), m.quant("uint8"))
    m.outputs.append(operators.arg_max(m, operators.resize("RESIZE_BILINEAR", m, x, (513, 513))))
    yield finish("large-segmentation", m)


def shown_state_case(folder: Path) -> Case:
    """A streaming model whose output says little, with what it assigns as more outputs."""
    model = schema.ModelT.InitFromPackedBuf((folder / "model.tflite").read_bytes(), 0)
    graph, assign = model.subgraphs[0], schema.BuiltinOperator.ASSIGN_VARIABLE
    codes = [code.builtinCode for code in model.operatorCodes]
    values = [op.inputs[1] for op in graph.operators if codes[op.opcodeIndex] == assign]
    graph.outputs = [*graph.outputs, *values]
    shape = graph.tensors[graph.inputs[0]].shape
    files = sorted(folder.glob("input*.bin"))
    return folder.name, pack(model), [[np.fromfile(f, np.int8).reshape(shape)] for f in files]


def random_cases(seed: int, count: int) -> Iterator[Case]:
    """Two in three have a single operator, and take the operators and types in turn."""
    names = OPERATORS | UNREFERENCED
    singles = [(name, dtype) for dtype in TYPES for name in names if takes(name, dtype)]
    for number in range(count):
        m = RandomModel(f"{seed} {number}", size=40 if number % 5 == 0 else 20)
        if number % 3 == 2:
            name, dtype = "chain", m.rng.choice(TYPES)
            add_chain(m, dtype, float_edges=m.chance(0.25))
        else:
            name, dtype = singles[(number - number // 3) % len(singles)]
            add_single(m, name, dtype)
        yield finish(f"{number:04}-{name}-{dtype}" + "-unreferenced" * (name in UNREFERENCED), m)

    yield from large_cases(seed)
    if "NPU_TEST_CASES" in os.environ:
        yield shown_state_case(Path(os.environ["NPU_TEST_CASES"], "wake_word"))
    for make in keras_models.SUPPORTED:
        for edges in ("float32", "int8", "uint8", *["int16"] * (make in keras_models.WIDE)):
            yield keras_case(f"keras-{make.__name__}-{edges}", make, edges)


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
    return finish("fused_multiply_add", m, outside=False)


def oddities_case() -> Case:
    """What the random models seldom or never have."""
    m, ints, floats = RandomModel("oddities", size=5), Quant("int32"), Quant("float32")
    x = m.input((2, 3, 4), m.quant("int8"))
    m.inputs.append(x)
    y = operators.float_output(m, x)
    for name in ("SQUARE", "SIN", "COS", "EXP", "LOG", "SQRT", "FLOOR"):
        y = m.op(name, [y], x.shape, floats)
    m.outputs.append(y)
    y = m.op("POW", [m.op("ABS", [y], x.shape, floats), m.constant(2, floats)], x.shape, floats)
    m.outputs.append(m.op("DIV", [y, m.constant(3, floats)], x.shape, floats, options("Div")))

    shape = m.op("SHAPE", [x], [3], ints, options("Shape", outType=2))
    both = m.op("BROADCAST_ARGS", [shape, m.constant([2, 1, 1, 1])], [4], ints)
    filled = m.op("FILL", [both, m.constant(7, x.quant)], (2, 2, 3, 4), x.quant)
    m.outputs.append(m.op("MAXIMUM", [filled, x], filled.shape, x.quant))
    table = options("ArgMax", outputType=4)
    places = m.op("ARG_MAX", [x, m.constant(2)], (2, 3), Quant("int64"), table)
    m.outputs.append(layout.tile(m, m.op("CAST", [places], (2, 3), ints)))

    packed = m.constant(m.values([12], "int8"), Quant("int8", 0.02))
    m.graph.tensors[-1].type, m.graph.tensors[-1].shape = schema.TensorType.INT4, [6, 4]
    out, table = m.quant("int8", x.quant.scale / 4), options("FullyConnected")
    m.outputs.append(m.op("FULLY_CONNECTED", [x, packed, None], (6, 6), out, table))
    return finish("oddities", m, outside=False)


def committed_cases() -> Iterator[Case]:
    """Few and small files: each model holds many operators side by side."""
    adders = {
        group: [partial(add_single, name=name) for name in names] * max(1, 8 // len(names))
        for group, names in {**GROUPS, "unreferenced": UNREFERENCED}.items()
    }
    adders["chains"] = [partial(add_chain, float_edges=False)] * 3
    adders["float_edges"] = [partial(add_chain, float_edges=True)]
    for group, adds in adders.items():
        m = RandomModel(group, size=7)
        for add in adds:
            for dtype in TYPES:
                add(m, dtype=dtype)
        yield finish(group, m, outside=group == "arithmetic")
    yield fused_multiply_add_case()
    yield oddities_case()
    for make in keras_models.SUPPORTED:
        yield keras_case(f"keras_{make.__name__}", make, "float32")


class SmallFileModel(RandomModel):
    """No operand is a constant, which would be as large as the tensors."""

    def operand(self, shape: Sequence[int], quant: Quant) -> Tensor:
        return self.input(shape, quant)


def write_large(folder: Path) -> None:
    """Every operator on a 513x513 image. The inputs repeat a pattern, and outputs are hashed."""
    m = SmallFileModel("large", size=4)
    for number, name in enumerate(LARGE):
        if name not in ("fully_connected", "gather"):
            x = m.input((1, 513, 513, 2), m.quant(a_type_of(name, number)))
            m.outputs.append(OPERATORS[name](m, x))
    model, pattern = m.finish(), m.values([PATTERN_BYTES], "uint8")
    sizes = [math.prod(x.shape) * np.dtype(x.quant.dtype).itemsize for x in m.inputs]
    parts = np.split(np.resize(pattern, sum(sizes)), np.cumsum(sizes)[:-1])
    inputs = [part.view(x.quant.dtype).reshape(x.shape) for part, x in zip(parts, m.inputs)]
    outputs = reference.invoke(reference.interpreter(reference.mended(model)), inputs)

    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.tflite").write_bytes(model)
    (folder / "pattern.bin").write_bytes(pattern.tobytes())
    hashes = [hashlib.sha256(output.tobytes()).hexdigest() for output in outputs]
    (folder / "outputs.tsv").write_text("\n".join(["sha256", *hashes, ""]))


def write_detector(folder: Path) -> None:
    """A model whose last operator is custom, with the outputs of the two before it."""
    m = RandomModel("detector", size=4)
    x = operators.conv(m, m.input((1, 4, 4, 4), m.quant("int8")))
    m.outputs = [operators.unary(name, m, x) for name in ("LOGISTIC", "RELU")]
    m.graph.tensors[m.outputs[1].index].name = "it's boxes"
    reference.write_case(folder, m.finish(), [m.draw_inputs()])
    m.outputs = [m.op("TFLite_Detection_PostProcess", m.outputs, (1, 10, 4), Quant("float32"))]
    (folder / "model.tflite").write_bytes(m.finish())


def write_arrays(folder: Path, case: Path) -> None:
    """The input and output of a float model, as NumPy saves them."""
    runner = reference.interpreter((case / "model.tflite").read_bytes())
    x = np.fromfile(case / "input0.bin", np.float32).reshape(runner.get_input_details()[0]["shape"])
    folder.mkdir(parents=True, exist_ok=True)
    np.save(folder / "plain.npy", x)
    np.save(folder / "column_major.npy", np.asfortranarray(x.astype(">f4")))
    np.save(folder / "float64.npy", x.astype(float))
    np.save(folder / "output.npy", reference.invoke(runner, [x])[0])


def write_third_step(path: Path, case: Path) -> None:
    """What a model with state gives when it has had the same input three times."""
    runner = reference.interpreter((case / "model.tflite").read_bytes())
    x = np.fromfile(case / "input0.bin", np.int8).reshape(runner.get_input_details()[0]["shape"])
    path.write_bytes([reference.join(reference.invoke(runner, [x])) for _ in range(3)][-1])


def huge_model(shape: Shape) -> bytes:
    m = RandomModel("huge")
    m.outputs.append(operators.unary("TANH", m, m.input(shape, m.quant("int8"))))
    return m.finish()


def write_refused(folder: Path) -> None:
    """Models that the reader must refuse, each with its own message."""
    m = RandomModel("mixed", size=4)
    x = m.input((1, 4, 4, 4), m.quant("int8"))
    for name in ("SIGN", "RELU", "SIGN", "NEG"):
        x = m.op(name, [x], x.shape, x.quant)
    x = m.op("CONV_2D", [x, m.input((4, 1, 1, 4), x.quant)], x.shape, x.quant)
    m.outputs.append(m.op("QUANTIZE", [x], x.shape, Quant("bool")))

    folder.mkdir(parents=True, exist_ok=True)
    (folder / "operators.tflite").write_bytes(m.finish())
    m.metadata = [schema.MetadataT()]
    m.metadata[0].name = "COMPRESSION_METADATA"
    (folder / "compressed.tflite").write_bytes(m.finish())
    for key in ("first", "second"):
        m.sign(key, {"x": m.inputs[0]}, {"y": m.outputs[0]})
    (folder / "signatures.tflite").write_bytes(m.finish())
    (folder / "float.tflite").write_bytes(keras_models.unquantised(hybrid=False))
    (folder / "hybrid.tflite").write_bytes(keras_models.unquantised(hybrid=True))
    (folder / "huge.tflite").write_bytes(huge_model((65536, 65536, 65536, 65536)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=2400, help="random models")
    parser.add_argument("--committed", action="store_true", help="the set that make test runs")
    args = parser.parse_args()

    cases = committed_cases() if args.committed else random_cases(args.seed, args.count)
    for name, model, runs in cases:
        print(name, file=sys.stderr, flush=True)  # for the log, if the reference aborts
        reference.write_case(args.folder / "cases" / name, model, runs)
    if args.committed:
        write_large(args.folder / "large")
        choices, converted = args.folder / "choices", args.folder / "converted"
        write_detector(choices / "detector")
        write_arrays(choices / "arrays", converted / "slice")
        write_third_step(choices / "third_step.bin", converted / "streaming_variables")
        write_refused(args.folder / "refused")
    else:
        model, inputs = keras_models.quantised(keras_models.partly_supported, "int8")
        reference.write_case(args.folder / "partly_supported", model, [inputs])


if __name__ == "__main__":
    main()
