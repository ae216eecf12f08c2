"""Compares every way of deciding with the heuristic, on real models, and prints Markdown tables.

    python bench/policies.py --objective speed --budget 4m --search 1m

No training or validation family of the zoo has the blocks of these models.
Ratios are over the heuristic's, at one thread.
"""

import argparse
import json
import math
import subprocess
import tempfile
from pathlib import Path
from statistics import fmean, geometric_mean, median
from typing import Any

import engines
import latency
import suite

UNSEEN = ["squeezenet1_1", "shufflenet_v2_x1_0", "super_resolution", "magika_v3_3", "yunet_n_320"]
LEARNERS = {"cloned": "bc", "PPO": "ppo", "ES": "es"}
ROWS = ["random", "default", *LEARNERS, "release", "search"]
KINDS = ["inlining", "fusion", "schedule"]

Json = dict[str, Any]


def nnc(args: argparse.Namespace, *words: object) -> Any:
    command = ["nnc", *map(str, words), f"-objective={args.objective}", "-threads=1", "-json"]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def compare(args: argparse.Namespace, row: str, work: Path) -> list[Json]:
    """Returns each model's part of nnc ab's report."""
    paths = [suite.MODELS[name].path() for name in args.models]
    if row == "search":
        found = [
            nnc(args, "tune", path, f"-budget={args.search}", "-o", work / f"{path.stem}.replay") for path in paths
        ]
        return [tuning["comparison"]["modules"][0] for tuning in found]
    contender: object = row
    if row in LEARNERS:
        contender = work / f"{args.objective}-{LEARNERS[row]}"
        nnc(args, "train", "zoo", f"-algorithm={LEARNERS[row]}", f"-budget={args.budget}", "-resume", "-o", contender)
    return list(nnc(args, "ab", "default", contender, *paths)["modules"])


def overall(ratios: list[Json]) -> str:
    """The geometric mean. The models are measured apart, so their errors add as squares."""
    mean = fmean(math.log(ratio["ratio"]) for ratio in ratios)
    reach = math.hypot(*(math.log(ratio["high"] / ratio["low"]) / 2 for ratio in ratios)) / len(ratios)
    interval = f" ({math.exp(mean - reach):.3f} to {math.exp(mean + reach):.3f})" if reach else ""
    return f"{math.exp(mean):.3f}{interval}"


def contribution(models: list[Json], kind: str) -> str:
    costs = (sum(d.get("cost", 0) for d in model["differences"] if d["kind"] == kind) for model in models)
    return f"{fmean(costs):+.1%}"


def over_the_speed_build(name: str) -> dict[str, float]:
    """The size objective limits latency against the default speed build, which nnc ab does not time."""
    model = suite.MODELS[name]
    builds = {"speed": ("speed", "default"), "default": ("size", "default"), "release": ("size", "release")}
    runs = {
        key: engines.nnc(model.path(), model.feed(), 1, objective=goal, advisor=mode)
        for key, (goal, mode) in builds.items()
    }
    blocks = latency.alternate(runs, rounds=16)
    return {row: median(latency.ratios(blocks[row], blocks["speed"])) for row in ("default", "release")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", metavar="MODEL", default=UNSEEN, help=f"default: {' '.join(UNSEEN)}")
    parser.add_argument("--objective", choices=["speed", "size"], default="speed")
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS)
    parser.add_argument("--budget", default="4m", help="training time for each learner")
    parser.add_argument("--search", default="1m", help="search time for each model")
    parser.add_argument("--work", type=Path, help="keep the policies and replay files here, and resume from there")
    args = parser.parse_args()

    decisive = "latency" if args.objective == "speed" else "shipped_size"
    columns = ["", "latency", "code size", "worst model", *KINDS]
    print("| " + " | ".join(columns) + " |\n|---|" + "--:|" * (len(columns) - 1))
    with tempfile.TemporaryDirectory() as scratch:
        engines.build_nnc(scratch)
        for row in args.rows:
            models = compare(args, row, args.work or Path(scratch))
            means = [overall([model[metric] for model in models]) for metric in ("latency", "code_size")]
            worst = max(model[decisive]["ratio"] for model in models)
            print(
                "| "
                + " | ".join([row, *means, f"{worst:.3f}", *(contribution(models, kind) for kind in KINDS)])
                + " |",
                flush=True,
            )
        if args.objective == "size":
            slowdowns = [over_the_speed_build(name) for name in args.models]
            for row in slowdowns[0]:
                each = [slowdown[row] for slowdown in slowdowns]
                mean, most = geometric_mean(each), max(each)
                print(f"{row}: {mean:.3f} of the default speed build's latency, and at most {most:.3f}")


if __name__ == "__main__":
    main()
