"""Compares -target=wasm32 with onnxruntime-web in Node, on one thread: in latency, and in what a page downloads.

It needs `npm install onnxruntime-web`, in the folder that --packages names. Weights are left out of both downloads.
Exits with status 1 if a goal is missed. The models come from models.py.
"""

from __future__ import annotations

import argparse
import gzip
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from statistics import geometric_mean, median

import numpy as np

import engines
import memory
import suite
from tables import Table, require_right, with_range

NETWORKS = [*memory.FAMILIAR, "resnet50", "shufflenet_v2_x1_0", "convnext_tiny"]
PEER_FILES = ["ort.wasm.bundle.min.mjs", "ort-wasm-simd-threaded.wasm"]  # its smallest build for the CPU
LEAST_SPEED = 1.3
MOST_DOWNLOAD = 0.02


def download(files: Iterable[Path]) -> tuple[int, int]:
    """Returns the bytes as they are, and as gzip leaves them."""
    contents = [file.read_bytes() for file in files]
    return sum(map(len, contents)), sum(len(gzip.compress(data)) for data in contents)


def race(model: suite.Model, folder: Path, peer: Path, rounds: int) -> list[list[float]]:
    ((name, x),) = model.feed().items()
    x.tofile(folder / "input")
    job = {"peer": peer, "model": model.path(), "folder": folder, "input": folder / "input"}
    text = json.dumps(job | {"name": name, "dims": x.shape, "rounds": rounds}, default=str)
    printed = subprocess.run(["node", Path(__file__).with_suffix(".mjs"), text], stdout=subprocess.PIPE, check=True)
    want = engines.onnxruntime(model.path(), model.feed(), 1)()
    got = [np.fromfile(folder / f"output{i}", y.dtype).reshape(y.shape) for i, y in enumerate(want)]
    require_right(model.name, got, want)
    times: list[list[float]] = json.loads(printed.stdout)
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=NETWORKS)
    parser.add_argument("--packages", type=Path, default=Path())
    parser.add_argument("--rounds", type=int, default=7)
    args = parser.parse_args()
    peer = args.packages.resolve() / "node_modules" / "onnxruntime-web"
    theirs = download(peer / "dist" / name for name in PEER_FILES)
    print(f"onnxruntime-web {json.loads((peer / 'package.json').read_text())['version']}: {theirs} bytes")
    table = Table(
        "Model", "nnc, ms", "onnxruntime-web, ms", "Speed (range)", "Download, kB", "Share", "Share with gzip"
    )
    speeds = []
    for name in args.models:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch, "model")
            memory.save(suite.MODELS[name], folder, "-target=wasm32")
            own, other = race(suite.MODELS[name], folder, peer, args.rounds)
            ours = download([folder / "model.wasm", folder / "model.mjs"])
        ratios = [b / a for a, b in zip(own, other, strict=True)]
        shares = [a / b for a, b in zip(ours, theirs, strict=True)]
        speeds.append(median(ratios))
        times = [f"{median(side):.1f}" for side in (own, other)]
        cells = [name, *times, with_range(ratios), ours[0] // 1000, *(f"{share:.1%}" for share in shares)]
        table.row(*cells, speed=speeds[-1] >= LEAST_SPEED, download=shares[0] < MOST_DOWNLOAD)
    print(f"\nGeometric mean of the speeds: {geometric_mean(speeds):.2f}")
    sys.exit(table.misses > 0)


if __name__ == "__main__":
    main()
