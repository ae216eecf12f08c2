"""Measures what the example of the pipe protocol learns, and how often `nnc ab` errs on noisy costs.

    python bench/pipe.py

A policy is trained on the example's first 60 modules, and compared with the heuristic on 100 others. Then each cost
gets 5% noise. The heuristic is compared with itself, and with a twin whose costs are 5% higher.
"""

import argparse
import json
import random
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

EXAMPLE = Path(__file__).resolve().parent.parent / "examples" / "pipe"
NOISE, PLANTED = 0.05, 0.05


def nnc(*args: object) -> Any:
    command = ["nnc", *map(str, args), "-json"]
    return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)


def program(*words: object) -> str:
    return "-env=" + shlex.join([sys.executable, *map(str, words)])


def serve_noisy(seed: int, modules: int) -> None:
    """The example with seeded noise, and one more decision, whose second option makes the module dearer."""
    sys.path.insert(0, str(EXAMPLE))
    import jobs

    noise = random.Random(seed)
    decisions = [jobs.DECISION, {"kind": "handicap", "choices": ["none", "planted"]}]
    names = [f"queue-{seed}-{i}" for i in range(modules)]
    jobs.say(nnc_env=1, compiler="jobs", objective="waiting", modules=names, decisions=decisions)
    for line in sys.stdin:
        jobs.say(ask="handicap", site="all", default=0)
        factor = 1 + PLANTED * json.loads(input())["choice"]
        jobs.say(cost=jobs.schedule(json.loads(line)["run"]) * factor * noise.lognormvariate(0, NOISE))


def measure_gain(work: Path, iterations: int) -> None:
    nnc("train", program(EXAMPLE / "jobs.py"), "-algorithm=ppo", f"-iterations={iterations}", "-o", work / "policy")
    cost = nnc("ab", "default", work / "policy", program(EXAMPLE / "jobs.py", "--first=1000", "--modules=100"))["cost"]
    low, high = cost["over_modules"]["low"], cost["over_modules"]["high"]
    print(f"on 100 new modules: {cost['ratio']:.3f} [{low:.3f}, {high:.3f}] of the heuristic's cost")


def measure_errors(work: Path, comparisons: int, modules: int) -> None:
    planted = work / "planted.replay"
    decision = {"kind": "handicap", "site": "all", "option": "planted"}
    planted.write_text(json.dumps({"nnc_replay": 1, "decisions": [decision]}))

    def verdicts(b: object, first_seed: int) -> list[str]:
        seeds = range(first_seed, first_seed + comparisons)
        return [nnc("ab", "default", b, program(__file__, "--serve", seed, modules))["verdict"] for seed in seeds]

    false = comparisons - verdicts("default", 1000 * modules).count("no difference")
    found = verdicts(planted, -1000 * modules).count("worse")
    print(f"{modules} modules, {comparisons} comparisons: A differed from A in {false}; 5% was found in {found}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--iterations", type=int, default=40, help="of PPO; 0 trains nothing")
    parser.add_argument("--comparisons", type=int, default=100)
    parser.add_argument("--modules", type=int, nargs="*", default=[1, 5, 10], help="in each comparison")
    parser.add_argument("--serve", type=int, nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.serve:
        return serve_noisy(*args.serve)
    import engines  # only here, since it brings NumPy and the program above starts hundreds of times

    with tempfile.TemporaryDirectory() as scratch:
        engines.build_nnc(scratch)
        if args.iterations:
            measure_gain(Path(scratch), args.iterations)
        for modules in args.modules:
            measure_errors(Path(scratch), args.comparisons, modules)


if __name__ == "__main__":
    main()
