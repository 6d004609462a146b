# SPDX-License-Identifier: GPL-2.0-only
"""Write .tflite files operator by operator, with options that no converter would pick."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import flatbuffers
import numpy as np
from tensorflow.lite.python import schema_py_generated

schema = schema_py_generated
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


def pack(model: Any) -> bytes:
    packer = flatbuffers.Builder(1024)
    packer.Finish(model.Pack(packer), file_identifier=b"TFL3")
    return bytes(packer.Output())


def subgraph() -> Any:
    graph = schema.SubGraphT()
    graph.tensors, graph.operators, graph.inputs, graph.outputs = [], [], [], []
    return graph


class Builder:
    def __init__(self) -> None:
        self.graph = subgraph()
        self.buffers = [schema.BufferT()]
        self.op_names: list[str] = []
        self.once: Any = None
        self.metadata: list[Any] = []
        self.signatures: list[Any] = []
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

    def variable(self, shape: Sequence[int], quant: Quant) -> Tensor:
        result = self.tensor(shape, quant, f"state{len(self.graph.tensors)}")
        self.graph.tensors[-1].isVariable = True
        return result

    def node(
        self, name: str, inputs: Sequence[Tensor | None], outputs: Sequence[Tensor], table: Any
    ) -> Any:
        """Add an operator, and return its record."""
        if name not in self.op_names:
            self.op_names.append(name)
        record = schema.OperatorT()
        record.opcodeIndex = self.op_names.index(name)
        record.inputs = [tensor.index if tensor else -1 for tensor in inputs]
        record.outputs = [tensor.index for tensor in outputs]
        if table:
            record.builtinOptionsType = getattr(schema.BuiltinOptions, type(table).__name__[:-1])
            record.builtinOptions = table
        self.graph.operators.append(record)
        return record

    def op(
        self,
        name: str,
        inputs: Sequence[Tensor | None],
        shape: Sequence[int],
        quant: Quant,
        table: Any = None,
    ) -> Tensor:
        """Add an operator, and return its output."""
        result = self.tensor(shape, quant, f"{name.lower()}_{len(self.graph.operators)}")
        self.node(name, inputs, [result], table)
        return result

    def handle(self, name: str) -> Tensor:
        table = options("VarHandle", sharedName=name)
        return self.op("VAR_HANDLE", [], [], Quant("resource"), table)

    def resource(self, values: Any, quant: Quant) -> Tensor:
        """The handle of a new resource variable, to which CALL_ONCE gives these values."""
        if not self.once:
            self.once = subgraph()
            self.node("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=1))
        name, main, self.graph = f"variable{len(self.once.operators)}", self.graph, self.once
        self.node("ASSIGN_VARIABLE", [self.handle(name), self.constant(values, quant)], [], None)
        self.graph = main
        return self.handle(name)

    def sign(self, key: str, inputs: dict[str, Tensor], outputs: dict[str, Tensor]) -> None:
        signature = schema.SignatureDefT()
        signature.signatureKey, signature.inputs, signature.outputs = key, [], []
        for names, entries in (inputs, signature.inputs), (outputs, signature.outputs):
            for name, tensor in names.items():
                entries.append(schema.TensorMapT())
                entries[-1].name, entries[-1].tensorIndex = name, tensor.index
        self.signatures.append(signature)

    def _pack(self) -> bytes:
        model = schema.ModelT()
        model.version = 3
        model.subgraphs = [self.graph, self.once] if self.once else [self.graph]
        model.signatureDefs = self.signatures
        model.metadata = self.metadata
        model.buffers = self.buffers
        model.operatorCodes = []
        for name in self.op_names:
            code = schema.OperatorCodeT()
            code.builtinCode = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
            code.customCode = None if hasattr(schema.BuiltinOperator, name) else name
            code.deprecatedBuiltinCode = min(code.builtinCode, 127)
            code.version = {"BROADCAST_TO": 2, "FULLY_CONNECTED": 11}.get(name, 1)
            model.operatorCodes.append(code)
        self.graph.inputs = [tensor.index for tensor in self.inputs]
        self.graph.outputs = [tensor.index for tensor in self.outputs]
        return pack(model)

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
