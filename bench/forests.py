"""Times tree ensembles against ONNX Runtime, on one row and on a thousand. Exits with status 1 if a goal is missed."""

from __future__ import annotations

import argparse
import os
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import lightgbm
import numpy as np
import xgboost
from sklearn import ensemble

import engines
import latency
import tabular
from tables import Table

LEAST_SPEEDS = {1: 3.0, 1000: 2.0}  # by the number of rows
MOST_SECONDS = 10
FORESTS: dict[str, tuple[Any, Any]] = {
    "Random forest, 100 trees, 10 classes": (ensemble.RandomForestClassifier(100), tabular.digits),
    "Random forest, 1,000 trees": (ensemble.RandomForestClassifier(1000, n_jobs=-1), tabular.generated),
    "XGBoost, 100 trees": (xgboost.XGBClassifier(), tabular.generated),
    "XGBoost, 1,000 trees": (xgboost.XGBClassifier(n_estimators=1000, learning_rate=0.03), tabular.generated),
    "LightGBM, 1,000 trees, with gaps": (
        tabular.light(lightgbm.LGBMClassifier, n_estimators=1000),
        partial(tabular.with_gaps, tabular.generated),
    ),
}


def measure(name: str, folder: Path, threads: int, rounds: int, table: Table) -> None:
    exported, path = tabular.export(*FORESTS[name], zipmap=False), folder / "forest.onnx"
    path.write_bytes(exported.onnx)
    feeds = {rows: {"X": np.resize(x, (rows, x.shape[1]))} for rows in LEAST_SPEEDS for x in exported.feed.values()}
    os.environ["XDG_CACHE_HOME"] = tempfile.mkdtemp(dir=folder)
    start = time.perf_counter()
    ours = engines.nnc_package().InferenceSession(path, threads=threads)
    ours.run(None, feeds[1])
    seconds = time.perf_counter() - start
    theirs = engines.onnxruntime_session(path, threads)
    cells, goals = [], {}
    for rows, feed in feeds.items():
        tabular.require_same(ours.run(None, feed), theirs.run(None, feed))
        # One row, run again and again, would let the processor learn its way down every tree.
        turns = [{"X": row[None]} for row in feeds[1000]["X"][:200]] if rows == 1 else [feed]
        runs = {
            label: partial(lambda session, turns: [session.run(None, turn)[0] for turn in turns], session, turns)
            for label, session in (("ours", ours), ("theirs", theirs))
        }
        blocks = latency.alternate(runs, rounds)
        ratio = median(latency.ratios(blocks["theirs"], blocks["ours"]))
        cells += [f"{median(blocks['theirs']) / len(turns) * 1e6:,.0f}", f"{ratio:.1f}"]
        goals[f"speed on {rows}"] = ratio >= LEAST_SPEEDS[rows]
    table.row(name, f"{len(exported.onnx) / 1e6:.1f}", f"{seconds:.1f}", *cells, start=seconds < MOST_SECONDS, **goals)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    table = Table("Model", "MB", "Seconds to start", "Its µs, 1 row", "Ratio", "Its µs, 1,000 rows", "Ratio")
    with tempfile.TemporaryDirectory() as folder:
        engines.build_nnc(folder)
        for name in FORESTS:
            measure(name, Path(folder), options.threads, options.rounds, table)
    sys.exit(table.misses > 0)


if __name__ == "__main__":
    main()
