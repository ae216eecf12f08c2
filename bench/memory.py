"""Measures the working memory of -objective=memory, and what it costs in latency.

"plans" compares each model's memory build with its speed build, and checks it against ONNX Runtime. It also runs the
folder under the sanitizers, in an arena of exactly the stated size.
"peers" gives MobileNetV2's resident working memory beside that of ONNX Runtime and LiteRT.
"weights" compares what -objective=size ships with each model's file, and its latency with the speed build's.
Exits with status 1 if a goal is missed. The models come from models.py.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

import numpy as np

import engines
import latency
import quantized
import sanitized
import suite
from tables import Table, require_right, with_range

FAMILIAR = ["mobilenet_v2", "mobilenet_v3_small", "efficientnet_b0", "resnet18", "squeezenet1_1", "yunet_n_320"]
UNFAMILIAR = ["shufflenet_v2_x1_0", "convnext_tiny", "super_resolution", "style_candy", "magika_v3_3", "vit_b_16"]
VIT = suite.Model("vit_b_16.torchscript", suite.image("pixel_values", 3, 224), suite.made_models())
MODELS = suite.MODELS | {"vit_b_16": VIT}

LEAST_SAVING = 2.5
MOST_SLOWDOWN = 1.25
MOST_GAPS = 1.02
MOST_SIZE_SLOWDOWN = 1.02
MOST_WEIGHTS = 1.05
MOST_MOBILENET_BYTES = {"float32": 688_000, "int8": 172_000}


def save(model: suite.Model, folder: Path, *flags: object) -> dict[str, Any]:
    """Returns the plan of a folder that serves the model's feed."""
    feed = folder.with_suffix(".npz")
    np.savez(feed, **model.feed())  # type: ignore[arg-type]
    command = ["nnc", model.path(), f"-input={feed}", "-json", "-o", folder, *flags]
    printed = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    if printed.returncode:
        sys.exit(printed.stderr)
    plan: dict[str, Any] = json.loads(printed.stdout)["plans"][-1]
    return plan


def slowdowns(model: suite.Model, folder: Path, fastest: Path, args: argparse.Namespace) -> list[float]:
    runs = {str(path): engines.nnc(path, model.feed(), args.threads) for path in (folder, fastest)}
    return latency.ratios(*latency.alternate(runs, args.rounds).values())


def flags_of(args: argparse.Namespace) -> list[str]:
    return [f"-threads={args.threads}", f"-target={args.target}"]


def measure_plans(names: Sequence[str], scratch: Path, args: argparse.Namespace) -> int:
    table = Table("Model", "Speed, kB", "Memory, kB", "Saving", "Over the bound", "Latency (range)")
    savings = []
    for name in names:
        model, fastest, lean = MODELS[name], scratch / "speed", scratch / "memory"
        speed = save(model, fastest, *flags_of(args))["arena_bytes"]
        plan = save(model, lean, *flags_of(args), "-objective=memory", f"-advisor={args.advisor}")
        want = engines.onnxruntime(model.path(), model.feed(), 1)()
        require_right(name, engines.nnc(lean, model.feed(), args.threads)(), want)
        if args.sanitize:
            require_right(f"{name}, sanitized", sanitized.run(lean, model.feed(), want, args.threads), want)
        ratios, gaps = slowdowns(model, lean, fastest, args), plan["arena_bytes"] / plan["least_arena_bytes"]
        savings.append(speed / plan["arena_bytes"])
        sizes = (f"{size / 1000:,.0f}" for size in (speed, plan["arena_bytes"]))
        cells = *sizes, f"{savings[-1]:.1f}", f"{gaps:.3f}", with_range(ratios)
        table.row(name, *cells, latency=median(ratios) <= MOST_SLOWDOWN, gaps=gaps <= MOST_GAPS)
    saving = geometric_mean(savings)
    table.row("geometric mean", "", "", f"{saving:.1f}", "", "", saving=saving >= LEAST_SAVING)
    return table.misses


def resident(engine: str, path: object, python: str = sys.executable) -> str:
    script = Path(__file__).with_name("resident.py")
    return f"{int(subprocess.check_output([python, script, engine, str(path)])) / 1000:,.0f}"


