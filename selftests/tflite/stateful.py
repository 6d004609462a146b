# SPDX-License-Identifier: GPL-2.0-only
"""Operators with state, with options drawn at random. A model that has one runs several steps."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from builder import Quant, Tensor, options
from operators import BYTE_SPREAD, RandomModel, float_output, sliced, with_rank

STEPS = 5
RELU, TANH = 1, 4  # in the schema


def matrix(m: RandomModel, shape: tuple[int, ...], scale: float, dtype: str = "int8") -> Tensor:
    """Weights whose product with values of one step has about this spread."""
    spread = np.iinfo(dtype).max * 0.6 * math.sqrt(shape[-1] if len(shape) > 1 else 1)
    quant = Quant(dtype, scale / spread * 2 ** m.rng.uniform(-1, 1))
    return m.constant(np.maximum(m.values(shape, dtype), -np.iinfo(dtype).max), quant)


def lstm(m: RandomModel, x: Tensor) -> Tensor:
    x, m.steps = with_rank(m, x, 3, 3), STEPS
    time_major, coupled, peepholes, projects = (m.chance(0.3) for _ in range(4))
    if x.shape[not time_major] > 50:
        x = sliced(m, x, [slice(0, 50), slice(0, 50)])
    batches, cells = x.shape[time_major], m.dim()
    # With peepholes, the reference takes the number of outputs for that of cells.
    outputs = m.dim() if projects and not peepholes else cells
    hidden = Quant("int8", m.rng.uniform(0.5, 1) / 128, m.rng.randint(-20, 20))
    state = m.quant("int8", 0.01) if projects else hidden

    def gates(make: Any, count: int = 4) -> list[Tensor | None]:
        return [None if coupled and not gate else make() for gate in range(count)]

    inputs = [
        x,
        *gates(lambda: matrix(m, (cells, x.shape[2]), 1.5 / (x.quant.scale * BYTE_SPREAD))),
        *gates(lambda: matrix(m, (cells, outputs), 1 / (state.scale * BYTE_SPREAD))),
        *gates(lambda: matrix(m, (cells,), 1, "int16") if peepholes else None, 3),
        *gates(lambda: m.constant(m.arrays.normal(0, 3000, cells), Quant("int32", 1e-4))),
        matrix(m, (outputs, cells), 1) if projects else None,
        m.constant(m.arrays.normal(0, 3000, outputs)) if projects and m.chance() else None,
        m.variable((batches, outputs), state),
        m.variable((batches, cells), Quant("int16", 2.0 ** -m.rng.randint(9, 15))),
        *[None] * 4,
    ]
    table = options("UnidirectionalSequenceLSTM", fusedActivationFunction=TANH)
    table.timeMajor = time_major
    table.cellClip, table.projClip = m.rng.choice([0, 10, 0.7]), m.rng.choice([0, 0.4])
    result = m.op("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, (*x.shape[:2], outputs), state, table)
    quants = [Quant("float32")] * 4 + [hidden]
    m.graph.operators[-1].intermediates = [m.tensor([0], quant, "").index for quant in quants]
    return result


def svdf(m: RandomModel, x: Tensor) -> Tensor:
    x, m.steps = with_rank(m, x, 2, 2), STEPS
    rank, units, memory = m.rng.randint(1, 3), m.dim(), m.rng.randint(1, 6)
    state, out = Quant("int16", 1 / 2000), m.quant("int8")
    time = matrix(m, (units * rank, memory), 2, "int16")
    inputs = [
        x,
        matrix(m, (units * rank, x.shape[1]), 1 / (x.quant.scale * BYTE_SPREAD)),
        time,
        m.constant(m.arrays.normal(0, 1e7, units)) if m.chance(0.7) else None,
        m.variable((x.shape[0], memory * units * rank), state),
    ]
    table = options("SVDF", rank=rank, fusedActivationFunction=RELU)
    return m.op("SVDF", inputs, (x.shape[0], units), out, table)


def remember(m: RandomModel, x: Tensor, first: Any) -> Tensor:
    """The latest rows of all inputs so far, as a streaming convolution keeps them."""
    m.steps, rows = STEPS, len(first)
    handle = m.resource(first, x.quant)
    past = m.op("READ_VARIABLE", [handle], first.shape, x.quant)
    shape = (rows + x.shape[0], *x.shape[1:])
    both = m.op("CONCATENATION", [past, x], shape, x.quant, options("Concatenation"))
    m.node("ASSIGN_VARIABLE", [handle, sliced(m, both, [slice(-rows, None)])], [], None)
    # The reference reads a variable by copying it, so this one is still the old value.
    return past if m.chance(0.2) else both


def ring_buffer(m: RandomModel, x: Tensor) -> Tensor:
    x = with_rank(m, x, 1, 4)
    return remember(m, x, m.values((x.shape[0] + m.rng.randint(0, 4), *x.shape[1:]), x.quant.dtype))


def float_variable(m: RandomModel, x: Tensor) -> Tensor:
    """What the converter leaves when it is not asked to quantise variables."""
    x = with_rank(m, x, 1, 4)
    both = remember(m, float_output(m, x), m.arrays.normal(0, 1, (x.shape[0] + 1, *x.shape[1:])))
    return m.op("QUANTIZE", [both], both.shape, replace(x.quant, scale=x.quant.scale * 1.3))
