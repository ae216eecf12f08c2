"""Starts one engine in a new process, to measure its time to a first result and its peak memory."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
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


def watch_children() -> Callable[[], float]:
    """Returns a function that gives the peak of the largest child. One that is stopped is measured just before."""
    peaks, terminate = [0.0], subprocess.Popen.terminate

    def measure_and_terminate(process: subprocess.Popen[bytes]) -> None:
        peaks.append(peak_of(process.pid))
        terminate(process)

    def largest() -> float:
        living = [pid for task in Path("/proc/self/task").iterdir() for pid in (task / "children").read_text().split()]
        return max([*peaks, *map(peak_of, living)])

    subprocess.Popen.terminate = measure_and_terminate  # type: ignore[method-assign, assignment]
    return largest


def main() -> None:
    largest_child = watch_children()
    engine, model, path, threads, options = json.loads(sys.argv[1])
    feed = suite.MODELS[model].feed()
    start = time.perf_counter()
    run = engines.ENGINES[engine](Path(path), feed, threads, **options)
    run()
    seconds = time.perf_counter() - start
    for _ in range(3):
        run()
    print(json.dumps([seconds, peak_of("self"), largest_child()]))


if __name__ == "__main__":
    main()
