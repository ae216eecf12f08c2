"""Makes small int8 TensorFlow Lite models of several families, to train and judge policies for microcontrollers.

The weights are random, since no reward there depends on them. FOLDER/train and FOLDER/test share no family.
It needs tensorflow.
"""

from __future__ import annotations

import argparse
import random
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from suite import drafting

tf: Any = import_module("tensorflow")
layers = tf.keras.layers
Family = Callable[[random.Random], tuple[Any, Any]]


def picture(draw: random.Random) -> Any:
    side = draw.choice([28, 32, 48, 64, 96])
    return layers.Input((side, side, draw.choice([1, 3])), batch_size=1)


def spectrogram(draw: random.Random) -> Any:
    return layers.Input((draw.choice([32, 49, 98]), draw.choice([10, 13, 40]), 1), batch_size=1)


def conv(x: Any, filters: int, size: Any = 3, stride: Any = 1, activation: str | None = "relu") -> Any:
    return layers.Conv2D(filters, size, stride, "same", activation=activation)(x)


def depthwise(x: Any, size: int = 3, stride: int = 1) -> Any:
    return layers.DepthwiseConv2D(size, stride, "same", activation="relu")(x)


def classes(draw: random.Random, x: Any) -> Any:
    return layers.Dense(draw.choice([2, 10, 12]), activation="softmax")(layers.GlobalAveragePooling2D()(x))


def separable(draw: random.Random) -> tuple[Any, Any]:
    first, width = draw.choice([picture, spectrogram])(draw), draw.choice([8, 16, 24, 32])
    x = conv(first, width, draw.choice([3, 5]), 2)
    for block in range(draw.randint(3, 8)):
        halves = block % 2 == 1 and x.shape[2] > 4
        x = conv(depthwise(x, 3, 1 + halves), width := min(width * (1 + halves), 192), 1)
    return first, classes(draw, x)


def residual(draw: random.Random) -> tuple[Any, Any]:
    first = draw.choice([picture, spectrogram])(draw)
    x = conv(first, width := draw.choice([8, 12, 16]), 3, 1 + (first.shape[1] > 32))
    for block in range(draw.randint(2, 4)):
        stride, width = 1 + (block > 0), min(width * (1 + (block > 0)), 64)
        skip = conv(x, width, 1, stride, None) if block else x
        x = layers.ReLU()(skip + conv(conv(x, width, 3, stride), width, activation=None))
    return first, classes(draw, x)


def plain(draw: random.Random) -> tuple[Any, Any]:
    x = first = picture(draw)
    for block in range(draw.randint(2, 4)):
        x = layers.MaxPool2D()(conv(x, draw.choice([6, 8, 16]) * (block + 1), draw.choice([3, 5])))
    return first, layers.Dense(10)(layers.Dense(draw.choice([16, 32]), activation="relu")(layers.Flatten()(x)))


def temporal(draw: random.Random) -> tuple[Any, Any]:
    first = layers.Input((draw.choice([49, 98, 128, 256]), 1, draw.choice([3, 6, 40])), batch_size=1)
    x = conv(first, 16, (3, 1))
    for width in [24, 32, 48, 64][: draw.randint(2, 4)]:
        size = draw.choice([3, 5, 9]), 1
        x = layers.ReLU()(conv(x, width, 1, (2, 1)) + conv(conv(x, width, size, (2, 1)), width, size, activation=None))
    return first, classes(draw, x)


def branching(draw: random.Random) -> tuple[Any, Any]:
    first = picture(draw)
    x = conv(first, 16, 3, 2)
    for block in range(draw.randint(2, 4)):
        squeezed, width = conv(x, 8 + 4 * block, 1), draw.choice([8, 16, 24])
        x = layers.Concatenate()([conv(squeezed, width, 1), conv(squeezed, width, 3)])
        x = layers.MaxPool2D()(x) if block % 2 == 0 else x
    return first, classes(draw, x)


def inverted(draw: random.Random) -> tuple[Any, Any]:
    first = picture(draw)
    x = conv(first, width := draw.choice([8, 16]), 3, 2)
    for block in range(draw.randint(4, 8)):
        halves = block % 2 == 1 and x.shape[2] > 4
        wide = depthwise(conv(x, width * draw.choice([3, 4, 6]), 1), draw.choice([3, 5]), 1 + halves)
        y = conv(wide, width := width + 8 * halves, 1, activation=None)
        x = y if halves else x + y
    return first, classes(draw, x)


def hourglass(draw: random.Random) -> tuple[Any, Any]:
    side = draw.choice([32, 48, 64])
    x = first = layers.Input((side, side, 1), batch_size=1)
    skips, width = [], draw.choice([4, 8])
    for level in range(2):
        skips.append(conv(x, width << level))
        x = layers.MaxPool2D()(skips[-1])
    for skip in reversed(skips):
        x = conv(layers.Concatenate()([layers.UpSampling2D()(conv(x, skip.shape[3])), skip]), skip.shape[3])
    return first, conv(x, 1, 1, activation="sigmoid")


PARTS: dict[str, list[Family]] = {
    "train": [separable, residual, plain, temporal, branching],
    "test": [inverted, hourglass],
}


def convert(family: Family, seed: int) -> bytes:
    tf.keras.utils.set_random_seed(seed)
    model = tf.keras.Model(*family(random.Random(f"{family.__name__}{seed}")))
    sample = np.random.default_rng(seed).standard_normal(model.input_shape).astype(np.float32)
    function = tf.function(model).get_concrete_function(tf.TensorSpec(sample.shape))
    frozen = import_module("tensorflow.python.framework.convert_to_constants").convert_variables_to_constants_v2
    converter = tf.lite.TFLiteConverter.from_concrete_functions([frozen(function)])
    converter.optimizations, converter.representative_dataset = [tf.lite.Optimize.DEFAULT], lambda: [[sample]]
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.inference_input_type = converter.inference_output_type = tf.int8
    return bytes(converter.convert())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--each", type=int, default=12, help="models of each family for training; a third as many to test"
    )
    args = parser.parse_args()
    for part, families in PARTS.items():
        for family in families:
            for seed in range(args.each if part == "train" else args.each // 3):
                with drafting(args.folder / part / f"{family.__name__}-{seed}.tflite") as draft:
                    draft.write_bytes(convert(family, seed))


if __name__ == "__main__":
    main()
