"""Trains the built-in speed and size policies, judges them on held-out families, and builds them in.

    python scripts/train_policies.py --budget 1h

The flags of nnc train are in policies/speed.flags and policies/size.flags; the options here override them.
On a machine with AVX-512 the policies also learn AVX2. Keep it otherwise idle.
Running it again continues from the checkpoints in --work, and the budget counts from the first start.
"""

import argparse
import shutil
import subprocess
from pathlib import Path

from policy_settings import POLICIES, settings

ROOT = POLICIES.parent
# An objective's policy bears its name.
NAMES = sorted(path.stem for path in POLICIES.glob("*.flags"))
OBJECTIVES = [name for name in NAMES if settings(name).get("objective") == f"-objective={name}"]


def run(*command: object) -> None:
    words = [str(word) for word in command]
    print("+", *words, flush=True)
    subprocess.run(words, cwd=ROOT, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--budget", help="training time for each objective")
    parser.add_argument("--objective", choices=OBJECTIVES, action="append", help="default: all")
    parser.add_argument("--threads", help="thread counts that the models take in turn")
    parser.add_argument("--target", help="targets that the models are dealt out among")
    parser.add_argument("--limit", type=int, default=0, help="training models; 0 for all")
    parser.add_argument("--held-out", type=int, default=16, help="models to judge on")
    parser.add_argument("--work", type=Path, default=ROOT / "build" / "policies", help="for checkpoints and reports")
    args = parser.parse_args()

    work = args.work.resolve()
    nnc = work / "nnc"
    run("go", "build", "-o", nnc, "./cmd/nnc")
    for objective in args.objective or OBJECTIVES:
        policy, flags = (
            work / objective,
            settings(objective, budget=args.budget, threads=args.threads, target=args.target),
        )
        run(nnc, "train", "zoo", *flags.values(), f"-limit={args.limit}", "-resume", "-o", policy)
        corpus = ["zoo:held-out", f"-limit={args.held_out}", flags["objective"], flags["threads"], flags["target"]]
        run(nnc, "ab", "default", policy, *corpus, f"-html={policy}.html", "-fail-on-regression")
        shutil.copytree(policy, POLICIES / objective, dirs_exist_ok=True)
        run("go", "generate", "./internal/release")


if __name__ == "__main__":
    main()
