# SPDX-License-Identifier: GPL-2.0-only
"""Every supported operator, by group, and the types that the reference has it for."""

from collections.abc import Callable
from functools import partial
from typing import Any

import layout
import operators as ops
import products
import stateful
from builder import Tensor

Operator = Callable[[ops.RandomModel, Tensor], Tensor]

TYPES = ("int8", "uint8", "int16")


def family(function: Any, *names: str) -> dict[str, Operator]:
    return {name.lower(): partial(function, name) for name in names}


def each(*functions: Operator) -> dict[str, Operator]:
    return {function.__name__: function for function in functions}


GROUPS: dict[str, dict[str, Operator]] = {
    "convolution": {
        "conv_2d": ops.conv,
        "depthwise_conv_2d": ops.depthwise,
        "fully_connected": ops.dense,
    },
    "products": each(
        products.transpose_conv,
        products.grouped_conv,
        products.dilated_conv,
        products.narrow_sums,
        products.batch_matmul,
        products.computed_dense,
    ),
    "pooling": family(ops.pool, "AVERAGE_POOL_2D", "MAX_POOL_2D"),
    "arithmetic": {
        **family(ops.binary, "ADD", "SUB", "MUL", "MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE"),
        **each(ops.shifted_sum, ops.prelu),
    },
    "activation": {
        **family(ops.unary, "RELU", "RELU6", "LEAKY_RELU", "LOGISTIC", "TANH", "HARD_SWISH"),
        "softmax": ops.softmax,
        "quantize": ops.requantize,
    },
    "functions": {
        **family(ops.unary, "ABS", "RSQRT", "GELU", "EXP", "RELU_N1_TO_1", "RELU_0_TO_1"),
        **family(ops.normalise, "LOG_SOFTMAX", "L2_NORMALIZATION"),
        **each(ops.wide_softmax, ops.float_function),
    },
    "reduction": {**family(ops.reduce, "MEAN", "SUM", "REDUCE_MAX"), "arg_max": ops.arg_max},
    "view": each(ops.reshape, ops.expand_dims, ops.squeeze, ops.flatten, layout.computed_shape),
    "layout": each(ops.pad, ops.concatenation, ops.transpose, ops.strided_slice, layout.mirror_pad),
    "parts": each(layout.split, layout.unpack, layout.slice_of, layout.reverse, layout.gather),
    "blocks": {
        **each(layout.pack, layout.tile, layout.broadcast_to, layout.space_to_batch),
        **each(layout.batch_to_space, layout.depth_to_space, layout.space_to_depth),
    },
    "resizing": family(ops.resize, "RESIZE_NEAREST_NEIGHBOR", "RESIZE_BILINEAR"),
    "state": each(stateful.lstm, stateful.svdf, stateful.ring_buffer, stateful.float_variable),
}

OPERATORS = {name: function for group in GROUPS.values() for name, function in group.items()}

# The reference kernels lack these. They stand alone, and are compared with the default kernels.
UNREFERENCED = {**family(ops.unary, "ELU"), **family(ops.float_operator, "CEIL", "ROUND")}

ONLY = {
    ("int8", "uint8"): """hard_swish prelu gelu relu_n1_to_1 relu_0_to_1 log_softmax wide_softmax
        l2_normalization arg_max resize_bilinear depth_to_space space_to_depth tile""",
    ("int8", "int16"): "abs rsqrt exp batch_matmul",
    ("int8",): "squared_difference elu lstm svdf",
    ("int16",): "shifted_sum narrow_sums",
}


def takes(name: str, dtype: str) -> bool:
    return all(dtype in types for types, names in ONLY.items() if name in names.split())
