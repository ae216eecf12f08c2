"""Measures nnc-cluster against nnc train, on a clang corpus and two cores.

    scripts/train_clang_policy.py work --train-on re2 --measure-on
    python bench/cluster.py work/corpora/re2

The server, the trainer and the workers all share the two cores; each worker is held to one of them.
It needs temporal and taskset on PATH, and builds nnc from this checkout.
"""

import argparse
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent


class Run(NamedTuple):
    """Rates and costs are for each episode of the whole command, its start included."""

    rate: float
    trainer: float  # seconds of processor time
    server: float
    workers: float
    stored: float  # bytes
    policy: bytes


@contextmanager
def background(*command: object) -> Iterator[int]:
    with subprocess.Popen(
        [str(word) for word in command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        try:
            yield process.pid
        finally:
            process.terminate()


def processor_time(*pids: int) -> float:
    """Counts each process with the children that it has waited for."""
    fields = [Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids]
    return sum(int(ticks) for row in fields for ticks in row[11:15]) / os.sysconf("SC_CLK_TCK")


def train(command: list[object], scratch: Path, server: list[int], workers: list[int]) -> Run:
    policy = Path(tempfile.mkdtemp(dir=scratch)) / "policy"
    before, began, wall = (processor_time(*server), processor_time(*workers)), os.times(), time.perf_counter()
    done = subprocess.run([*map(str, command), "-json", "-o", policy], capture_output=True, text=True)
    wall, ended = time.perf_counter() - wall, os.times()
    if done.returncode:
        sys.exit(done.stderr)
    last = json.loads(done.stdout)["history"][-1]
    if last["failures"]:
        sys.exit(done.stderr)
    episodes = last["episodes"]
    return Run(
        rate=episodes / wall,
        trainer=(ended.children_user + ended.children_system - began.children_user - began.children_system) / episodes,
        server=(processor_time(*server) - before[0]) / episodes,
        workers=(processor_time(*workers) - before[1]) / episodes,
        stored=sum(file.stat().st_size for file in scratch.glob("store/*/episodes/*/*")) / episodes,
        policy=(policy / "saved_model.pb").read_bytes(),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus")
    parser.add_argument("--iterations", type=int, default=1)
    parser.add_argument("--batch", type=int, default=0, help="0 leaves it to the learner")
    parser.add_argument("--algorithm", default="auto")
    parser.add_argument("--rounds", type=int, default=2)
    args = parser.parse_args()
    cores = sorted(os.sched_getaffinity(0))[:2]
    if len(cores) < 2:
        sys.exit("this needs two cores")
    os.sched_setaffinity(0, cores)
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]

    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        subprocess.run(["go", "build", "-o", scratch, "./cmd/nnc", "./cmd/nnc-cluster"], cwd=ROOT, check=True)
        os.environ["XDG_CACHE_HOME"] = str(scratch / "cache")
        for name in [name for name in os.environ if name.startswith("TEMPORAL_")]:
            del os.environ[name]
        os.environ["TEMPORAL_VERSION_CHECK_DISABLED"] = "1"
        where = [f"-temporal=127.0.0.1:{port}", f"-store={scratch / 'store'}"]
        training = [
            "train",
            args.corpus,
            "-seed=1",
            *(f"-{flag}={vars(args)[flag]}" for flag in ("iterations", "batch", "algorithm")),
        ]
        # Sizes under the heuristic are computed once for a corpus, so no run is charged for them.
        subprocess.run(
            [scratch / "nnc", "collect", args.corpus, "-o", scratch / "logs"], check=True, capture_output=True
        )

        def measure(workers: int) -> Run:
            shutil.rmtree(scratch / "store", ignore_errors=True)
            if not workers:
                return train([scratch / "nnc", *training], scratch, [], [])
            with ExitStack() as stack:
                flags = ["--headless", "--ip", "127.0.0.1", "--port", port]
                server = stack.enter_context(background("temporal", "server", "start-dev", *flags))
                health = ["temporal", "operator", "cluster", "health", "--address", f"127.0.0.1:{port}"]
                deadline = time.monotonic() + 60
                while subprocess.run(health, capture_output=True).returncode:
                    if time.monotonic() > deadline:
                        sys.exit("Temporal's server did not start")
                worker = [scratch / "nnc-cluster", "worker", *where]
                pids = [stack.enter_context(background("taskset", "-c", core, *worker)) for core in cores[:workers]]
                time.sleep(1)
                return train([scratch / "nnc-cluster", *training, *where], scratch, [server], pids)

        names = {0: "nnc train", 2: "two workers", 1: "one worker"}
        runs: dict[int, list[Run]] = {workers: [] for workers in names}
        print(f"{'':12} episodes/s  for each episode: trainer   server  workers   stored")
        for turn in range(args.rounds):
            for workers in list(names)[:: -1 if turn % 2 else 1]:
                run = measure(workers)
                runs[workers].append(run)
                costs = "".join(f"{1000 * seconds:6.0f} ms" for seconds in (run.trainer, run.server, run.workers))
                stored = run.stored / 1000 if workers else 0
                print(f"{names[workers]:12} {run.rate:10.2f} {'':16}{costs} {stored:5.1f} kB", flush=True)

    if len({run.policy for alike in runs.values() for run in alike}) > 1:
        sys.exit("WRONG RESULT: the policies differ")
    for label, over, under in [("two workers' rate over one's", 2, 1), ("two workers' time over nnc train's", 0, 2)]:
        ratios = [a.rate / b.rate for a, b in zip(runs[over], runs[under], strict=True)]
        print(f"{label}: {median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})")


if __name__ == "__main__":
    main()
