"""Trains a built-in policy for models, and builds it in if it beats the heuristic on held-out families.

    python scripts/train_policies.py

The flags of nnc train are in policies/OBJECTIVE.flags; the options here override them. Keep the machine otherwise idle.
Running it again continues from the checkpoints in --work, and the budget counts from the first start.
"""

import argparse
import json
import shutil
import subprocess
import sys
from pathlib import Path

from policy_settings import POLICIES, settings

ROOT = POLICIES.parent
# An objective's policy bears its name.
NAMES = sorted(path.stem for path in POLICIES.glob("*.flags"))
OBJECTIVES = [name for name in NAMES if settings(name).get("objective") == f"-objective={name}"]


def run(*command: object) -> bytes:
    words = [str(word) for word in command]
    print("+", *words, flush=True)
    return subprocess.run(words, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout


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
        verdict = json.loads(run(nnc, "ab", "default", policy, *corpus, f"-html={policy}.html", "-json"))["verdict"]
        if verdict != "better":
            sys.exit(f"{policy} is not built in, because the verdict is {verdict!r}: see {policy}.html")
        shutil.copytree(policy, POLICIES / objective, dirs_exist_ok=True)
        run("go", "generate", "./internal/release")


if __name__ == "__main__":
    main()
