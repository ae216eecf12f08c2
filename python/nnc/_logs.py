"""Reads training logs, in LLVM's format, as NumPy arrays."""

from __future__ import annotations

import json
import math
import os
import warnings
from typing import IO, Any, NamedTuple

import numpy as np

from ._errors import Error
from ._ports import Array, Json

_FORMAT = 2
_MAX_RECORD_BYTES = 1 << 24
_FLOAT_TYPES = {"float": "float32", "double": "float64"}


class TrainingLog(NamedTuple):
    """The decisions of one log. Every array and list has a row for each."""

    features: dict[str, Array]
    rewards: Array | None
    contexts: list[str]
    sites: list[str]


class _Cut(Exception):
    pass


def _record_dtype(specs: list[Json]) -> np.dtype[Any]:
    if sum(math.prod(spec["shape"]) for spec in specs) > _MAX_RECORD_BYTES:
        raise ValueError("its records are past the limit of 16 Mi elements")
    return np.dtype(
        [
            (spec["name"], _FLOAT_TYPES.get(spec["type"], spec["type"].removesuffix("_t")), tuple(spec["shape"]))
            for spec in specs
        ]
    )


def _event(file: IO[bytes]) -> Json:
    line = file.readline()
    if not line.endswith(b"\n"):
        raise _Cut
    return dict(json.loads(line))


def _tensors(file: IO[bytes], dtype: np.dtype[Any]) -> bytes:
    data = file.read(dtype.itemsize + 1)
    if len(data) <= dtype.itemsize:
        raise _Cut
    if not data.endswith(b"\n"):
        raise ValueError("the tensors are not as long as the header says")
    return data[:-1]


def read_training_log(path: str | os.PathLike[str]) -> TrainingLog:
    """Reads a log such as `inlining.log`. One that is cut short is read up to the cut, with a warning."""
    with open(path, "rb") as file:
        try:
            return _read(file, os.fspath(path), os.fstat(file.fileno()).st_size)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise Error(f"{os.fspath(path)} is not a training log, or is damaged: {error}") from error


def _read(file: IO[bytes], path: str, size: int) -> TrainingLog:
    line = file.readline()
    if line.endswith(b"\r\n"):
        raise ValueError("its line ends were changed to CRLF; copy it again as binary")
    header = json.loads(line)
    if header.get("nnc_format", 0) > _FORMAT:
        raise Error(
            f"{path} has format version {header['nnc_format']}, and this package reads up to {_FORMAT}: upgrade nnc"
        )
    features = _record_dtype(header["features"])
    score = _record_dtype([header["score"]]) if header.get("score") else None
    observed, scored, context = bytearray(), bytearray(), ""
    contexts: list[str] = []
    sites: list[str] = []
    try:
        while file.tell() < size:
            event = _event(file)
            if "context" in event:
                context = event["context"]
            elif "observation" in event:
                values = _tensors(file, features)
                if score is not None:
                    if _event(file).get("outcome") != event["observation"]:
                        raise ValueError(f"observation {event['observation']} is not followed by its outcome")
                    scored += _tensors(file, score)
                observed += values
                contexts.append(context)
                sites.append(event.get("site", ""))
            elif event.get("features") != header["features"]:
                raise ValueError("expected a context or an observation")
    except _Cut:
        warnings.warn(f"{path} is cut short; using the {len(sites)} records before the cut", stacklevel=3)
    rows = np.frombuffer(observed, features)
    rewards = None if score is None else np.frombuffer(scored, score)[header["score"]["name"]].ravel()
    return TrainingLog({name: rows[name].copy() for name in features.names or ()}, rewards, contexts, sites)
