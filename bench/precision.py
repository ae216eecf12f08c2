"""Measures -max-error on pretrained models: its speed against float, and its error on inputs that it never saw.

Pictures are random crops of a few photographs, and sentences come from the manual. The models for sound and files get
generated inputs. Exits with status 1 if a goal is missed. The models come from models.py.
"""

from __future__ import annotations

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

import numpy as np
from PIL import Image

import engines
import latency
import memory
import suite
from tables import Table

Draw = Callable[[np.random.Generator], suite.Feed]
LEAST_SPEEDS = {0.01: 2.0, 0.05: 2.5}  # over ONNX Runtime's float, by geometric mean
MEANS, DEVIATIONS = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


def crops(name: str, side: int, scale: Callable[[suite.Array], suite.Array], mode: str = "RGB") -> Draw:
    photographs = sorted((suite.THIRD_PARTY.parent / "images" / "imagenet").glob("*.png"))

    def draw(rng: np.random.Generator) -> suite.Feed:
        picture = Image.open(photographs[rng.integers(len(photographs))]).convert(mode)
        size = int(min(picture.size) * rng.uniform(0.5, 1))
        left, top = (int(rng.integers(extent - size + 1)) for extent in picture.size)
        levels = (
            np.atleast_3d(np.asarray(picture.crop((left, top, left + size, top + size)).resize((side, side)))) / 255
        )
        planes = scale(levels[:, :: rng.choice([1, -1])]).transpose(2, 0, 1)
        return {name: np.ascontiguousarray(planes[None], np.float32)}

    return draw


@cache
def manual_tokens() -> list[int]:
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(suite.MINILM[0], "tokenizer.json", revision=suite.MINILM[1]))
    tokenizer.no_truncation()
    tokenizer.no_padding()
    text = " ".join(page.read_text() for page in sorted(suite.ROOT.glob("docs/how-to/*.md")))
    return list(tokenizer.encode(re.sub(r"```.*?```", "", text, flags=re.DOTALL)).ids)


def sentences(rng: np.random.Generator) -> suite.Feed:
    first, last, start = 101, 102, rng.integers(1, len(manual_tokens()) - 128)
    ids = np.array([[first, *manual_tokens()[start : start + 126], last]])
    return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}


def generated(name: str) -> Draw:
    return lambda rng: suite.MODELS[name].inputs(rng, 1)


DRAWS: dict[str, Draw] = {
    "resnet18": crops("input", 224, lambda x: (x - MEANS) / DEVIATIONS),
    "resnet50": crops("input", 224, lambda x: (x - MEANS) / DEVIATIONS),
    "vit_b_16": crops("pixel_values", 224, lambda x: 2 * x - 1),
    "yunet_n_320": crops("input", 320, lambda x: 255 * x[..., ::-1]),
    "super_resolution": crops("input", 224, lambda x: x, "L"),
    "minilm": sentences,
    "magika_v3_3": generated("magika_v3_3"),
    "dtln_1": generated("dtln_1"),
}


def error(got: Sequence[Sequence[suite.Array]], want: Sequence[Sequence[suite.Array]]) -> float:
    """Takes the outputs of each sample."""
    pairs = zip(zip(*got, strict=True), zip(*want, strict=True), strict=True)
    return max(float(np.sqrt(np.mean(np.square(np.subtract(a, b)))) / np.std(b)) for a, b in pairs)


def write_samples(name: str, folder: Path, count: int, rng: np.random.Generator) -> None:
    folder.mkdir(parents=True)
    for number in range(count):
        np.savez(folder / f"{number:03}.npz", **DRAWS[name](rng))  # type: ignore[arg-type]


def measure(name: str, budget: float, scratch: Path, args: argparse.Namespace) -> tuple[list[Any], float, float, float]:
    path, rng = memory.MODELS[name].path(), np.random.default_rng(0)
    write_samples(name, scratch / "samples", args.samples, rng)
    fresh = [DRAWS[name](rng) for _ in range(args.samples)]
    flags = [f"-samples={scratch / 'samples'}", f"-max-error={budget}", f"-threads={args.threads}", "-json"]
    shapes = [f"-shape={port}={','.join(map(str, x.shape))}" for port, x in fresh[0].items()]
    start = time.perf_counter()
    printed = subprocess.run(["nnc", path, *flags, *shapes, "-o", scratch / "mix"], stdout=subprocess.PIPE, check=True)
    seconds, report = time.perf_counter() - start, json.loads(printed.stdout)["plans"][-1]["quantization"]
    subprocess.run(["nnc", path, *flags[2:], *shapes, "-o", scratch / "float"], stdout=subprocess.PIPE, check=True)

    feed = dict(fresh[0])
    runs = {kind: engines.nnc(scratch / kind, feed, args.threads) for kind in ("mix", "float")}
    runs["peer"] = engines.onnxruntime(path, feed, args.threads)
    got, want = [], []
    for sample in fresh:
        feed.update(sample)
        got.append(runs["mix"]())
        want.append(runs["peer"]())
    times = latency.alternate(runs, args.rounds)
    over_float, over_peer = (median(latency.ratios(times[other], times["mix"])) for other in ("float", "peer"))
    lowered = sum(layer["form"] != "float32" for layer in report["layers"])
    cells = [f"{lowered} of {len(report['layers'])}", report["budget"]["runs"], f"{seconds:.0f}"]
    return cells, error(got, want), over_float if lowered else 1, over_peer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(DRAWS))
    parser.add_argument("--budgets", type=float, nargs="+", default=list(LEAST_SPEEDS))
    parser.add_argument("--samples", type=int, default=32)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--corpus", type=Path, help="only put the models and their samples here, for nnc train")
    args, misses = parser.parse_args(), 0
    if args.corpus:
        for name in args.models:
            write_samples(name, args.corpus / f"{name}.onnx.samples", args.samples, np.random.default_rng(0))
            (args.corpus / f"{name}.onnx").symlink_to(memory.MODELS[name].path())
        return
    for budget in args.budgets:
        print(f"\nWithin {budget:.0%}:")
        table = Table("Model", "Layers lowered", "Runs", "Seconds", "Fresh error", "Over float", "Over ONNX Runtime")
        speeds = []
        for name in args.models:
            with tempfile.TemporaryDirectory() as scratch:
                cells, found, over_float, over_peer = measure(name, budget, Path(scratch), args)
            speeds.append(over_peer)
            cells += [f"{found:.2%}", f"{over_float:.2f}", f"{over_peer:.2f}"]
            table.row(name, *cells, budget=found <= budget, speed=over_float >= 1)
        print(f"\nGeometric mean over ONNX Runtime: {geometric_mean(speeds):.2f}")
        misses += table.misses + (geometric_mean(speeds) < LEAST_SPEEDS.get(budget, 0))
    sys.exit(misses > 0)


if __name__ == "__main__":
    main()
