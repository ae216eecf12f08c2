"""Trains the built-in speed and size policies, judges them on held-out families, and builds them in.

    python scripts/train_policies.py --budget 1h

On a machine with AVX-512 the policies also learn AVX2. Keep it otherwise idle.
Running it again continues from the checkpoints in --work, and the budget counts from the first start.
"""

import argparse
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# The feature cache_fill says what working_set does, in terms that carry over to other caches.
# A larger batch spends less of the time on validation.
LEARNING = ["-ignore=working_set", "-batch=12"]


def run(*command: object) -> None:
    words = [str(word) for word in command]
    print("+", *words, flush=True)
    subprocess.run(words, cwd=ROOT, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--budget", default="1h", help="training time for each objective")
    parser.add_argument("--objective", choices=["speed", "size"], action="append", help="default: both")
    parser.add_argument("--threads", default="1,1,1,2", help="thread counts that the models take in turn")
    parser.add_argument("--target", default="native,native-avx2", help="targets that the models are dealt out among")
    parser.add_argument("--limit", type=int, default=0, help="training models; 0 for all")
    parser.add_argument("--held-out", type=int, default=16, help="models to judge on")
    parser.add_argument("--work", type=Path, default=ROOT / "build" / "policies", help="for checkpoints and reports")
    args = parser.parse_args()

    work = args.work.resolve()
    nnc = work / "nnc"
    run("go", "build", "-o", nnc, "./cmd/nnc")
    for objective in args.objective or ["speed", "size"]:
        policy, flags = work / objective, [f"-objective={objective}", f"-threads={args.threads}", f"-target={args.target}"]
        run(nnc, "train", "zoo", *flags, *LEARNING, f"-limit={args.limit}", f"-budget={args.budget}", "-resume", "-o", policy)
        report = f"-html={work / objective}.html"
        run(nnc, "ab", "default", policy, "zoo:held-out", *flags, f"-limit={args.held_out}", report, "-fail-on-regression")
        shutil.copytree(policy, ROOT / "policies" / objective, dirs_exist_ok=True)
        run("go", "generate", "./internal/release")


if __name__ == "__main__":
    main()
