"""Times engines against each other on a machine whose speed drifts."""

from __future__ import annotations

import statistics
import time
from collections.abc import Mapping, Sequence

from engines import Run

BLOCK_SECONDS = 0.1


def wait_until_idle() -> None:
    """Thread pools spin for a while after a run, which would slow the next engine."""
    for _ in range(400):
        before = time.process_time()
        time.sleep(0.01)
        if time.process_time() - before < 0.001:
            return
    raise RuntimeError("an idle engine keeps a core busy, so no comparison would be fair")


def block(run: Run) -> float:
    """The median seconds of a run, once threads are awake and caches are warm."""
    wait_until_idle()
    for seconds, least in ((BLOCK_SECONDS / 4, 1), (BLOCK_SECONDS, 3)):
        times: list[float] = []
        end = time.perf_counter() + seconds
        while len(times) < least or time.perf_counter() < end:
            start = time.perf_counter()
            run()
            times.append(time.perf_counter() - start)
    return statistics.median(times)


def alternate(runs: Mapping[str, Run], rounds: int) -> dict[str, list[float]]:
    """One block of each engine in every round, in an order that reverses each time."""
    blocks: dict[str, list[float]] = {name: [] for name in runs}
    order = list(runs)
    for _ in range(rounds):
        for name in order:
            blocks[name].append(block(runs[name]))
        order.reverse()
    return blocks


def ratios(numerators: Sequence[float], denominators: Sequence[float]) -> list[float]:
    """Round by round, so that drift cancels."""
    return [x / y for x, y in zip(numerators, denominators, strict=True)]
