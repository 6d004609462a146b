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


class Attention(layers.Layer):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.attend, self.norm = layers.MultiHeadAttention(2, 4), layers.LayerNormalization()

    def call(self, x: Any) -> Any:
        return self.norm(x + self.attend(x, x))


def transformer() -> list[Any]:
    return [
        keras.Input((6, 8)),
        Attention(),
        layers.Dense(12, activation="gelu"),
        layers.GlobalAveragePooling1D(),
        layers.Dense(3, activation="softmax"),
    ]


def decoder() -> list[Any]:
    return [
        keras.Input((5, 5, 4)),
        layers.Conv2D(4, 3, padding="same", dilation_rate=2),
        layers.PReLU(shared_axes=[1, 2]),
        layers.UpSampling2D(),
        layers.Conv2DTranspose(4, 3, strides=2, padding="same", activation="relu"),
        layers.Conv2D(4, 3, groups=2),
    ]


def sequence_model() -> list[Any]:
    return [
        keras.Input((6, 3)),
        layers.Conv1D(4, 3, padding="causal", dilation_rate=2, activation="relu"),
        layers.Dense(5),
        layers.GRU(4, unroll=True, return_sequences=True),
        layers.LSTM(4, unroll=True),
    ]


def partly_supported() -> list[Any]:
    """The NPU has no REDUCE_MIN."""
    return [
        keras.Input((8, 8, 2), batch_size=1),
        layers.Conv2D(4, 3),
        layers.Lambda(lambda x: tf.reduce_min(x, axis=1, keepdims=True)),
        layers.Conv2D(4, 3, padding="same", activation="relu"),
        layers.Lambda(lambda x: tf.reduce_min(x, axis=3, keepdims=True)),
        layers.Conv2D(2, 3, padding="same"),
    ]


def perceptron() -> list[Any]:
    """Large enough for the converter to quantise its weights in a hybrid model."""
    return [keras.Input((64,), batch_size=1), layers.Dense(17)]


SUPPORTED = [image_classifier, signal_classifier, separable_network]
SUPPORTED += [transformer, decoder, sequence_model]

# TensorFlow Lite can also run these with 16-bit activations.
WIDE = [image_classifier, signal_classifier]


def build(make_layers: Any) -> Any:
    keras.utils.clear_session()
    keras.utils.set_random_seed(1)
    return keras.Sequential(make_layers(), name="net")


def quantised(make_layers: Any, edges: str) -> tuple[bytes, list[Any]]:
    """Returns the model, with inputs and outputs of type edges, and an input for it."""
    model, rng = build(make_layers), np.random.default_rng(1)
    shape = (1, *model.input_shape[1:])
    samples = [rng.uniform(-1, 1, shape) for _ in range(16)]
    converted = reference.convert(model, samples, edges, wide=edges == "int16")
    if edges == "float32":
        return converted, [rng.uniform(-1.1, 1.1, shape).astype(edges)]
    return converted, [rng.integers(0, 65536 if edges == "int16" else 256, shape).astype(edges)]


def unquantised(hybrid: bool) -> bytes:
    with contextlib.redirect_stdout(io.StringIO()):
        converter = tf.lite.TFLiteConverter.from_keras_model(build(perceptron))
        converter.optimizations = [tf.lite.Optimize.DEFAULT] if hybrid else []
        return bytes(converter.convert())
