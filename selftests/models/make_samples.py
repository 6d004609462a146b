#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0-only
"""Make the sample models. Run with: selftests/tflite/run samples

The weights are seeded and untrained, so the outputs classify nothing. The
layers have the shapes and the mix of real image and keyword networks.
"""

from pathlib import Path
from typing import Any

import keras
import numpy as np
import reference
from keras import layers


def conv(x: Any, channels: int, size: Any, name: str, **options: Any) -> Any:
    options = {"padding": "same", "activation": "relu", **options}
    return layers.Conv2D(channels, size, name=name, **options)(x)


def classify(x: Any, classes: int) -> Any:
    x = layers.AveragePooling2D(x.shape[1:3], name="pool")(x)
    # The converter drops a reshape that only feeds a dense layer, so this one follows it.
    x = layers.Dense(classes, name="dense")(x)
    return layers.Softmax(name="softmax")(layers.Reshape((classes,), name="flatten")(x))


def resnet() -> Any:
    image = keras.Input((32, 32, 3), batch_size=1, name="image")
    x = conv(image, 16, 3, "stem")
    for block, (channels, stride) in enumerate([(16, 1), (32, 2)], 1):
        y = conv(x, channels, 3, f"block{block}_conv1", strides=stride)
        y = conv(y, channels, 3, f"block{block}_conv2", activation=None)
        if stride > 1:
            x = conv(x, channels, 1, f"block{block}_shortcut", strides=stride, activation=None)
        x = layers.ReLU(name=f"block{block}_relu")(layers.Add(name=f"block{block}_add")([x, y]))
    return keras.Model(image, classify(x, 10), name="resnet")


def dscnn() -> Any:
    features = keras.Input((49, 10, 1), batch_size=1, name="features")
    x = conv(features, 48, (10, 4), "stem", strides=2)
    for block in range(1, 4):
        name = f"block{block}_depthwise"
        x = layers.DepthwiseConv2D(3, padding="same", activation="relu6", name=name)(x)
        x = conv(x, 48, 1, f"block{block}_pointwise")
    return keras.Model(features, classify(x, 12), name="dscnn")


def seed_weights(model: Any, rng: Any) -> None:
    for layer in model.layers:
        if not layer.weights:
            continue
        kernel, bias = (weight.shape for weight in layer.weights)
        taps = np.prod(kernel) / bias[0]
        layer.set_weights([rng.normal(0, np.sqrt(2 / taps), kernel), rng.normal(0, 0.1, bias)])


def make_input(shape: tuple[int, ...], rng: Any) -> Any:
    """Noise about a level that differs between channels and between inputs."""
    return np.clip(rng.uniform(-0.7, 0.7, shape[-1]) + rng.normal(0, 0.3, shape), -1, 1)


def make_sample(folder: Path, model: Any, seed: int) -> None:
    rng = np.random.default_rng(seed)
    seed_weights(model, rng)
    samples = [make_input(model.input_shape, rng) for _ in range(32)]
    converted = reference.convert(model, samples, np.int8)
    runs = [[np.round(sample * 127).astype(np.int8)] for sample in samples[:3]]
    reference.write_case(folder, converted, runs)
    (folder / "layers0.tsv").write_text(reference.layer_table(converted, runs[0]))


if __name__ == "__main__":
    make_sample(Path(__file__).parent / "sample_resnet", resnet(), 1)
    make_sample(Path(__file__).parent / "sample_dscnn", dscnn(), 2)
