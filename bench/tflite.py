"""Measures the TensorFlow Lite models of the third-party data.

"devices" gives flash, RAM and instructions on an emulated core, beside TensorFlow Lite Micro's arena.
"desk" compares latency with LiteRT and its XNNPACK, on one thread, each through its Python package.
It needs ai-edge-litert and qemu-system-arm. Exits with status 1 if a goal is missed.
"""

from __future__ import annotations

import argparse
import csv
import json
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

import numpy as np

import engines
import latency
import suite
from tables import Table, with_range

FOLDER = suite.THIRD_PARTY.parent / "tflite"
MLPERF_TINY = ["ad01_int8", "kws_ref_model", "pretrainedResnet_quant", "vww_96_int8"]
MOST_RAM_SHARE = 0.5
MOST_CODE_BYTES = 20 << 10
MOST_INSTRUCTIONS = 2  # for a multiply-add
LEAST_SPEED = 1.3


def interpreter_for(path: Path) -> Any:
    interpreter = import_module("ai_edge_litert.interpreter").Interpreter(str(path), num_threads=1)
    interpreter.allocate_tensors()
    return interpreter


def multiply_adds(path: Path) -> int:
    """Counts those of the convolutions and the dense layers, from the file as LiteRT reads it."""
    interpreter = interpreter_for(path)
    shapes = {tensor["index"]: tensor["shape"] for tensor in interpreter.get_tensor_details()}
    total = 0
    for op in interpreter._get_ops_details():
        if op["op_name"] in ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"):
            result = shapes[op["outputs"][0]]
            total += int(np.prod(result)) // int(result[-1]) * int(np.prod(shapes[op["inputs"][1]]))
    return total


def report(*arguments: object) -> Any:
    return json.loads(subprocess.run(["nnc", *map(str, arguments), "-json"], stdout=subprocess.PIPE, check=True).stdout)


def measure_devices(flags: list[str]) -> int:
    columns = "RAM", "Of which stack", "Its arena", "Share", "Its tensors", "Code", "Flash", "Instructions", "For each"
    table = Table("Model", *columns)
    with (FOLDER / "MANIFEST.tsv").open() as manifest:
        peer = {Path(row["file"]).stem: row for row in csv.DictReader(manifest, delimiter="\t")}
    shares, tensor_shares = [], []
    for name in MLPERF_TINY:
        path = FOLDER / f"{name}.tflite"
        (plan,), instructions = report(path, *flags)["plans"], report("bench", path, *flags)["instructions"]
        arena, tensors = int(peer[name]["tflm_arena_bytes"]), int(peer[name]["tflm_tensor_bytes"])
        used, each = plan["device"], instructions / multiply_adds(path)
        shares.append(used["ram_bytes"] / arena)
        tensor_shares.append(used["ram_bytes"] / tensors)
        sizes = [f"{n:,}" for n in (used["ram_bytes"], used["stack_bytes"], arena)]
        more = [f"{n:,}" for n in (tensors, plan["code_bytes"], used["flash_bytes"], instructions)]
        goals = {"ram": shares[-1] <= 1, "code": plan["code_bytes"] < MOST_CODE_BYTES}
        table.row(name, *sizes, f"{shares[-1]:.2f}", *more, f"{each:.2f}", **goals, work=each <= MOST_INSTRUCTIONS)
    print(
        f"\nRAM is {geometric_mean(shares):.2f} of its arena, and {geometric_mean(tensor_shares):.2f} of its tensors."
    )
    return table.misses + (geometric_mean(shares) > MOST_RAM_SHARE)


def litert(path: Path) -> tuple[suite.Feed, engines.Run]:
    interpreter = interpreter_for(path)
    (port,), results = interpreter.get_input_details(), interpreter.get_output_details()
    x = np.random.default_rng(0).integers(0, 100, port["shape"]).astype(port["dtype"])

    def run() -> list[suite.Array]:
        interpreter.set_tensor(port["index"], x)
        interpreter.invoke()
        return [interpreter.get_tensor(result["index"]) for result in results]

    return {port["name"]: x}, run


def measure_desk(paths: list[Path], rounds: int) -> int:
    table, speeds = Table("Model", "nnc, µs", "LiteRT, µs", "Speed (range)"), []
    for path in paths:
        feed, theirs = litert(path)
        own, other = latency.alternate({"nnc": engines.nnc(path, feed, 1), "litert": theirs}, rounds).values()
        ratios = latency.ratios(other, own)
        speeds.append(median(ratios))
        times = [f"{1e6 * median(side):.1f}" for side in (own, other)]
        table.row(path.stem, *times, with_range(ratios), speed=speeds[-1] >= LEAST_SPEED)
    print(f"\nGeometric mean of the speeds: {geometric_mean(speeds):.2f}")
    return table.misses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, help="for the desk; the default is the third-party data")
    parser.add_argument("--only", choices=["devices", "desk"])
    parser.add_argument("--target", default="cortex-m4")
    parser.add_argument("--objective", default="speed")
    parser.add_argument("--rounds", type=int, default=7)
    args = parser.parse_args()
    misses = 0
    if args.only != "desk":
        misses += measure_devices([f"-target={args.target}", f"-objective={args.objective}"])
    if args.only != "devices":
        misses += measure_desk(args.models or sorted(FOLDER.glob("*.tflite")), args.rounds)
    sys.exit(misses > 0)


if __name__ == "__main__":
    main()
