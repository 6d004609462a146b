# SPDX-License-Identifier: GPL-2.0-only
"""Models as a beginner would write them in Keras and convert them."""

import contextlib
import io
from typing import Any

import keras
import numpy as np
import reference
import tensorflow as tf
from keras import layers


def image_classifier() -> list[Any]:
    return [
        keras.Input((14, 14, 1)),
        layers.Rescaling(0.5, offset=0.1),
        layers.Conv2D(4, 3, activation="relu"),
        layers.MaxPooling2D(),
        layers.Conv2D(8, 3, activation="relu"),
        layers.MaxPooling2D(),
        layers.Flatten(),
        layers.Dropout(0.5),
        layers.Dense(10, activation="softmax"),
    ]


def signal_classifier() -> list[Any]:
    return [
        keras.Input((40, 3)),
        layers.Conv1D(8, 5, activation="relu"),
        layers.MaxPooling1D(),
        layers.Conv1D(8, 3, padding="causal", activation="tanh"),
        layers.GlobalMaxPooling1D(),
        layers.Dense(4, activation="sigmoid"),
    ]


def separable_network() -> list[Any]:
    return [
        keras.Input((12, 12, 3)),
        layers.ZeroPadding2D(),
        layers.SeparableConv2D(8, 3, strides=2),
        layers.BatchNormalization(),
        layers.LeakyReLU(),
        layers.UpSampling2D(interpolation="bilinear"),
        layers.Cropping2D(1),
        layers.GlobalAveragePooling2D(),
        layers.Dense(5),
    ]


def partly_supported() -> list[Any]:
    """The NPU has neither GELU nor TRANSPOSE_CONV."""
    return [
        keras.Input((8, 8, 2), batch_size=1),
        layers.Conv2D(4, 3, activation="gelu"),
        layers.Conv2D(4, 3, activation="relu"),
        layers.Conv2DTranspose(4, 2, strides=2),
        layers.Conv2D(2, 3),
    ]


def perceptron() -> list[Any]:
    """Large enough for the converter to quantise its weights in a hybrid model."""
    return [keras.Input((64,), batch_size=1), layers.Dense(17)]


SUPPORTED = [image_classifier, signal_classifier, separable_network]


def build(make_layers: Any) -> Any:
    keras.utils.clear_session()
    keras.utils.set_random_seed(1)
    return keras.Sequential(make_layers(), name="net")


def quantised(make_layers: Any, edges: str) -> tuple[bytes, list[Any]]:
    """Returns the model, with inputs and outputs of type edges, and an input for it."""
    model, rng = build(make_layers), np.random.default_rng(1)
    shape = (1, *model.input_shape[1:])
    converted = reference.convert(model, [rng.uniform(-1, 1, shape) for _ in range(16)], edges)
    if edges == "float32":
        return converted, [rng.uniform(-1.1, 1.1, shape).astype(edges)]
    return converted, [rng.integers(0, 256, shape).astype(edges)]


def unquantised(hybrid: bool) -> bytes:
    with contextlib.redirect_stdout(io.StringIO()):
        converter = tf.lite.TFLiteConverter.from_keras_model(build(perceptron))
        converter.optimizations = [tf.lite.Optimize.DEFAULT] if hybrid else []
        return bytes(converter.convert())
