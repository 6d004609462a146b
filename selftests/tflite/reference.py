# SPDX-License-Identifier: GPL-2.0-only
"""Convert models with TensorFlow, and store what its reference kernels compute."""

import contextlib
import copy
import hashlib
import io
import math
import os
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
warnings.filterwarnings("ignore", module="tensorflow")

import numpy as np  # noqa: E402
import tensorflow as tf  # noqa: E402
from builder import pack, schema  # noqa: E402

Array = Any
Resolver = tf.lite.experimental.OpResolverType


def convert(model: Any, samples: Sequence[Array], edges: Any = None, wide: bool = False) -> bytes:
    """Quantise a Keras model. Its inputs and outputs stay float unless edges gives a type."""

    def dataset() -> Iterator[list[Array]]:
        for sample in samples:
            yield [sample.astype(np.float32)]

    with contextlib.redirect_stdout(io.StringIO()):
        converter = tf.lite.TFLiteConverter.from_keras_model(model)
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = dataset
        if wide:
            sets = tf.lite.OpsSet
            converter.target_spec.supported_ops = [
                sets.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8,
                sets.TFLITE_BUILTINS,
            ]
        if edges is not None:
            converter.inference_input_type = tf.as_dtype(edges)
            converter.inference_output_type = tf.as_dtype(edges)
        return bytes(converter.convert())


def interpreter(model: bytes, resolver: Any = Resolver.BUILTIN_REF, **options: Any) -> Any:
    """By default, an interpreter that has only the reference kernels."""
    result = tf.lite.Interpreter(
        model_content=model,
        experimental_op_resolver_type=resolver,
        num_threads=1,
        **options,
    )
    result.allocate_tensors()
    return result


def invoke(runner: Any, inputs: Sequence[Array]) -> list[Array]:
    for detail, value in zip(runner.get_input_details(), inputs, strict=True):
        runner.set_tensor(detail["index"], value)
    runner.invoke()
    return [runner.get_tensor(detail["index"]) for detail in runner.get_output_details()]


def _macs(runner: Any, op: dict[str, Any], output: Array) -> int:
    if op["op_name"] not in ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"):
        return 0
    weights = runner.get_tensor(op["inputs"][1]).shape
    taps = weights[1:3] if op["op_name"] == "DEPTHWISE_CONV_2D" else weights[1:]
    return int(output.size) * math.prod(taps)


def layer_table(model: bytes, inputs: Sequence[Array]) -> str:
    """A row for each operator, with the hash of its output."""
    runner = interpreter(model, experimental_preserve_all_tensors=True)
    invoke(runner, inputs)
    names = {detail["index"]: detail["name"] for detail in runner.get_tensor_details()}
    rows = ["index\top\ttensor\tshape\tmacs\tsha256\n"]
    for op in runner._get_ops_details():
        tensor = op["outputs"][0]
        output = runner.get_tensor(tensor)
        shape = "x".join(map(str, output.shape))
        digest = hashlib.sha256(output.tobytes()).hexdigest()
        fields = [op["index"], op["op_name"], names[tensor], shape, _macs(runner, op, output)]
        rows.append("\t".join(map(str, [*fields, digest])) + "\n")
    return "".join(rows)


def mended(model: bytes) -> bytes:
    """The reference's SUM reads int8 as uint8, and its TILE is not listed for int8."""
    parsed = schema.ModelT.InitFromPackedBuf(model, 0)
    graph, codes = parsed.subgraphs[0], parsed.operatorCodes
    codes.append(schema.OperatorCodeT())
    codes[-1].builtinCode = codes[-1].deprecatedBuiltinCode = schema.BuiltinOperator.QUANTIZE

    def unsigned(index: int) -> int:
        graph.tensors.append(copy.deepcopy(graph.tensors[index]))
        graph.tensors[-1].type = schema.TensorType.UINT8
        graph.tensors[-1].quantization.zeroPoint += 128
        return len(graph.tensors) - 1

    def conversion(source: int, result: int) -> Any:
        op = schema.OperatorT()
        op.opcodeIndex, op.inputs, op.outputs = len(codes) - 1, [source], [result]
        return op

    for code in codes:
        code.version = 1 if code.builtinCode == schema.BuiltinOperator.TILE else code.version
    for place, op in reversed(list(enumerate(graph.operators))):
        is_sum = codes[op.opcodeIndex].builtinCode == schema.BuiltinOperator.SUM
        if is_sum and graph.tensors[op.inputs[0]].type == schema.TensorType.INT8:
            (x, axes), (y,) = op.inputs, op.outputs
            op.inputs, op.outputs = [unsigned(x), axes], [unsigned(y)]
            around = [conversion(x, op.inputs[0]), op, conversion(op.outputs[0], y)]
            graph.operators[place:place + 1] = around
    for buffer in parsed.buffers:
        if buffer.offset > 1:
            buffer.data = np.frombuffer(model, np.uint8, buffer.size, buffer.offset)
            buffer.offset = buffer.size = 0
    return pack(parsed)


def join(tensors: Sequence[Array]) -> bytes:
    return b"".join(tensor.tobytes() for tensor in tensors)


def write_case(folder: Path, model: bytes, runs: Sequence[Sequence[Array]]) -> None:
    """Write model.tflite, and for step K its inputs to inputK.bin and outputs to outputK.bin."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.tflite").write_bytes(model)
    default = Resolver.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    runner = interpreter(mended(model), *[default] * ("unreferenced" in folder.name))
    for number, inputs in enumerate(runs):
        (folder / f"input{number}.bin").write_bytes(join(inputs))
        (folder / f"output{number}.bin").write_bytes(join(invoke(runner, inputs)))
