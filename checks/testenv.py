"""Chooses how many cases the checks run, and finds third-party data, as the Go package of this name does."""

import os
from pathlib import Path

import pytest

EXHAUSTIVE = os.environ.get("NNC_EXHAUSTIVE") == "1"
DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
NO_DATA = f"there is no third-party test data in {DATA}"


def pick(quick, exhaustive):
    """Returns the value for this kind of run."""
    return exhaustive if EXHAUSTIVE else quick


def cases(every, quick):
    """Parameters for pytest, of which a quick run takes only those in `quick`."""
    every, quick = list(every), list(quick)
    assert all(case in every for case in quick), "a quick case is not among the cases"
    return [
        pytest.param(*(case if isinstance(case, tuple) else [case]), marks=() if case in quick else pytest.mark.exhaustive)
        for case in every
    ]


def sample(few, every):
    """Parameters for pytest, of which a quick run takes a few, evenly spaced from the first."""
    every = list(every)
    return cases(every, [every[i * len(every) // few] for i in range(few)])


def data(*parts):
    """The path of third-party data. A checkout with none beside it skips the check, even in CI."""
    if not DATA.is_dir():
        pytest.skip(NO_DATA)
    path = DATA.joinpath(*parts)
    if not path.exists():
        pytest.skip(f"there is no {path}")
    return path
