"""Compiles a model to a folder, by running `nnc compile`."""

from __future__ import annotations

import contextlib
import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ._errors import Error, InvalidArgument
from ._ports import Json
from ._session import Path


def compile(
    model: Path | bytes,
    out: Path,
    *,
    dims: Mapping[str, int | str | Sequence[int]] | None = None,
    shapes: Mapping[str, Sequence[int]] | None = None,
    inputs: Mapping[str, Any] | None = None,
    samples: Iterable[Mapping[str, Any]] | Path | None = None,
    debug: bool = False,
    **options: Any,
) -> Json:
    """Writes the folder of `nnc MODEL -o OUT`, and returns the summary that `-json` prints.

    `InferenceSession(out)` then needs neither `nnc` nor a C compiler. `dims`, `shapes`, `inputs` and `debug` stand for
    `-dim`, `-shape`, `-input` and `-g`. Any other option is the flag of that name, as `load_profile` is
    `-load-profile`.
    """
    import tempfile

    from ._child import command_line

    named = []
    for option, flag, values in (("dims", "dim", dims), ("shapes", "shape", shapes)):
        if values is not None and not isinstance(values, Mapping):
            raise InvalidArgument(f"{option} is a mapping from names, not a {type(values).__name__}")
        named += [f"-{flag}={name}={_spell(value)}" for name, value in (values or {}).items()]
    flags = {name.replace("_", "-"): _spell(value) for name, value in options.items()}
    flags |= {"output": os.fsdecode(out), "g": "true" if debug else None}
    with tempfile.TemporaryDirectory(prefix="nnc-compile-") as folder:
        if inputs is not None:
            feed = os.path.join(folder, "inputs.npz")
            save_feed(feed, inputs, "inputs")
            named.append(f"-input={feed}")
        if samples is not None:
            flags["samples"] = save_samples(folder, samples)
        path = model_file(model, folder)
        printed, notes = run_compile(["-json", *named, *command_line(flags, path)], folder)
    if notes:
        print(notes, file=sys.stderr)
    summary: Json = json.loads(printed)
    summary["model"] = path.removeprefix(folder + os.sep)
    return summary


def _spell(value: object) -> str | None:
    if value is None:
        return None
    if isinstance(value, (str, bytes, os.PathLike)):
        return os.fsdecode(value)
    if isinstance(value, (bool, np.bool_)):
        return str(value).lower()
    return ",".join(map(str, value)) if isinstance(value, Iterable) else str(value)


def model_file(path_or_bytes: Path | bytes, folder: str) -> str:
    """Returns the model's path, which for bytes is a new file in the folder."""
    from ._model import require

    if isinstance(path_or_bytes, (bytes, bytearray, memoryview)):
        path = os.path.join(folder, "model.onnx")
        with open(path, "wb") as file:
            file.write(path_or_bytes)
    else:
        require(path := os.fspath(path_or_bytes))
    return path


def save_feed(path: str, feed: Mapping[str, Any], label: str) -> None:
    """Unlike numpy.savez, this takes any name for an array."""
    import zipfile

    if not isinstance(feed, Mapping):
        raise InvalidArgument(f"{label} is a {type(feed).__name__}, not a mapping from input names to arrays")
    with zipfile.ZipFile(path, "w") as archive:
        for name, value in feed.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                np.save(file, np.asarray(value), allow_pickle=False)


def save_samples(folder: str, samples: Any) -> str:
    """Returns the path of the samples, which for feeds is a new folder within that one."""
    if isinstance(samples, (str, os.PathLike)):
        return os.fsdecode(samples)
    if isinstance(samples, (Mapping, np.ndarray, bytes)):
        raise InvalidArgument("samples is a list of feeds, as in [{'input': x}]")
    if hasattr(samples, "get_next"):
        samples = iter(samples.get_next, None)
    os.mkdir(path := os.path.join(folder, "samples"))
    count = 0
    for count, sample in enumerate(samples, 1):
        save_feed(os.path.join(path, f"sample-{count:08}.npz"), sample, f"sample {count}")
    if count == 0:
        raise InvalidArgument("there are no samples")
    return path


def run_compile(arguments: Sequence[str], folder: str) -> tuple[str, str]:
    """Returns the command's result and its notes, which do not name the temporary folder that holds its inputs."""
    import subprocess
    import tempfile

    from ._child import cannot_start, environment, program

    notes = []
    with tempfile.TemporaryFile("w+", encoding="utf-8") as printed, _progress_line() as show:
        try:
            process = subprocess.Popen(
                [program(), "compile", *arguments],
                stdout=printed,
                stderr=subprocess.PIPE,
                env=environment(),
                text=True,
                errors="replace",
            )
        except FileNotFoundError as error:
            raise cannot_start(error) from error
        with process:
            try:
                show("nnc: compiling")
                for line in process.stderr or ():
                    if line.startswith("nnc: built "):
                        show(line.strip())
                    else:
                        notes.append(line.replace(folder + os.sep, ""))
            except BaseException:
                process.terminate()  # on which it leaves the output as it was
                process.communicate()
                raise
        printed.seek(0)
        result = printed.read()
    message = "".join(notes).strip()
    if process.returncode != 0:
        if arguments[-1].startswith(folder) and "external data" in message:
            message += "; a model with external data must be given by its path"
        failure = InvalidArgument if process.returncode == 2 else Error
        raise failure(message or f"nnc ended with status {process.returncode}")
    return result, message


@contextlib.contextmanager
def _progress_line() -> Iterator[Callable[[str], None]]:
    """Gives a function that writes over one line of a terminal, and does nothing elsewhere."""
    is_terminal = sys.stderr is not None and sys.stderr.isatty() and os.environ.get("TERM") != "dumb"

    def show(text: str) -> None:
        if is_terminal:
            print(f"\r\x1b[K{text}", end="", file=sys.stderr, flush=True)

    try:
        yield show
    finally:
        show("")
