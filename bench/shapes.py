"""Measures models whose shapes keep changing, and what it costs to serve every shape with one plan.

"streams" feeds each model lengths that are all new, and gives the speed and the peak memory against ONNX Runtime.
"plans" times a folder that was saved open against one that was saved for a single shape.
"fixed" times the suite's models against an earlier commit, and runs only with --before.
Exits with status 1 if a goal is missed. The models come from open_models.py.
"""

from __future__ import annotations

import argparse
import functools
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import geometric_mean, median

import numpy as np

import engines
import latency
import open_models
import streams
import suite
from tables import Table, require_right, with_range
from workers import Block, Job, Worker

MODELS = [*streams.DECODERS, "piper", "minilm", "minilm_int8", "minilm_int4"]
PEER = "onnxruntime"
BLOCK_STEPS = 8
QUARTERS = 4

LEAST_SPEEDUP = 1.2
MOST_OVER_BAKED = 1.05
MOST_INT8_ERROR = 1.25  # against float, as a multiple of ONNX Runtime's on the same file


def save(model: str, folder: Path, threads: int, dims: Mapping[str, int]) -> Path:
    flags = [f"-threads={threads}", *(f"-dim={name}={value}" for name, value in dims.items())]
    subprocess.run(["nnc", open_models.path(model), "-o", folder, *flags], stdout=subprocess.DEVNULL, check=True)
    return folder


def require_as_near(
    label: str, got: Sequence[suite.Array], peer: Sequence[suite.Array], exact: Sequence[suite.Array]
) -> None:
    """For int8, where one rounding that falls the other way changes all that follows."""
    ours, theirs = (
        np.sqrt(sum(np.square(x - y).sum() for x, y in zip(side, exact, strict=True))) for side in (got, peer)
    )
    if not ours <= MOST_INT8_ERROR * theirs:
        sys.exit(f"WRONG RESULT: {label} has {ours / theirs:.3g} times the error of ONNX Runtime")


def results(blocks: Sequence[Block]) -> list[suite.Array]:
    return [block.result for block in blocks if block.result is not None]


def take_turns(workers: Mapping[str, Worker], most_blocks: int = sys.maxsize) -> dict[str, list[Block]]:
    """Runs blocks until the stream ends, in an order that reverses each time."""
    blocks: dict[str, list[Block]] = {name: [] for name in workers}
    order = list(workers)
    for _ in range(most_blocks):
        for name in order:
            block = workers[name].run(BLOCK_STEPS)
            if not block.seconds:
                return blocks
            blocks[name].append(block)
        order.reverse()
    return blocks


def run_alone(job: Job) -> list[suite.Array]:
    worker = Worker(job)
    blocks = take_turns({job.engine: worker})
    worker.finish()
    return results(blocks[job.engine])


def measure_stream(table: Table, model: str, threads: int, paths: Mapping[str, Path], rounds: int) -> None:
    """Each round has new processes, so that no engine has seen any of the lengths."""
    jobs = {name: Job("nnc", path, threads, model, 0) for name, path in paths.items()}
    jobs[PEER] = Job(PEER, open_models.path(model), threads, model, 0)
    if "file" in jobs:
        run_alone(jobs["file"])  # it fills the cache of kernels
    exact = run_alone(Job(PEER, open_models.path("minilm"), threads, model, 0)) if model == "minilm_int8" else None
    seconds: dict[str, list[list[float]]] = {name: [] for name in jobs}
    starting: dict[str, list[float]] = {name: [] for name in jobs}
    peaks = dict.fromkeys(jobs, 0.0)
    for _ in range(rounds):
        workers = {name: Worker(job) for name, job in jobs.items()}
        blocks = take_turns(workers)
        for name, worker in workers.items():
            seconds[name].append([step for block in blocks[name] for step in block.seconds])
            starting[name].append(worker.starting_seconds)
            peaks[name] = max(peaks[name], worker.finish())
        for name in paths:
            if exact is None:
                require_right(f"{model} ({name})", results(blocks[name]), results(blocks[PEER]))
            else:
                require_as_near(f"{model} ({name})", results(blocks[name]), results(blocks[PEER]), exact)

    theirs = np.array(seconds[PEER])
    for name in paths:
        ours = np.array(seconds[name])
        ratio = np.median(theirs.sum(1) / ours.sum(1))
        parts = zip(np.array_split(theirs, QUARTERS, 1), np.array_split(ours, QUARTERS, 1), strict=True)
        quarters = [np.median(other.sum(1) / own.sum(1)) for other, own in parts]
        # A decoder's work grows as it goes, and it must be ahead all the way.
        least = min(quarters) if model in streams.DECODERS else ratio
        table.row(
            *(model, threads, name, f"{1e3 * ours.mean():.2f} / {1e3 * theirs.mean():.2f}", f"{ratio:.2f}"),
            " ".join(f"{quarter:.2f}" for quarter in quarters),
            f"{1e3 * ours.max():.0f} / {1e3 * theirs.max():.0f}",
            f"{median(starting[name]):.2f} / {median(starting[PEER]):.2f}",
            f"{peaks[name]:.0f} / {peaks[PEER]:.0f}",
            speed=least >= LEAST_SPEEDUP,
            memory=peaks[name] <= peaks[PEER],
        )


