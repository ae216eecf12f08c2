"""Prints the bytes by which an engine's runs of MobileNetV2 raise the peak of a new process.

The weights are loaded and the input is filled before it starts to count. The arguments are the engine and its model,
which for LiteRT is "float32" or "int8": that is converted here from the same architecture in Keras.
"""

from __future__ import annotations

import ctypes
import multiprocessing
import sys
from importlib import import_module
from pathlib import Path

import numpy as np

import engines

PR_SET_THP_DISABLE = 41
IMAGE = np.ones((1, 3, 224, 224), np.float32)


def convert(dtype: str, side: int) -> bytes:
    sys.stdout = sys.stderr  # the converter talks
    tf = import_module("tensorflow")
    network = tf.keras.applications.MobileNetV2((side, side, 3), weights=None)
    converter = tf.lite.TFLiteConverter.from_keras_model(network)
    if dtype == "int8":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = lambda: [[np.ones((1, side, side, 3), np.float32)]]
    return bytes(converter.convert())


def litert_growth(content: bytes) -> int:
    """All that an interpreter takes, but for its input."""
    package, before = import_module("ai_edge_litert.interpreter"), anonymous_bytes()
    interpreter = package.Interpreter(model_content=content, num_threads=1)
    interpreter.allocate_tensors()
    image = interpreter.tensor(interpreter.get_input_details()[0]["index"])
    image().fill(1)
    interpreter.invoke()
    return int(anonymous_bytes() - before - image().nbytes)


def litert_bytes(dtype: str) -> int:
    """LiteRT fills its working memory while it packs the weights, so the same weights on a tiny image are taken off."""
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        large, tiny = (pool.apply(litert_growth, [pool.apply(convert, [dtype, side])]) for side in (224, 32))
    return int(large - tiny)


def anonymous_bytes() -> int:
    """The pages that are no file's. The status file's counters lag, so this has the kernel count them."""
    return 1024 * int(Path("/proc/self/smaps_rollup").read_text().partition("Anonymous:")[2].split()[0])


def main() -> None:
    engine, model = sys.argv[1:]
    libc = ctypes.CDLL(None)
    libc.prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0)  # or a peer would be charged whole huge pages
    if engine == "litert":
        print(litert_bytes(model))
        return
    run = engines.ENGINES[engine](Path(model), {"input": IMAGE}, 1)
    libc.malloc_trim(0)  # or memory that loading has freed would serve the runs unseen
    before, most = anonymous_bytes(), 0
    for _ in range(3):
        run()
        most = max(most, anonymous_bytes())
    print(most - before)


if __name__ == "__main__":
    main()
