# SPDX-License-Identifier: GPL-2.0-only
"""Write .tflite files operator by operator, with options that no converter would pick."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import flatbuffers
import numpy as np
from tensorflow.lite.python import schema_py_generated as schema

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Quant:
    dtype: str
    scale: Any = None
    zero: int = 0
    axis: int = 0


@dataclass(frozen=True)
class Tensor:
    index: int
    shape: Shape
    quant: Quant


def options(table: str, **fields: Any) -> Any:
    """The schema's options table of that name, such as "Conv2D"."""
    result = getattr(schema, f"{table}OptionsT")()
    for field, value in fields.items():
        if not hasattr(result, field):
            raise AttributeError(f"{table}Options has no field {field}")
        setattr(result, field, value)
    return result


class Builder:
    def __init__(self) -> None:
        self.graph = schema.SubGraphT()
        self.graph.tensors = []
        self.graph.operators = []
        self.buffers = [schema.BufferT()]
        self.op_names: list[str] = []
        self.inputs: list[Tensor] = []
        self.outputs: list[Tensor] = []

    def tensor(self, shape: Sequence[int], quant: Quant, name: str) -> Tensor:
        record = schema.TensorT()
        record.shape = [int(size) for size in shape]
        record.type = getattr(schema.TensorType, quant.dtype.upper())
        record.name = name
        if quant.scale is not None:
            scales = np.atleast_1d(quant.scale).astype(np.float32)
            record.quantization = schema.QuantizationParametersT()
            record.quantization.scale = scales
            record.quantization.zeroPoint = [quant.zero] * len(scales)
            record.quantization.quantizedDimension = quant.axis
        self.graph.tensors.append(record)
        return Tensor(len(self.graph.tensors) - 1, tuple(record.shape), quant)

    def input(self, shape: Sequence[int], quant: Quant) -> Tensor:
        self.inputs.append(self.tensor(shape, quant, f"input{len(self.inputs)}"))
        return self.inputs[-1]

    def constant(self, values: Any, quant: Quant | None = None) -> Tensor:
        quant = quant or Quant("int32")
        array = np.asarray(values, quant.dtype)
        buffer = schema.BufferT()
        buffer.data = np.frombuffer(array.tobytes(), np.uint8)
        self.buffers.append(buffer)
        result = self.tensor(array.shape, quant, "")
        self.graph.tensors[-1].buffer = len(self.buffers) - 1
        return result

    def op(
        self,
        name: str,
        inputs: Sequence[Tensor | None],
        shape: Sequence[int],
        quant: Quant,
        table: Any = None,
    ) -> Tensor:
        """Add an operator, and return its output."""
        if name not in self.op_names:
            self.op_names.append(name)
        result = self.tensor(shape, quant, f"{name.lower()}_{len(self.graph.operators)}")
        record = schema.OperatorT()
        record.opcodeIndex = self.op_names.index(name)
        record.inputs = [tensor.index if tensor else -1 for tensor in inputs]
        record.outputs = [result.index]
        if table:
            record.builtinOptionsType = getattr(schema.BuiltinOptions, type(table).__name__[:-1])
            record.builtinOptions = table
        self.graph.operators.append(record)
        return result

    def _pack(self) -> bytes:
        model = schema.ModelT()
        model.version = 3
        model.subgraphs = [self.graph]
        model.buffers = self.buffers
        model.operatorCodes = []
        for name in self.op_names:
            code = schema.OperatorCodeT()
            code.builtinCode = getattr(schema.BuiltinOperator, name)
            code.deprecatedBuiltinCode = min(code.builtinCode, 127)
            model.operatorCodes.append(code)
        self.graph.inputs = [tensor.index for tensor in self.inputs]
        self.graph.outputs = [tensor.index for tensor in self.outputs]
        packer = flatbuffers.Builder(1024)
        packer.Finish(model.Pack(packer), file_identifier=b"TFL3")
        return bytes(packer.Output())

    def finish(self, outside: bool = False) -> bytes:
        """With outside, constants follow the FlatBuffer, as they do in very large models."""
        if not outside:
            return self._pack()
        blobs = [buffer.data.tobytes() for buffer in self.buffers[1:]]
        for buffer, blob in zip(self.buffers[1:], blobs, strict=True):
            buffer.data, buffer.offset, buffer.size = None, 1, len(blob)
        start, tail = len(self._pack()), b""
        for buffer, blob in zip(self.buffers[1:], blobs, strict=True):
            tail += bytes(-(start + len(tail)) % 16)
            buffer.offset = start + len(tail)
            tail += blob
        return self._pack() + tail
