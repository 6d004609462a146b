# SPDX-License-Identifier: GPL-2.0-only
"""Run models through Mesa's Teflon, in the guest, and print how often a part was delegated.

Usage: run_teflon.py LIBRARY RUNS MODEL...

The Ethos-U fixture computes no tensors, so the outputs are not looked at.
"""

import sys
from pathlib import Path

import tensorflow as tf


def run(library: str, runs: int, model: Path) -> int:
    delegate = tf.lite.experimental.load_delegate(library)
    # Not XNNPACK, whose parts would be counted. The reference SOFTMAX aborts on 1001 equal inputs.
    kernels = tf.lite.experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    runner = tf.lite.Interpreter(
        str(model), experimental_delegates=[delegate], experimental_op_resolver_type=kernels
    )
    runner.allocate_tensors()
    parts = sum(op["op_name"] == "DELEGATE" for op in runner._get_ops_details())
    for _ in range(runs):
        runner.invoke()
    return runs * parts


if __name__ == "__main__":
    print(sum(run(sys.argv[1], int(sys.argv[2]), Path(model)) for model in sys.argv[3:]))
