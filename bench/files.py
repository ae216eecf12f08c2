"""Runs many kinds of model file against ONNX Runtime. Exits with status 1 if a result differs or nnc is the slower."""

from __future__ import annotations

import argparse
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np

import engines
import latency
import open_models
import streams
import suite
import tabular
from tables import Table, require_right

Source = Callable[[Path], tuple[Path, suite.Feed]]  # is given a scratch file


def of_suite(name: str, scratch: Path) -> tuple[Path, suite.Feed]:
    return suite.MODELS[name].path(), suite.MODELS[name].feed()


def of_open_shapes(name: str, draw: Callable[..., suite.Feed], *extents: int) -> Source:
    return lambda scratch: (open_models.path(name), draw(np.random.default_rng(0), *extents))


def of_tables(name: str, scratch: Path) -> tuple[Path, suite.Feed]:
    exported = tabular.MODELS[name]()
    scratch.write_bytes(exported.onnx)
    return scratch, {port: rows[:100] for port, rows in exported.feed.items()}


TABLES = "random_forest gradient_boosting xgboost lightgbm logistic_regression svc svc_with_probabilities".split()
SOURCES: dict[str, Source] = {
    # The keyword spotter is int8, and engines round its ties differently. The checks hold it to an exact reference.
    **{name: partial(of_suite, name) for name in suite.MODELS if name != "micro_kws_qdq"},
    **{name: of_open_shapes(name, decoder.feed, 1, 1, 64) for name, decoder in streams.DECODERS.items()},
    "minilm_int4": of_open_shapes("minilm_int4", streams.sentences, 1, 128),
    "piper": of_open_shapes("piper", streams.phonemes, 1, 50),
    **{name: partial(of_tables, name) for name in [*TABLES, "columns_of_text"]},
}


def measure(name: str, scratch: Path, rounds: int, table: Table) -> None:
    path, feed = SOURCES[name](scratch)
    runs = {"ours": engines.nnc(path, feed, 1), "theirs": engines.onnxruntime(path, feed, 1)}
    want = engines.onnxruntime(path, feed, 1, optimize=False)()
    require_right(name, tabular.as_arrays(runs["ours"]()), tabular.as_arrays(want))
    blocks = latency.alternate(runs, rounds)
    ratio = median(latency.ratios(blocks["theirs"], blocks["ours"]))
    table.row(name, f"{median(blocks['theirs']) * 1e3:.3g}", f"{ratio:.2f}", speed=ratio >= 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(SOURCES), metavar="MODEL")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    table = Table("Model", "ONNX Runtime, ms", "Ratio")
    with tempfile.TemporaryDirectory() as folder:
        engines.build_nnc(folder)
        for name in options.models:
            measure(name, Path(folder, name + ".onnx"), options.rounds, table)
    sys.exit(table.misses > 0)


if __name__ == "__main__":
    main()
