"""Compares nnc, built from this checkout, with other engines, and prints Markdown tables.

A ratio above 1 is in nnc's favour. The exit status is 1 if nnc failed or was wrong on any model.
"""

from __future__ import annotations

import argparse
import compileall
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from statistics import geometric_mean, median

import engines
import latency
import quantized
import startup
import suite

Row = dict[str, float | str]


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def nnc_options(args: argparse.Namespace) -> dict[str, str]:
    return dict(option.split("=", 1) for option in args.option)


def checked_nnc(model: suite.Model, threads: int, args: argparse.Namespace, batch: int) -> tuple[engines.Run, float]:
    path, feed = model.path(batch, args.exporter), model.feed(0, batch)
    run = engines.nnc(path, feed, threads, **nnc_options(args))
    error = suite.error(run(), engines.onnxruntime(path, feed, 1, optimize=False)())
    if error > 1:
        raise ValueError(f"WRONG RESULT: off by {error:.3g} times the tolerance")
    return run, error


def speed(model: suite.Model, threads: int, args: argparse.Namespace) -> Row:
    """Milliseconds a run, and how many times faster nnc is."""
    path, feed = model.path(1, args.exporter), model.feed()
    run, error = checked_nnc(model, threads, args, 1)
    runs = {"nnc": run, "onnxruntime": engines.onnxruntime(path, feed, threads)}
    for peer in args.peer:
        try:
            run = engines.ENGINES[peer](path, feed, threads)
            if (peer_error := suite.error(run(), runs["onnxruntime"]())) > 1:
                raise ValueError(f"its result is off by {peer_error:.3g} times the tolerance")
            runs[peer] = run
        except (RuntimeError, ValueError, subprocess.CalledProcessError) as reason:
            note(f"{model.name}: {peer} is left out: {reason}")
    blocks = latency.alternate(runs, args.rounds)
    row: Row = {f"{name} ms": 1e3 * median(blocks[name]) if name in blocks else "" for name in [*runs, *args.peer]}
    gains = {peer: latency.ratios(blocks[peer], blocks["nnc"]) for peer in list(runs)[1:]}
    row["ratio to onnxruntime"] = median(gains["onnxruntime"])
    row["range"] = f"{min(gains['onnxruntime']):.2f}-{max(gains['onnxruntime']):.2f}"
    if args.peer:
        row["ratio to best peer"] = min(map(median, gains.values()))
    row["error / tolerance"] = error
    return row


def batching(model: suite.Model, threads: int, args: argparse.Namespace) -> Row:
    """Milliseconds for each item, alone and in a batch of 8."""
    runs = {str(batch): checked_nnc(model, threads, args, batch)[0] for batch in (1, 8)}
    runs["peer"] = engines.onnxruntime(model.path(8, args.exporter), model.feed(0, 8), threads)
    blocks = latency.alternate(runs, args.rounds)
    return {
        "batch 1 ms": 1e3 * median(blocks["1"]),
        "batch 8 ms": 1e3 * median(blocks["8"]) / 8,
        "onnxruntime batch 8 ms": 1e3 * median(blocks["peer"]) / 8,
        "ratio to batch 1": 8 * median(latency.ratios(blocks["1"], blocks["8"])),
        "ratio to onnxruntime": median(latency.ratios(blocks["peer"], blocks["8"])),
    }


def start(model: suite.Model, threads: int, args: argparse.Namespace) -> Row:
    """Seconds from import to the first result, and peak memory with any child process counted in."""
    path = model.path(1, args.exporter)
    with tempfile.TemporaryDirectory() as cache:

        def measure(engine: str) -> list[float]:
            options = nnc_options(args) if engine == "nnc" else {}
            return startup.measure(engine, model.name, path, threads, cache, options)

        cold = measure("nnc")
        pairs = [measure("nnc") + measure("onnxruntime") for _ in range(3)]
    seconds, own, child, peer_seconds, peer_own, _ = map(median, zip(*pairs, strict=True))
    return {
        "nnc cold s": cold[0],
        "nnc cached s": seconds,
        "onnxruntime s": peer_seconds,
        "ratio of times": peer_seconds / seconds,
        "nnc MiB": own + child,
        "of which compiler": child,
        "onnxruntime MiB": peer_own,
        "ratio of memory": peer_own / (own + child),
    }