def measure_peers(scratch: Path, args: argparse.Namespace) -> int:
    model, profile, samples = MODELS["mobilenet_v2"], scratch / "profile.yaml", scratch / "samples"
    samples.mkdir()
    for number, feed in enumerate(quantized.calibration(model)):
        np.savez(samples / f"{number}.npz", **feed)  # type: ignore[arg-type]
    subprocess.run(["nnc", model.path(), f"-samples={samples}", f"-dump-profile={profile}"], check=True)
    codes = scratch / "codes.onnx"
    quantized.quantize(model, "static-u8s8", scratch / "prepared.onnx", codes)
    columns = "Stated, kB", "Resident, kB", "ONNX Runtime, kB", "LiteRT, kB", "Latency (range)"
    table = Table("MobileNetV2", *columns)
    for dtype, flags, file in ("float32", [], model.path()), ("int8", [f"-load-profile={profile}"], codes):
        fastest, lean = scratch / "speed", scratch / "memory"
        save(model, fastest, *flags_of(args), *flags)
        stated = save(model, lean, *flags_of(args), *flags, "-objective=memory", f"-advisor={args.advisor}")
        got, want = (engines.nnc(folder, model.feed(), args.threads)() for folder in (lean, fastest))
        require_right(dtype, got, want)
        litert = resident("litert", dtype, args.litert) if args.litert else ""
        ratios, size = slowdowns(model, lean, fastest, args), stated["arena_bytes"]
        cells = f"{size / 1000:,.0f}", resident("nnc", lean), resident("onnxruntime", file), litert, with_range(ratios)
        table.row(dtype, *cells, memory=size <= MOST_MOBILENET_BYTES[dtype], latency=median(ratios) <= MOST_SLOWDOWN)
    return table.misses


def measure_weights(names: Sequence[str], scratch: Path, args: argparse.Namespace) -> int:
    table = Table("Model", "File, kB", "Weights over file", "Code, kB", "Arena over speed's", "Latency (range)")
    for name in names:
        model, fastest, small = MODELS[name], scratch / "speed", scratch / "size"
        speed = save(model, fastest, *flags_of(args))
        plan = save(model, small, *flags_of(args), "-objective=size", f"-advisor={args.advisor}")
        require_right(name, *(engines.nnc(folder, model.feed(), args.threads)() for folder in (small, fastest)))
        file, ratios = model.path().stat().st_size, slowdowns(model, small, fastest, args)
        share, arena = plan["weight_bytes"] / file, plan["arena_bytes"] / speed["arena_bytes"]
        cells = f"{file / 1000:,.0f}", f"{share:.3f}", f"{plan['code_bytes'] / 1000:.0f}", f"{arena:.2f}"
        goals = {"weights": share <= MOST_WEIGHTS, "latency": median(ratios) <= MOST_SIZE_SLOWDOWN}
        table.row(name, *cells, with_range(ratios), **goals)
    return table.misses


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", metavar="MODEL", help="default: twelve for plans, and all for weights")
    parser.add_argument("--only", choices=["plans", "peers", "weights"])
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--target", default="avx2")
    parser.add_argument("--advisor", choices=["default", "release"], default="default")
    parser.add_argument("--rounds", type=int, default=8, help="pairs of blocks (default 8)")
    parser.add_argument("--sanitize", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--litert", metavar="PYTHON", help="a Python that has tensorflow and ai-edge-litert")
    args = parser.parse_args()
    if unknown := set(args.models) - set(MODELS):
        parser.error(f"cannot measure {', '.join(sorted(unknown))}; there are {', '.join(MODELS)}")
    return args


def main() -> None:
    args, misses = parse_arguments(), 0
    if "vit_b_16" in (args.models or MODELS) and not VIT.path().exists():
        import exports

        exports.exported(exports.vit_b_16, "torchscript")
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        engines.build_nnc(temporary)
        if args.only in (None, "plans"):
            misses += measure_plans(args.models or FAMILIAR + UNFAMILIAR, scratch, args)
        if args.only in (None, "peers"):
            misses += measure_peers(scratch, args)
        if args.only in (None, "weights"):
            misses += measure_weights(args.models or list(MODELS), scratch, args)
    sys.exit(1 if misses else 0)


if __name__ == "__main__":
    main()
