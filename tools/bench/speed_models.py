# SPDX-License-Identifier: MIT
"""Write a transformer, an LSTM and a 16-bit model for speed_bench into a folder.

They have random weights, and the sizes of small speech and vision models.
"""

import sys
from pathlib import Path
from typing import Any

import keras
import keras_models
import stateful
from builder import Quant
from keras import layers
from operators import RandomModel


class Encoder(layers.Layer):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.attend = layers.MultiHeadAttention(4, 32)
        self.widen, self.narrow = layers.Dense(512, activation="gelu"), layers.Dense(128)
        self.first_norm, self.second_norm = layers.LayerNormalization(), layers.LayerNormalization()

    def call(self, x: Any) -> Any:
        x = self.first_norm(x + self.attend(x, x))
        return self.second_norm(x + self.narrow(self.widen(x)))


def transformer() -> list[Any]:
    return [keras.Input((64, 128), batch_size=1), Encoder(), Encoder()]


def separable_network() -> list[Any]:
    blocks = [
        layers.SeparableConv2D(channels, 3, strides=2, padding="same", activation="relu")
        for channels in (64, 128, 256)
    ]
    stem = [layers.Conv2D(channels, 3, padding="same", activation="relu") for channels in (16, 32)]
    head = [layers.GlobalAveragePooling2D(), layers.Dense(10)]
    return [keras.Input((32, 32, 3), batch_size=1), *stem, *blocks, *head]


class PlainModel(RandomModel):
    """Takes no option that is left to chance, and has 128 of whatever it may choose."""

    def chance(self, probability: float = 0.5) -> bool:
        return False

    def dim(self) -> int:
        return 128


def lstm() -> bytes:
    model = PlainModel("speed")
    model.outputs = [stateful.lstm(model, model.input((1, 32, 64), Quant("int8", 0.02)))]
    return model.finish()


def main() -> None:
    models = {
        "transformer": keras_models.quantised(transformer, "int8")[0],
        "lstm": lstm(),
        "cnn_16bit": keras_models.quantised(separable_network, "int16")[0],
    }
    folder = Path(sys.argv[1])
    folder.mkdir(exist_ok=True)
    for name, content in models.items():
        (folder / f"{name}.tflite").write_bytes(content)
    folder.touch()


if __name__ == "__main__":
    main()
