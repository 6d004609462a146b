# SPDX-License-Identifier: MIT
"""Time TensorFlow Lite's kernels for speed_bench, which takes turns with this process.

Each line of input is "open PATH", or "run KERNELS COUNT" for the model opened last. Each gets a
line back; that of "run" is the thread's CPU seconds for one inference.
"""

import os
import sys
import time
import warnings
from pathlib import Path
from typing import Any

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
warnings.filterwarnings("ignore", module="tensorflow")

import numpy as np  # noqa: E402
import tensorflow as tf  # noqa: E402
from tensorflow.lite.tools import flatbuffer_utils  # noqa: E402

Resolver = tf.lite.experimental.OpResolverType
RESOLVERS = {"optimised": Resolver.BUILTIN_WITHOUT_DEFAULT_DELEGATES, "XNNPACK": Resolver.AUTO}


def read_model(path: str) -> bytes:
    """Older converters quantised biases along a dimension that they lack, which is now refused."""
    content = Path(path).read_bytes()
    model = flatbuffer_utils.convert_bytearray_to_object(bytearray(content))
    stale = [
        tensor.quantization
        for tensor in model.subgraphs[0].tensors
        if tensor.quantization and tensor.quantization.quantizedDimension and len(tensor.shape) == 1
    ]
    for quantization in stale:
        quantization.quantizedDimension = 0
    return flatbuffer_utils.convert_object_to_bytearray(model) if stale else content


def open_model(content: bytes, resolver: Any) -> Any:
    interpreter = tf.lite.Interpreter(
        model_content=content, experimental_op_resolver_type=resolver, num_threads=1
    )
    interpreter.allocate_tensors()
    random = np.random.default_rng(0)
    for detail in interpreter.get_input_details():
        values = random.integers(0, 256, detail["shape"]).astype(detail["dtype"])
        interpreter.set_tensor(detail["index"], values)
    return interpreter


def seconds_each(interpreter: Any, count: int) -> float:
    # Interpreter.invoke() adds checks in Python, which would show in the smallest models.
    invoke = interpreter._interpreter.Invoke
    invoke(0)
    start = time.thread_time()
    for _ in range(count):
        invoke(0)
    return (time.thread_time() - start) / count


def main() -> None:
    interpreters = {}
    for line in sys.stdin:
        command, argument = line.rstrip("\n").split(" ", 1)
        if command == "open":
            content = read_model(argument)
            interpreters = {name: open_model(content, r) for name, r in RESOLVERS.items()}
            print(0, flush=True)
        else:
            kernels, count = argument.split()
            print(seconds_each(interpreters[kernels], int(count)), flush=True)


if __name__ == "__main__":
    main()
