"""Builds a saved folder from its sources with AddressSanitizer and UBSan, and runs it."""

from __future__ import annotations

import json
import os
import shlex
import subprocess
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from suite import Array, Feed

# UBSan's checks of pointers double the time to compile, and AddressSanitizer covers them.
FLAGS = "-O1 -fsanitize=address,undefined -fno-sanitize=null,pointer-overflow,object-size -fno-sanitize-recover=all"


def run(folder: Path, feed: Feed, like: Sequence[Array], threads: int) -> list[Array]:
    """The outputs take their types from like."""
    manifest = json.loads((folder / "nnc.json").read_text())
    name, arrays = manifest["name"], [feed[port["name"]] for port in manifest["inputs"]]
    source = folder / f"{name}.c"
    recipe = next(line for line in source.read_text().splitlines() if line.startswith("//   cc "))
    compiler = [*shlex.split(recipe[2:].partition(" -shared")[0]), *FLAGS.split(), "-Iruntime", "-Ikernels"]
    inputs = ", ".join(
        f"{{NNC_{x.dtype.name.upper()}, {x.ndim}, (int64_t[]){{{', '.join(map(str, (*x.shape, 0)))}}}, 0, {x.nbytes}}}"
        for x in arrays
    )
    defines = {"MODEL(f)": f"{name}_##f", "INPUTS": inputs, "OUTPUTS": len(like)}
    defines["ARENA_BYTES"] = manifest["plans"][-1]["arena_bytes"]
    with tempfile.TemporaryDirectory() as scratch:

        def build(path: Path) -> Path:
            built = Path(scratch, f"{path.stem}.o")
            subprocess.run([*compiler, "-c", path, "-o", built], cwd=folder, check=True)
            return built

        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            objects = list(pool.map(build, [source, *folder.glob("*/*.c")]))
        main = ["-include", f"{name}.h", *(f"-D{macro}={text}" for macro, text in defines.items())]
        program, harness = Path(scratch, "program"), Path(__file__).with_suffix(".c")
        subprocess.run([*compiler, *main, harness, *objects, "-o", program, "-lm", "-pthread"], cwd=folder, check=True)
        printed = subprocess.check_output(
            [program, folder / f"{name}.weights", str(threads)],
            input=b"".join(x.tobytes() for x in arrays),
            env={"ASAN_OPTIONS": "detect_leaks=0"},
        )
    starts = np.cumsum([0, *(y.nbytes for y in like)])
    return [np.frombuffer(printed, y.dtype, y.size, at).reshape(y.shape) for y, at in zip(like, starts, strict=False)]
