"""Shows what PPO and ES learn from nothing, under -objective=memory.

    python bench/learning.py --plot docs/reference/learning.svg

Each run starts from a random policy that is not told the heuristic's choice, and has the default settings. The policy
that it keeps is compared with the heuristic once, on the held-out families. Nothing is timed and the target is fixed,
so the costs do not depend on the machine. Rates are for the processor time of the whole command.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import engines
import svg

# Every feature that tells what the heuristic would choose.
HIDDEN = "band_default,schedule_default,is_default,estimated_regret"
COLOURS = {"ppo": "#0b6bcb", "es": "#c2410c"}
WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 640, 340, 60, 620, 30, 295
LINEAR_COST = 0.03  # the axis is about linear this near the heuristic, and logarithmic further off

Run = dict[str, Any]


def nnc(*args: object) -> tuple[Any, float]:
    """Returns a command's result, and the processor seconds that it took on one core."""
    command = ["nnc", *map(str, args), "-objective=memory", "-target=avx2", "-threads=1", "-json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | {"GOMAXPROCS": "1"}) as process:
        assert process.stdout is not None
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, command)
    return json.loads(printed), usage.ru_utime + usage.ru_stime


def train_and_judge(work: Path, algorithm: str, seed: int, iterations: int) -> Run:
    # A new folder, since the processor time of a resumed run would be only a part.
    policy = Path(tempfile.mkdtemp(prefix=f"{algorithm}-{seed}-", dir=work)) / "policy"
    flags = [f"-algorithm={algorithm}", f"-seed={seed}", f"-iterations={iterations}", f"-ignore={HIDDEN}"]
    summary, seconds = nnc("train", "zoo", "-start=random", "-decisions=band,schedule", *flags, "-o", policy)
    comparison, _ = nnc("ab", "default", policy, "zoo:held-out")
    for module in comparison["modules"]:
        del module["differences"]
    return {"algorithm": algorithm, "seed": seed, "seconds": seconds, "summary": summary, "held_out": comparison}


def recall_or_run(work: Path, algorithm: str, seed: int, iterations: int) -> Run:
    record = work / f"{algorithm}-{seed}-{iterations}.json"
    if not record.exists():
        partial = record.with_suffix(".partial")
        partial.write_text(json.dumps(train_and_judge(work, algorithm, seed, iterations)))
        partial.replace(record)
    run: Run = json.loads(record.read_text())
    return run


def table(runs: list[Run]) -> str:
    lines = [
        "| Algorithm | Seed | Updates | Kept | Processor seconds | Episodes a second | Held-out cost | 95% interval |",
        "|---|--:|--:|--:|--:|--:|--:|--:|",
    ]
    for run in runs:
        last, cost = run["summary"]["history"][-1], run["held_out"]["cost"]
        lines.append(
            f"| `{run['algorithm']}` | {run['seed']} | {last['updates']:,} | {run['summary']['best']['updates']:,} "
            f"| {run['seconds']:.0f} | {last['episodes'] / run['seconds']:.0f} | {cost['ratio']:.3f} "
            f"| {cost['over_modules']['low']:.3f} to {cost['over_modules']['high']:.3f} |"
        )
    return "\n".join(lines)


def band(runs: list[Run]) -> list[tuple[int, float, float, float]]:
    """Gives the least, median and greatest cost over the seeds, at each iteration that they all reached."""
    rows = []
    for steps in zip(*(run["summary"]["history"] for run in runs), strict=False):
        costs = [math.exp(-step["validation"]) for step in steps]
        rows.append((steps[0]["episodes"], min(costs), statistics.median(costs), max(costs)))
    return rows


def plot(runs: list[Run]) -> str:
    bands = {name: band([run for run in runs if run["algorithm"] == name]) for name in COLOURS}
    rows = [row for rows in bands.values() for row in rows]
    last, low, high = max(r[0] for r in rows), min(0.95, *(r[1] for r in rows)), max(r[3] for r in rows)

    def across(episodes: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * episodes / last, 1)

    def up(cost: float) -> float:
        here, bottom, top = (math.asinh(math.log(value) / LINEAR_COST) for value in (cost, low, high))
        return round(BOTTOM - (BOTTOM - TOP) * (here - bottom) / (top - bottom), 1)

    parts = []
    for cost in (cost for cost in (0.95, 0.98, 1, 1.02, 1.05, 1.2, 2, 10) if cost <= high):
        parts.append(f'<path d="M{LEFT} {up(cost)}H{RIGHT}" stroke="{"#444" if cost == 1 else "#ddd"}"/>')
        parts.append(svg.text(LEFT - 8, up(cost) + 4, f"{cost:g}", "end"))
    parts += [svg.text(across(episodes), BOTTOM + 18, f"{episodes:,}") for episodes in range(0, last, 10000)]
    parts.append(svg.text(LEFT, 16, "cost of the validation models, over the heuristic's", "start"))
    parts.append(svg.text((LEFT + RIGHT) // 2, HEIGHT - 8, "episodes"))
    for place, (name, colour) in enumerate(COLOURS.items()):
        least, median, most = ([f"{across(row[0])},{up(row[at])}" for row in bands[name]] for at in (1, 2, 3))
        parts.append(f'<polygon points="{" ".join(least + most[::-1])}" fill="{colour}" opacity="0.2"/>')
        parts.append(f'<polyline points="{" ".join(median)}" fill="none" stroke="{colour}" stroke-width="2"/>')
        parts.append(
            svg.text(RIGHT, TOP + 18 * place + 8, f"{name.upper()}: median and range of the seeds", "end", colour)
        )
    return svg.document(WIDTH, HEIGHT, parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--ppo", type=int, default=10, help="iterations of PPO, each of 100 updates")
    parser.add_argument("--es", type=int, default=12, help="iterations of ES, each of 100 updates")
    parser.add_argument("--jobs", type=int, default=2, help="runs at a time; each takes a core and 2 GB")
    parser.add_argument("--plot", type=Path, help="write the learning curves to this SVG file")
    parser.add_argument("--work", type=Path, help="keep the runs here, and repeat none that has finished")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(args.jobs) as pool:
        engines.build_nnc(scratch)
        work = args.work or Path(scratch)
        work.mkdir(parents=True, exist_ok=True)
        pending = [
            pool.submit(recall_or_run, work, algorithm, seed, getattr(args, algorithm))
            for algorithm in COLOURS
            for seed in range(1, args.seeds + 1)
        ]
        runs = [run.result() for run in pending]
    print(table(runs))
    if args.plot:
        args.plot.write_text(plot(runs))


if __name__ == "__main__":
    main()
