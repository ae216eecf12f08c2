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
    parameters = []
    for case in every:
        values = case if isinstance(case, tuple) else [case]
        parameters.append(pytest.param(*values, marks=() if case in quick else pytest.mark.exhaustive))
    return parameters


def spread(few, every):
    """A few cases, evenly spaced from the first."""
    every = list(every)
    return [every[i * len(every) // few] for i in range(few)]


def sample(few, every):
    """Parameters for pytest, of which a quick run takes a few."""
    return cases(every, spread(few, every))


def on_both_backends(few, names):
    """Pairs of a name and a backend. A quick run interprets every case, which is cheap, and compiles a few."""
    interpreted, compiled = ([(name, backend) for name in names] for backend in ("interpreter", "cpu"))
    return cases(interpreted + compiled, interpreted + spread(few, compiled))


def present(path):
    """Returns the path of third-party data or of a made model, or skips the check."""
    if path.is_relative_to(DATA) and not DATA.is_dir():
        pytest.skip(NO_DATA)
    if not path.exists():
        pytest.skip(f"there is no {path}; bench/models.py makes the models that are not third-party data")
    return path