def int8(model: suite.Model, threads: int, args: argparse.Namespace) -> Row:
    """Milliseconds a run in int8, and each error against float in percent."""
    feed = model.feed()
    want = quantized.outputs(model, feed, engines.onnxruntime(model.path(), feed, threads))
    recipe = quantized.best(model, threads, want)
    path, options = quantized.made(model, recipe), nnc_options(args)
    row: Row = {"its form": recipe}
    with tempfile.TemporaryDirectory() as scratch:
        profile = Path(scratch, "profile.yaml")
        engines.nnc_package().profile(model.path(), quantized.calibration(model), profile)
        runs = {
            "onnxruntime": engines.onnxruntime(path, feed, threads),
            "nnc": engines.nnc(model.path(), feed, threads, load_profile=profile, **options),
            "nnc on its file": engines.nnc(path, feed, threads, **options),
            "nnc in float": engines.nnc(model.path(), feed, threads, **options),
        }
        errors = {
            name: quantized.error(quantized.outputs(model, feed, run), want) for name, run in list(runs.items())[:3]
        }
        blocks = latency.alternate(runs, args.rounds)
    row |= {f"{name} ms": 1e3 * median(blocks[name]) for name in runs}
    row["ratio"] = median(latency.ratios(blocks["onnxruntime"], blocks["nnc"]))
    row["ratio on its file"] = median(latency.ratios(blocks["onnxruntime"], blocks["nnc on its file"]))
    return row | {f"{name} error": error for name, error in errors.items()}


MODES: dict[str, Callable[[suite.Model, int, argparse.Namespace], Row]] = {
    "speed": speed,
    "batch": batching,
    "startup": start,
    "int8": int8,
}


def table(rows: dict[str, Row]) -> str:
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    means: Row = {
        column: geometric_mean([float(row[column]) for row in rows.values()])
        for column in columns
        if column.startswith("ratio") and all(column in row for row in rows.values())
    }

    def cell(value: float | str) -> str:
        return value if isinstance(value, str) else f"{value:.{1 if value >= 10 else 2 if value >= 0.5 else 3}f}"

    lines = [["model", *columns]]
    for name, row in {**rows, "geometric mean": means}.items():
        lines.append([name, *(cell(row.get(column, "")) for column in columns)])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    return "\n".join(
        "| " + " | ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]) + " |" for line in lines
    )


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", metavar="MODEL", help=f"default: the suite. Of: {' '.join(suite.MODELS)}")
    parser.add_argument("--mode", choices=MODES, default="speed")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=7, help="blocks for each engine (default 7)")
    parser.add_argument(
        "--peer", choices=["openvino", "ncnn", "iree"], action="append", default=[], help="a further engine"
    )
    parser.add_argument("--exporter", choices=["torchscript", "dynamo"], default="torchscript")
    parser.add_argument("--option", action="append", default=[], metavar="NAME=VALUE", help="for nnc's session")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures here")
    args = parser.parse_args()
    if unknown := set(args.models) - set(suite.MODELS):
        parser.error(f"no model {', '.join(sorted(unknown))}; there are {', '.join(suite.MODELS)}")
    if min(args.rounds, *args.threads) < 1 or not all("=" in option for option in args.option):
        parser.error("--rounds and --threads are at least 1, and --option is NAME=VALUE")
    return args


def available_models(args: argparse.Namespace) -> list[suite.Model]:
    """Makes the files that can be made, and says which models are left out."""
    names = args.models or (quantized.MODELS if args.mode == "int8" else [])
    models = [suite.MODELS[name] for name in names] or suite.SUITE
    for batch in (1, 8) if args.mode == "batch" else (1,):
        if absent := [m.name for m in models if m in suite.MADE and not m.path(batch, args.exporter).exists()]:
            recipe = [sys.executable, str(Path(__file__).with_name("models.py")), f"--exporter={args.exporter}"]
            subprocess.run([*recipe, f"--batch={batch}", *absent], check=True, stdout=sys.stderr)
    kept = []
    for model in models:
        if not model.path(1, args.exporter).exists():
            note(f"{model.name} is left out: there is no {model.path()}")
        elif args.mode == "batch" and model.batches == "one":
            note(f"{model.name} is left out: its batch size is fixed")
        else:
            kept.append(model)
    return kept


def main() -> int:
    args = parse_arguments()
    models, failed = available_models(args), False
    results: dict[int, dict[str, Row]] = {}
    with tempfile.TemporaryDirectory() as programs:
        engines.build_nnc(programs)
        compileall.compile_dir(suite.ROOT / "python" / "nnc", quiet=1)  # as pip does, and did for the peers
        print(", ".join(f"{peer} {version(peer)}" for peer in ["onnxruntime", *args.peer]))
        for threads in args.threads:
            rows = results[threads] = {}
            for model in models:
                note(f"{model.name}, threads={threads}")
                try:
                    rows[model.name] = MODES[args.mode](model, threads, args)
                except Exception as reason:  # one model's failure should not cost the others' figures
                    note(f"{model.name}: {reason}")
                    rows[model.name], failed = {"status": "FAILED"}, True
            print(f"\nThreads: {threads}. {MODES[args.mode].__doc__}\n\n{table(rows)}", flush=True)
    if args.json:
        args.json.write_text(json.dumps(results, indent=1) + "\n")
    return 1 if failed or not models else 0


if __name__ == "__main__":
    sys.exit(main())
