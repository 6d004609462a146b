# SPDX-License-Identifier: GPL-2.0-only
"""The products beyond a plain convolution, with options drawn at random."""

import math
from dataclasses import replace
from typing import Any

import layout
import numpy as np
from builder import Quant, Tensor, options
from operators import (
    BYTE_SPREAD,
    RESULT_SPREAD,
    RandomModel,
    reshaped,
    steps,
    weighted,
    window,
    with_rank,
)

INT32 = 2  # in the schema


def transpose_conv(m: RandomModel, x: Tensor) -> Tensor:
    x = with_rank(m, x, 4, 4)
    size, stride = ([m.rng.randint(1, most) for _ in range(2)] for most in (5, 3))
    valid, channels = m.chance(), m.dim()
    (_, weights, bias), out = weighted(m, x, (channels, *size, x.shape[3]), 0)
    result = [
        (length - 1) * step + (taps if valid else 1) + m.rng.randrange(step)
        for length, taps, step in zip(x.shape[1:3], size, stride, strict=True)
    ]
    shape = (x.shape[0], *result, channels)
    table = options("TransposeConv", padding=int(valid), strideH=stride[0], strideW=stride[1])
    table.fusedActivationFunction = m.activation()
    inputs = [m.constant(shape), weights, x, *[bias] * m.chance()]
    return m.op("TRANSPOSE_CONV", inputs, shape, out, table)


def grouped_conv(m: RandomModel, x: Tensor) -> Tensor:
    x = with_rank(m, x, 4, 4)
    groups = m.rng.choice([n for n in range(1, 9) if x.shape[3] % n == 0][-2:])
    size, result, fields = window(m, x, True)
    inputs, out = weighted(m, x, (groups * m.dim(), *size, x.shape[3] // groups), 0)
    assert inputs[1]
    shape = (x.shape[0], *result, inputs[1].shape[0])
    return m.op("CONV_2D", inputs, shape, out, options("Conv2D", **fields))


def dilated_conv(m: RandomModel, x: Tensor) -> Tensor:
    """A dilation as the converter writes it for an open batch size, along one axis or two."""
    rank = m.rng.choice([3, 4, 4])
    x = with_rank(m, x, rank, rank)
    block, taps = ([m.rng.randint(1, 3) for _ in range(rank - 2)] for _ in range(2))
    pads, crops = [], []
    for length, step, size in zip(x.shape[1:], block, taps):
        reach = (size - 1) * step
        before, extra = m.rng.randint(0, reach), -(length + reach) % step
        pads.append([before, reach - before + extra])
        crops.append([extra, 0] if m.chance(0.2) else [0, extra])
    y = layout.to_batch(m, x, block, pads)
    if rank == 3:
        axis = m.rng.randint(1, 2)
        y = reshaped(m, y, (*y.shape[:axis], 1, *y.shape[axis:]))
        taps.insert(axis - 1, 1)
    result = (y.shape[0], *(length - size + 1 for length, size in zip(y.shape[1:], taps)))
    fields = {"padding": 1, "strideH": 1, "strideW": 1}
    if m.chance(0.7):
        channels = m.dim()
        inputs, out = weighted(m, y, (channels, *taps, y.shape[3]), 0)
        y = m.op("CONV_2D", inputs, (*result, channels), out, options("Conv2D", **fields))
    else:
        inputs, out = weighted(m, y, (1, *taps, y.shape[3]), 3)
        table = options("DepthwiseConv2D", depthMultiplier=1, **fields)
        present = [tensor for tensor in inputs if tensor]
        y = m.op("DEPTHWISE_CONV_2D", present, (*result, y.shape[3]), out, table)
    if rank == 3:
        y = reshaped(m, y, (y.shape[0], y.shape[1] * y.shape[2], y.shape[3]))
    return layout.to_space(m, y, block, crops)


def narrow_sums(m: RandomModel, x: Tensor) -> Tensor:
    """16-bit activations with 32-bit biases."""
    x = with_rank(m, x, 4, 4)
    dense, units = m.chance(), m.dim()
    (_, weights, _), out = weighted(m, x, (units, *[1, 1] * (not dense), x.shape[3]), 0)
    assert weights
    quant = Quant("int32", weights.quant.scale * x.quant.scale)
    bias = None if dense and m.chance() else m.constant(m.arrays.normal(0, 1e6, units), quant)
    table = options("FullyConnected", keepNumDims=True)
    if not dense:
        table = options("Conv2D", strideH=1, strideW=1)
    table.quantizedBiasType = INT32
    name = "FULLY_CONNECTED" if dense else "CONV_2D"
    return m.op(name, [x, weights, bias], (*x.shape[:3], units), out, table)


def product_quant(m: RandomModel, a: Quant, b: Quant, depth: int) -> Quant:
    spread = BYTE_SPREAD**2 * steps(b.dtype) * math.sqrt(depth)
    return replace(m.quant(a.dtype), scale=a.scale * b.scale * spread / RESULT_SPREAD)


def batch_matmul(m: RandomModel, x: Tensor) -> Tensor:
    x = with_rank(m, x, 2, 5)
    adjoint, columns = [m.chance(0.3), m.chance()], m.dim()
    rows, depth = x.shape[-2:][::-1] if adjoint[0] else x.shape[-2:]
    batch = [m.rng.choice([1, size if size > 1 else 2]) for size in x.shape[:-2]]
    if adjoint[0] and batch:
        # The reference takes a broadcast last batch axis for more rows, even of a transpose.
        batch[-1] = x.shape[-3]
    batch = batch[m.rng.choice([0, 0, len(batch) // 2, len(batch)]):]
    quant = m.quant(x.quant.dtype, 0.005 / steps(x.quant.dtype))
    y = m.operand((*batch, *((columns, depth) if adjoint[1] else (depth, columns))), quant)
    shape = (*np.broadcast_shapes(x.shape[:-2], tuple(batch)), rows, columns)
    table = options("BatchMatMul", adjX=adjoint[0], adjY=adjoint[1])
    return m.op("BATCH_MATMUL", [x, y], shape, product_quant(m, x.quant, quant, depth), table)


def computed_dense(m: RandomModel, x: Tensor) -> Tensor:
    """Weights that have a zero point, and need not be constant."""
    x = with_rank(m, x, 2, 2)
    units, wide = m.dim(), x.quant.dtype == "int16"
    quant = m.quant("int8" if wide else x.quant.dtype, 0.005)
    bias: Any = None
    if m.chance():
        bias_quant = Quant("int64" if wide else "int32", quant.scale * x.quant.scale)
        bias = m.constant(m.arrays.normal(0, 5000, units), bias_quant)
    inputs = [x, m.operand((units, x.shape[1]), quant), bias]
    out = product_quant(m, x.quant, quant, x.shape[1])
    return m.op("FULLY_CONNECTED", inputs, (x.shape[0], units), out, options("FullyConnected"))
