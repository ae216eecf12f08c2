"""Measures models whose shapes keep changing: MiniLM on many lengths, and distilgpt2 token by token.

A ratio above 1 is in nnc's favour. MiniLM comes from models.py; distilgpt2 is exported on first use.
"""

from __future__ import annotations

import argparse
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

import engines
import exports
import suite

nnc = engines.nnc_package()

LENGTHS = 50
PROMPT_TOKENS = 16
BLOCK_TOKENS = 16


def timed(session: Any, feed: suite.Feed) -> tuple[list[suite.Array], float]:
    start = time.perf_counter()
    outputs = session.run(None, feed)
    return outputs, time.perf_counter() - start


def require_right(got: list[suite.Array], want: list[suite.Array]) -> None:
    if (error := suite.error(got, want)) > 1:
        sys.exit(f"WRONG RESULT: off by {error:.3g} times the tolerance")


def lengths(threads: int, scratch: Path) -> str:
    """A length is ready after the time by which its first run exceeds its second."""
    # The cache knows nothing built by this wrapper, so a kernel that the first length did not bring would fail the run.
    compiler = scratch / f"cc-{threads}"
    compiler.write_text('#!/bin/sh\nexec cc "$@"\n')
    compiler.chmod(0o755)
    path, rng = suite.MODELS["minilm"].path(), np.random.default_rng(0)
    ours, theirs = nnc.InferenceSession(path, threads=threads, cc=compiler), engines.onnxruntime_session(path, threads)
    sentence = suite.sentence(rng, 1)
    ours.run(None, sentence)
    compiler.unlink()
    feeds = [
        {name: x[:, :length].copy() for name, x in sentence.items()} for length in rng.permutation(127)[:LENGTHS] + 1
    ]
    first, again, others = ([timed(session, feed) for feed in feeds] for session in (ours, ours, theirs))
    for (got, _), (want, _) in zip(first, others, strict=True):
        require_right(got, want)
    ready = [1e3 * (new - seen) for (_, new), (_, seen) in zip(first, again, strict=True)]
    waits = f"{median(ready):.0f} ms (median), {max(ready):.0f} ms (most)"
    return f"MiniLM, {LENGTHS} new lengths, no C compiler: ready in {waits}"


class Generation:
    """Feeds a decoder a fixed text, one token at a time, with the keys and values that it gave."""

    def __init__(self, session: Any, tokens: suite.Array) -> None:
        self.session, self.tokens, self.position = session, tokens, 0
        self.past = {
            port.name: np.zeros((1, 12, 0, 64), np.float32)
            for port in session.get_inputs()
            if port.name.startswith("past")
        }
        self.advance(PROMPT_TOKENS)

    def advance(self, count: int) -> float:
        positions = np.arange(self.position, self.position + count)[None]
        self.position += count
        feed = {
            "input_ids": self.tokens[positions],
            "position_ids": positions,
            "attention_mask": np.ones((1, self.position), np.int64),
        }
        (self.logits, *present), seconds = timed(self.session, feed | self.past)
        self.past = dict(zip(self.past, present, strict=True))
        return seconds

    def block(self) -> float:
        time.sleep(0.05)  # the other engine's threads stop spinning
        return sum(self.advance(1) for _ in range(BLOCK_TOKENS)) / BLOCK_TOKENS


def tokens(threads: int, rounds: int) -> str:
    path = exports.exported(exports.distilgpt2, "torchscript")
    sessions = nnc.InferenceSession(path, threads=threads), engines.onnxruntime_session(path, threads)
    text = np.random.default_rng(0).integers(0, 50000, PROMPT_TOKENS + rounds * BLOCK_TOKENS)
    lines = []
    for label in ("every length new", "every length seen before"):
        ours, theirs = (Generation(session, text) for session in sessions)
        pairs = []
        for _ in range(rounds):
            pairs.append((ours.block(), theirs.block()))
            require_right([ours.logits], [theirs.logits])
        own, other = (1e3 * median(side) for side in zip(*pairs, strict=True))
        ratio = median(b / a for a, b in pairs)
        lines.append(f"distilgpt2, {label}: {own:.1f} ms a token, onnxruntime {other:.1f}, ratio {ratio:.2f}")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["lengths", "tokens"])
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument(
        "--rounds", type=int, default=5, help=f"blocks of {BLOCK_TOKENS} tokens for each engine (default 5)"
    )
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        engines.build_nnc(scratch)
        for threads in args.threads:
            print(f"Threads: {threads}", flush=True)
            if args.only != "tokens":
                print(lengths(threads, Path(scratch)), flush=True)
            if args.only != "lengths":
                print(tokens(threads, args.rounds), flush=True)


if __name__ == "__main__":
    main()