def measure_plans(table: Table, model: str, threads: int, folders: Mapping[str, Path], pairs: int) -> None:
    feed, _ = streams.typical(model)
    runs = {name: engines.nnc(folder, feed, threads) for name, folder in folders.items()}
    peer = engines.onnxruntime(open_models.path(model), feed, threads)()
    for name, run in runs.items():
        if model == "minilm_int8":
            exact = engines.onnxruntime(open_models.path("minilm"), feed, threads)()
            require_as_near(f"{model} ({name})", run(), peer, exact)
        else:
            require_right(f"{model} ({name})", run(), peer)
    blocks = latency.alternate(runs, pairs)
    ratios = latency.ratios(blocks["general"], blocks["baked"])
    milliseconds = (f"{1e3 * median(blocks[name]):.2f}" for name in ("general", "baked"))
    table.row(model, threads, *milliseconds, with_range(ratios), speed=median(ratios) <= MOST_OVER_BAKED)


def measure_fixed(models: Sequence[suite.Model], counts: Sequence[int], earlier: Path, pairs: int) -> int:
    """A model counts as slower only if it lost every pair of blocks. The means show smaller losses."""
    table = Table("Model", "Threads", "Time, now over before (range)")
    for threads in counts:
        medians = []
        for model in models:
            job = functools.partial(Job, "nnc", model.path(), threads, model.name, None)
            workers = {"now": Worker(job()), "before": Worker(job(earlier, str(earlier / "bin")))}
            blocks = take_turns(workers, pairs)
            for worker in workers.values():
                worker.finish()
            require_right(model.name, results(blocks["now"]), results(blocks["before"]))
            ratios = latency.ratios(*([median(block.seconds) for block in blocks[name]] for name in ("now", "before")))
            medians.append(median(ratios))
            table.row(model.name, threads, with_range(ratios), speed=min(ratios) <= 1)
        table.row("geometric mean", threads, f"{geometric_mean(medians):.3f}")
    return table.misses


def count(text: str) -> int:
    if (number := int(text)) < 1:
        raise ValueError
    return number


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", metavar="MODEL", help=f"default: {' '.join(MODELS)}, and the suite")
    parser.add_argument("--only", choices=["streams", "plans", "fixed"])
    parser.add_argument("--threads", type=count, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=count, default=1, help="passes over each stream (default 1)")
    parser.add_argument("--pairs", type=count, default=8, help="pairs of blocks for plans and fixed (default 8)")
    parser.add_argument(
        "--source", choices=["file", "folder"], help="what nnc opens for the streams (default both, side by side)"
    )
    parser.add_argument("--before", metavar="COMMIT", help="what fixed compares with")
    args = parser.parse_args()
    if args.only == "fixed" and not args.before:
        parser.error("--only fixed needs --before")
    known = {*MODELS, *(model.name for model in suite.SUITE if args.before)}
    if unknown := set(args.models) - known:
        parser.error(f"cannot measure {', '.join(sorted(unknown))}; there are {', '.join(sorted(known))}")
    return args


def main() -> None:
    args, misses = parse_arguments(), 0
    models = [name for name in MODELS if name in (args.models or MODELS)]
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        engines.build_nnc(temporary)

        @functools.cache
        def general(model: str) -> Path:
            return save(model, scratch / model, max(args.threads), {})

        if models and args.only in (None, "streams"):
            print("\nEvery length new. A pair is nnc / ONNX Runtime, and a ratio above 1 is in nnc's favour.")
            columns = "ms a run", "Ratio", "By quarters", "Slowest run, ms", "Start, s", "Peak MiB"
            table = Table("Model", "Threads", "nnc opens", *columns)
            for model in models:
                paths = {} if args.source == "folder" else {"file": open_models.path(model)}
                paths |= {} if args.source == "file" else {"folder": general(model)}
                for threads in args.threads:
                    measure_stream(table, model, threads, paths, args.rounds)
            misses += table.misses
        if models and args.only in (None, "plans"):
            table = Table("Model", "Threads", "General, ms", "Baked, ms", "General over baked (range)")
            for model in models:
                baked = save(model, scratch / "baked", max(args.threads), streams.typical(model)[1])
                for threads in args.threads:
                    measure_plans(table, model, threads, {"general": general(model), "baked": baked}, args.pairs)
                shutil.rmtree(baked)
            misses += table.misses
        fixed = [model for model in suite.SUITE if model.name in (args.models or [model.name])]
        if fixed and args.before and args.only in (None, "fixed"):
            if absent := [str(model.path()) for model in fixed if not model.path().exists()]:
                sys.exit(f"there is no {', '.join(absent)}; run models.py, or name other models")
            engines.build_earlier(args.before, scratch / "earlier")
            misses += measure_fixed(fixed, args.threads, scratch / "earlier", args.pairs)
    sys.exit(1 if misses else 0)


if __name__ == "__main__":
    main()
