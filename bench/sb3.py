"""Runs the example for Stable-Baselines3, and gives its time and what its policy gains on held-out families.

python bench/sb3.py --seeds 5
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import engines


def processor_seconds() -> float:
    """Of the children that have ended, and of those that they waited for."""
    return os.times().children_user + os.times().children_system


def judge(policy: object, corpus: str = "zoo:held-out") -> str:
    command = ["nnc", "ab", "default", str(policy), corpus, "-objective=memory", "-threads=1", "-json"]
    comparison = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    figures = [
        "{} {ratio:.3f} [{over_modules[low]:.3f}, {over_modules[high]:.3f}]".format(name, **comparison[name])
        for name in ("cost", "arena", "estimated_latency")
    ]
    return f"{', '.join(figures)}; {comparison['verdict']}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.allow_abbrev = False  # or the example's --seed would be taken for --seeds
    parser.add_argument("--seeds", type=int, default=1)
    args, others = parser.parse_known_args()  # the others are the example's
    with tempfile.TemporaryDirectory() as scratch:
        engines.build_nnc(scratch)
        os.environ["PYTHONPATH"] = str(engines.ROOT / "python")
        print("random:", judge("random"), flush=True)
        for seed in range(args.seeds):
            policy, began, spent = Path(scratch, f"{seed}.onnx"), time.monotonic(), processor_seconds()
            example = [sys.executable, str(engines.ROOT / "examples/gym/train_sb3.py"), f"--seed={seed}", f"-o{policy}"]
            subprocess.run([*example, *others], check=True, stdout=sys.stderr)
            took = f"{time.monotonic() - began:.0f} s, of the processor {processor_seconds() - spent:.0f} s"
            print(f"seed {seed}: {took}; {judge(policy)}", flush=True)
            print("  on the validation families:", judge(policy, "zoo:validation"), flush=True)


if __name__ == "__main__":
    main()
