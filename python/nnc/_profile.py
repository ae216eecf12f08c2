"""Profiles a float model on sample inputs, for quantisation."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ._save import model_file, run_compile, save_samples
from ._session import Path


def profile(
    path_or_bytes: Path | bytes,
    samples: Iterable[Mapping[str, Any]] | Path,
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

    with tempfile.TemporaryDirectory(prefix="nnc-profile-") as folder:
        model = model_file(path_or_bytes, folder)
        flags = {
            "samples": save_samples(folder, samples),
            "dump-profile": output,
            "weights": weights,
            "num-histogram-bins": num_histogram_bins,
            "threads": threads,
            "cc": cc,
        }
        run_compile(command_line(flags, model), folder)
