"""Shows that reinforcement learning alone finds when to fuse.

    python bench/recovery.py --budget 10m --plot docs/reference/recovery.svg

PPO starts from a policy that never fuses, and is neither cloned from the heuristic nor told its choice.
The start and the result are then compared with the heuristic on held-out families.
"""

import argparse
import json
import math
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import engines
import svg

WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 640, 300, 60, 620, 30, 255
LINEAR_EPISODES = 30  # the axis is about linear up to here, so that it can begin at 0


def nnc(*args: object) -> Any:
    command = ["nnc", *map(str, args), "-threads=1", "-json"]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def plot(history: list[dict[str, Any]]) -> str:
    points = [(step["episodes"], math.exp(-step["validation"])) for step in history]
    last = points[-1][0]
    low, high = min(0.99, *(y for _, y in points)), max(1.04, *(y for _, y in points))

    def across(episodes: float) -> float:
        share = math.log1p(episodes / LINEAR_EPISODES) / math.log1p(last / LINEAR_EPISODES)
        return round(LEFT + (RIGHT - LEFT) * share, 1)

    def up(ratio: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * (ratio - low) / (high - low), 1)

    parts = []
    for ratio in (1, 1.03, high):
        parts.append(f'<path d="M{LEFT} {up(ratio)}H{RIGHT}" stroke="#bbb"/>')
        parts.append(f'<text x="{LEFT - 8}" y="{up(ratio) + 4}" text-anchor="end">{ratio:.2f}</text>')
    ticks = [0, *(10**power for power in range(2, len(str(last))))]
    parts += [f'<text x="{across(x)}" y="{BOTTOM + 18}" text-anchor="middle">{x:,}</text>' for x in ticks]
    parts.append(f'<text x="{LEFT}" y="16">latency of the validation models, over the heuristic\'s</text>')
    parts.append(
        f'<text x="{(LEFT + RIGHT) // 2}" y="{HEIGHT - 8}" text-anchor="middle">episodes, on a logarithmic scale</text>'
    )
    curve = " ".join(f"{across(x)},{up(y)}" for x, y in points)
    parts.append(f'<polyline points="{curve}" fill="none" stroke="#0b6bcb" stroke-width="2"/>')
    return svg.document(WIDTH, HEIGHT, parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--budget", default="10m")
    parser.add_argument("--limit", type=int, default=8, help="models to train on, to validate on and to judge on")
    parser.add_argument("--plot", type=Path, help="write the learning curve to this SVG file")
    parser.add_argument("--work", type=Path, help="keep the policies here, and resume from there")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        engines.build_nnc(scratch)
        work, limit = args.work or Path(scratch), f"-limit={args.limit}"
        train = ["train", "zoo", limit, "-decisions=fusion", "-ignore=fusion_default", "-start=first", "-resume"]
        summary = nnc(*train, "-algorithm=ppo", f"-budget={args.budget}", "-o", work / "learnt")
        if args.plot:
            args.plot.write_text(plot(summary["history"]))
        nnc(*train, "-algorithm=bc", "-o", work / "start")
        for name in ("learnt", "start"):
            latency = nnc("ab", "default", work / name, "zoo:held-out", limit)["latency"]
            interval = f"[{latency['low']:.3f}, {latency['high']:.3f}]"
            print(f"{name}: {latency['ratio']:.3f} {interval} of the heuristic's latency")


if __name__ == "__main__":
    main()
