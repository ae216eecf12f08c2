"""Runs an engine in a process of its own, so that its memory is known, and a few steps at a time, so that engines
can take turns."""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
import time
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import engines
import latency
import startup
import streams
import suite


@dataclass(frozen=True)
class Job:
    engine: str  # "onnxruntime" or "nnc"
    path: Path
    threads: int
    model: str
    seed: int | None  # of the model's stream; None repeats its feed in the suite
    checkout: Path = suite.ROOT  # whose Python package is used
    programs: str = ""  # a folder that is put first on PATH


@dataclass(frozen=True)
class Block:
    seconds: list[float]  # of each step; fewer than were asked for once the stream has ended
    result: suite.Array | None  # the first output of the last step


class Worker:
    def __init__(self, job: Job) -> None:
        """Returns once the engine has loaded the model and run the stream's first feed."""
        path = os.pathsep.join(filter(None, [job.programs, os.environ["PATH"]]))
        self._process = subprocess.Popen(
            [sys.executable, "-c", "import workers; workers.serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PATH": path, "PYTHONPATH": str(Path(__file__).resolve().parent)},
        )
        self.starting_seconds: float = self._ask(job)

    def _ask(self, request: object) -> Any:
        assert self._process.stdin
        assert self._process.stdout
        pickle.dump(request, self._process.stdin)
        self._process.stdin.flush()
        try:
            return pickle.load(self._process.stdout)
        except EOFError:
            sys.exit(f"an engine ended with status {self._process.wait()}")

    def run(self, steps: int) -> Block:
        block: Block = self._ask(steps)
        return block

    def finish(self) -> float:
        """Returns MiB: the peak of the process, plus that of its largest child."""
        peak: float = self._ask(None)
        self._process.communicate()
        return peak


def repeat(feed: suite.Feed) -> streams.Stream:
    while True:
        yield feed


def open_session(job: Job) -> Any:
    if job.engine == "onnxruntime":
        return engines.onnxruntime_session(job.path, job.threads)
    sys.path.insert(0, str(job.checkout / "python"))
    return import_module("nnc").InferenceSession(job.path, threads=job.threads)


def serve() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # an engine may print

    def answer(reply: object) -> Any:
        latency.wait_until_idle()
        pickle.dump(reply, replies)
        replies.flush()
        return pickle.load(sys.stdin.buffer)

    largest_child = startup.watch_children()
    job: Job = pickle.load(sys.stdin.buffer)
    stream = repeat(suite.MODELS[job.model].feed()) if job.seed is None else streams.stream(job.model, job.seed)
    feed = next(stream)
    start = time.perf_counter()
    session = open_session(job)
    outputs = session.run(None, feed)
    steps = answer(time.perf_counter() - start)
    while steps is not None:
        seconds = []
        for _ in range(steps):
            try:
                feed = stream.send(outputs)
            except StopIteration:
                break
            start = time.perf_counter()
            fresh = session.run(None, feed)
            seconds.append(time.perf_counter() - start)
            outputs = fresh
        steps = answer(Block(seconds, outputs[0] if seconds else None))
    pickle.dump(startup.peak_of("self") + largest_child(), replies)
    replies.flush()
