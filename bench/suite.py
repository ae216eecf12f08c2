"""The benchmark's models: where their files are, what they are fed, and when a result is right."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]
Feed = dict[str, Array]
Inputs = Callable[[np.random.Generator, int], Feed]  # from a generator and a batch size

ROOT = Path(__file__).resolve().parent.parent
THIRD_PARTY = ROOT.parent / "shared" / "data" / "models"
EXPORTERS = ["torchscript", "dynamo"]
RELATIVE_TOLERANCE = 1e-3
ABSOLUTE_TOLERANCE = 1e-6

# Repositories on Hugging Face, each with its revision.
MINILM = ("Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9")
PIPER = ("rhasspy/piper-voices", "787e2bde51f316fdd6727dbe37b765f37c766413")


def made_models() -> Path:
    """The folder that models.py fills. Its number goes up whenever a recipe changes."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("NNC_MODELS") or cache / "nnc-models-1")


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """Gives a file to write, in a scratch folder of its own. It becomes path only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        draft = Path(scratch, path.name)
        yield draft
        draft.replace(path)


def pictures(rng: np.random.Generator, shape: Sequence[int]) -> Array:
    """Noise at several scales, about unit size. To a network that pools, all white noise looks alike."""
    batch, channels, height, width = shape
    total = np.zeros(shape)
    for cell in (1, 4, 16, 64, 256):
        coarse = rng.standard_normal((batch, channels, -(-height // cell), -(-width // cell)))
        coarse *= rng.uniform(0.1, 0.8, (batch, 1, 1, 1))
        total += coarse.repeat(cell, 2)[:, :, :height].repeat(cell, 3)[..., :width]
    return total.astype(np.float32)


def image(name: str, channels: int, size: int, top: float | None = None, dtype: str = "float32") -> Inputs:
    """One picture input: normalised, or with pixels from 0 to top."""

    def inputs(rng: np.random.Generator, batch: int) -> Feed:
        x = pictures(rng, (batch, channels, size, size))
        return {name: (x if top is None else np.clip(x / 4 + 0.5, 0, 1) * top).astype(dtype)}

    return inputs


def sentence(rng: np.random.Generator, batch: int) -> Feed:
    ids = rng.integers(1000, 30000, (batch, 128), dtype=np.int64)
    return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}


def voice(rng: np.random.Generator, batch: int) -> Feed:
    return {
        "input": rng.uniform(-0.5, 0.5, (batch, 576)).astype(np.float32),
        "state": rng.uniform(-0.5, 0.5, (2, batch, 128)).astype(np.float32),
        "sr": np.array(16000, np.int64),
    }


def spectrum(rng: np.random.Generator, batch: int) -> Feed:
    return {
        "input_2": rng.uniform(0, 2, (batch, 1, 257)).astype(np.float32),
        "input_3": rng.uniform(-0.5, 0.5, (batch, 2, 128, 2)).astype(np.float32),
    }


def text(rng: np.random.Generator, batch: int) -> Feed:
    """A jumble of several languages. Random bytes would all be given the same class."""
    words = "def |return |int |<a>|</a>|{|}|;\n|\n|# |the |x = |1, |(|)|let |: |import |$|end ".split("|")
    chances = rng.dirichlet(np.ones(len(words)))
    rows = [list("".join(rng.choice(words, 2048, p=chances)).encode()[:2048]) for _ in range(batch)]
    return {"bytes": np.array(rows, np.int32)}


def uniform(name: str, width: int, low: int, high: int, dtype: str) -> Inputs:
    return lambda rng, batch: {name: rng.uniform(low, high, (batch, width)).astype(dtype)}


@dataclass(frozen=True)
class Model:
    name: str
    inputs: Inputs
    folder: Path
    batches: str = "one"  # "one"; "any", in the same file; or "exported", with a file for each size

    def path(self, batch: int = 1, exporter: str = "torchscript") -> Path:
        variant = ""
        if self.batches == "exported":
            variant = (f".batch{batch}" if batch > 1 else "") + (".dynamo" if exporter == "dynamo" else "")
        return self.folder / f"{self.name}{variant}.onnx"

    def feed(self, seed: int = 0, batch: int = 1) -> Feed:
        return self.inputs(np.random.default_rng(seed), batch)


CLASSIFIERS = [
    "resnet18",
    "resnet50",
    "mobilenet_v2",
    "mobilenet_v3_small",
    "efficientnet_b0",
    "squeezenet1_1",
    "shufflenet_v2_x1_0",
    "convnext_tiny",
]
MADE = [
    *(Model(name, image("input", 3, 224), made_models(), "exported") for name in CLASSIFIERS),
    Model("minilm", sentence, made_models(), "any"),
]
SUITE = [
    *MADE,
    Model("yunet_n_320", image("input", 3, 320, 255), THIRD_PARTY),
    Model("super_resolution", image("input", 1, 224, 1), THIRD_PARTY),
    Model("silero_vad", voice, THIRD_PARTY, "any"),
    Model("magika_v3_3", text, THIRD_PARTY, "any"),
    Model("dtln_1", spectrum, THIRD_PARTY),
]
OTHERS = [
    Model("mnist_cntk", image("Input3", 1, 28, 255), THIRD_PARTY),
    Model("mobilenet_v2_035_128", image("input_1", 3, 128), THIRD_PARTY),
    Model("micro_kws_qdq", uniform("serving_default_input:0", 1960, 0, 26, "float32"), THIRD_PARTY),
    Model("squeezenet_fp16", image("data_0", 3, 224, 255, "float16"), THIRD_PARTY),
    Model("style_candy", image("inputImage", 3, 720, 255), THIRD_PARTY),
    Model("bidi_lstm", uniform("input", 32, 32, 127, "uint8"), THIRD_PARTY),
]
MODELS = {model.name: model for model in SUITE + OTHERS}


def error(got: Sequence[Array], want: Sequence[Array]) -> float:
    """The worst difference in any output, as a share of what is allowed there: above 1 is wrong."""
    if [(x.shape, x.dtype) for x in got] != [(x.shape, x.dtype) for x in want]:
        return np.inf
    worst = 0.0
    for x, y in zip(got, want, strict=True):
        if y.dtype.kind != "f":
            worst = max(worst, 0 if np.array_equal(x, y) else np.inf)
            continue
        finite = np.isfinite(y)
        if not (np.array_equal(x[~finite], y[~finite], equal_nan=True) and np.isfinite(x[finite]).all()):
            return np.inf
        x, y = x[finite].astype(np.float64), y[finite].astype(np.float64)
        allowed = RELATIVE_TOLERANCE * np.abs(y).max(initial=0) + ABSOLUTE_TOLERANCE
        worst = max(worst, float(np.abs(x - y).max(initial=0) / allowed))
    return worst
