"""Starts one engine in a new process, to measure its time to a first result and its peak memory."""

from __future__ import annotations

import json
import os
import resource
import subprocess
import sys
import time
from pathlib import Path

import engines
import suite


def measure(engine: str, model: str, path: Path, threads: int, cache: str, options: dict[str, str]) -> list[float]:
    """Returns seconds to the first result, and MiB at the peak: of the process, then of its largest child."""
    command = [sys.executable, __file__, json.dumps([engine, model, str(path), threads, options])]
    environment = {**os.environ, "XDG_CACHE_HOME": cache}
    figures: list[float] = json.loads(subprocess.check_output(command, env=environment))
    return figures


def peak_of(pid: int | str) -> float:
    # Unlike getrusage, this leaves out what the parent held before exec.
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024 if "VmHWM:" in status else 0


def main() -> None:
    engine, model, path, threads, options = json.loads(sys.argv[1])
    feed = suite.MODELS[model].feed()
    start = time.perf_counter()
    run = engines.ENGINES[engine](Path(path), feed, threads, **options)
    run()
    seconds = time.perf_counter() - start
    for _ in range(3):
        run()
    living = [pid for task in Path("/proc/self/task").iterdir() for pid in (task / "children").read_text().split()]
    ended = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    print(json.dumps([seconds, peak_of("self"), max([ended, *map(peak_of, living)])]))


if __name__ == "__main__":
    main()
