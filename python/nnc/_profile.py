"""Profiles a float model on sample inputs, for quantisation."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ._errors import InvalidArgument
from ._save import model_file, run_compile, save_feed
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
    import tempfile

    from ._child import command_line

    if isinstance(samples, (Mapping, np.ndarray, str, bytes)):
        raise InvalidArgument("samples is a list of feeds, as in [{'input': x}]")
    if hasattr(samples, "get_next"):
        samples = iter(samples.get_next, None)
    with tempfile.TemporaryDirectory(prefix="nnc-profile-") as folder:
        model = model_file(path_or_bytes, folder)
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
            save_feed(os.path.join(folder, f"sample-{count:08}.npz"), sample, f"sample {count}")
        if count == 0:
            raise InvalidArgument("there are no samples")
        run_compile(arguments, folder)
