"""Profiles a float model on sample inputs, for quantisation."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ._errors import Error, InvalidArgument
from ._session import Path


def profile(
    path_or_bytes: Path | bytes,
    samples: Iterable[Mapping[str, Any]],
    output: Path,
    *,
    weights: Path | None = None,
    num_histogram_bins: int | None = None,
    threads: int | None = None,
    cc: Path | None = None,
) -> None:
    """Runs a model on each sample, and writes the profile that `InferenceSession(load_profile=...)` takes.

    A sample is a feed, as `InferenceSession.run` takes it, and samples may differ in shape. An object with `get_next`,
    such as onnxruntime's CalibrationDataReader, will do too. The samples pass through a temporary folder.
    """
    import subprocess
    import tempfile

    from ._child import cannot_start, command_line, program
    from ._model import require

    if isinstance(samples, (Mapping, np.ndarray, str, bytes)):
        raise InvalidArgument("samples is a list of feeds, as in [{'input': x}]")
    if hasattr(samples, "get_next"):
        samples = iter(samples.get_next, None)
    with tempfile.TemporaryDirectory(prefix="nnc-profile-") as folder:
        if isinstance(path_or_bytes, (bytes, bytearray, memoryview)):
            model = os.path.join(folder, "model.onnx")
            with open(model, "wb") as file:
                file.write(path_or_bytes)
        else:
            model = os.fspath(path_or_bytes)
            require(model)
        flags = {
            "samples": folder,
            "dump-profile": output,
            "weights": weights,
            "num-histogram-bins": num_histogram_bins,
            "threads": threads,
            "cc": cc,
        }
        arguments = command_line(flags, model)
        count = 0
        for count, sample in enumerate(samples, 1):
            _save(os.path.join(folder, f"sample-{count:08}.npz"), sample, count)
        if count == 0:
            raise InvalidArgument("there are no samples")
        try:
            done = subprocess.run([program(), "compile", *arguments], capture_output=True, text=True, errors="replace")
        except FileNotFoundError as error:
            raise cannot_start(error) from error
        if done.returncode != 0:
            message = done.stderr.replace(folder + os.sep, "").strip() or f"nnc ended with status {done.returncode}"
            if model.startswith(folder) and "external data" in message:
                message += "; a model with external data must be given by its path"
            raise (InvalidArgument if done.returncode == 2 else Error)(message)


def _save(path: str, sample: Mapping[str, Any], number: int) -> None:
    """Unlike numpy.savez, this takes any name for an array."""
    import zipfile

    if not isinstance(sample, Mapping):
        raise InvalidArgument(f"sample {number} is a {type(sample).__name__}, not a mapping from input names to arrays")
    with zipfile.ZipFile(path, "w") as archive:
        for name, value in sample.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                np.save(file, np.asarray(value), allow_pickle=False)
