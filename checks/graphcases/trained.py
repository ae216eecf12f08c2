"""Third-party trained models, with the inputs that their manifest lists."""

import csv
import re
from pathlib import Path

import numpy as np
import onnx

from .case import Array, GraphCase

INPUT = re.compile(r"\S+:(\w+)\[([\d,]*)\](?:=(\d+))?")


def manifest(folder: Path) -> dict[str, str]:
    """Returns the inputs of each ONNX file."""
    with (folder / "MANIFEST.tsv").open() as rows:
        return {r["file"]: r["inputs"] for r in csv.DictReader(rows, delimiter="\t") if r["file"].endswith(".onnx")}


def trained(path: Path, inputs: str) -> GraphCase:
    rng = np.random.default_rng(0)

    def draw(dtype: str, extents: str, fixed: str) -> Array:
        shape = [int(extent) for extent in extents.split(",") if extent]
        if fixed:
            return np.full(shape, int(fixed), dtype)
        return (rng.random(shape) * (1 if dtype.startswith("float") else 256)).astype(dtype)

    return GraphCase(onnx.load(path), [[draw(*fields) for fields in INPUT.findall(inputs)]])
