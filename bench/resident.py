"""Prints the bytes by which an engine's runs of MobileNetV2 raise the peak of a new process.

The weights are loaded and the input is filled before it starts to count. The arguments are the engine and its model,
which for LiteRT is "float32" or "int8": that is converted here from the same architecture in Keras.
"""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

import numpy as np

import engines

PR_SET_THP_DISABLE = 41
IMAGE = np.ones((1, 3, 224, 224), np.float32)


def litert(dtype: str) -> Callable[[], object]:
    tf = import_module("tensorflow")
    converter = tf.lite.TFLiteConverter.from_keras_model(tf.keras.applications.MobileNetV2(weights=None))
    image = IMAGE.transpose(0, 2, 3, 1).copy()
    if dtype == "int8":
        converter.optimizations, converter.representative_dataset = [tf.lite.Optimize.DEFAULT], lambda: [[image]]
    sys.stdout, printing = sys.stderr, sys.stdout  # the converter talks
    interpreter = import_module("ai_edge_litert.interpreter").Interpreter(model_content=converter.convert(), num_threads=1)
    sys.stdout = printing
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], image)
    return lambda: interpreter.invoke()


def anonymous_bytes() -> int:
    """The pages that are no file's. The status file's counters lag, so this has the kernel count them."""
    return 1024 * int(Path("/proc/self/smaps_rollup").read_text().partition("Anonymous:")[2].split()[0])


def main() -> None:
    engine, model = sys.argv[1:]
    libc = ctypes.CDLL(None)
    libc.prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0)  # or a peer would be charged whole huge pages
    run = litert(model) if engine == "litert" else engines.ENGINES[engine](Path(model), {"input": IMAGE}, 1)
    libc.malloc_trim(0)  # or memory that loading has freed would serve the runs unseen
    before, most = anonymous_bytes(), 0
    for _ in range(3):
        run()
        most = max(most, anonymous_bytes())
    print(most - before)


if __name__ == "__main__":
    main()
