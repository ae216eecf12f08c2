"""ONNX Runtime's own int8 forms of a model, and the choice of the one to compare with."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path
from statistics import median
from sys import stderr
from typing import Any

import numpy as np

import engines
import latency
import suite

MODELS = ["resnet18", "resnet50", "mobilenet_v2", "minilm"]
CALIBRATION_SEEDS = range(100, 116)
TEST_SEEDS = range(8)

# Types of the activations and weights, and whether the weights keep to 7 bits. Without VNNI, ONNX Runtime's products
# of uint8 and int8 can saturate, and its manual advises either 7 bits or uint8 weights.
FORMS = {
    "u8s8": ("QUInt8", "QInt8", False),
    "u8s7": ("QUInt8", "QInt8", True),
    "u8u8": ("QUInt8", "QUInt8", False),
    "s8s8": ("QInt8", "QInt8", False),
}


def calibration(model: suite.Model) -> Iterator[suite.Feed]:
    return (model.feed(seed) for seed in CALIBRATION_SEEDS)


def recipes(model: suite.Model) -> list[str]:
    if model.name != "minilm":
        return [f"static-{form}" for form in FORMS]
    return ["static-u8s7", *(f"{way}-{form}" for way in ("dynamic", "fused") for form in ("u8s8", "u8s7", "u8u8"))]


def quantize(model: suite.Model, recipe: str, prepared: Path, path: Path) -> None:
    """Weights are per channel. A fused form is a dynamic one, after ONNX Runtime's optimiser for transformers."""
    import onnx
    from onnxruntime import quantization

    way, form = recipe.split("-")
    activations, weights, seven_bits = FORMS[form]
    settings: dict[str, Any] = {
        "per_channel": True,
        "reduce_range": seven_bits,
        "weight_type": quantization.QuantType[weights],
    }
    if way == "fused":
        from onnxruntime.transformers.optimizer import optimize_model

        optimize_model(str(model.path()), opt_level=0).save_model_to_file(str(prepared))
        settings["extra_options"] = {"DefaultTensorType": 1}
    else:
        # Scales for each channel need opset 13.
        onnx.save(onnx.version_converter.convert_version(onnx.load(model.path()), 17), prepared)
        quantization.quant_pre_process(prepared, prepared, skip_symbolic_shape=True)
    if model.name == "minilm":
        settings["op_types_to_quantize"] = [
            "MatMul",
            "Attention",
        ]  # its embeddings would lose accuracy and gain no time
    if way != "static":
        quantization.quantize_dynamic(prepared, path, **settings)
        return
    feeds = calibration(model)

    class Reader(quantization.CalibrationDataReader):
        def get_next(self) -> suite.Feed | None:
            return next(feeds, None)

    quantization.quantize_static(
        prepared, path, Reader(), activation_type=quantization.QuantType[activations], **settings
    )


def made(model: suite.Model, recipe: str) -> Path:
    path = suite.made_models() / "int8" / f"{model.name}.{recipe}.onnx"
    if not path.exists():
        print(f"making {path.name}", file=stderr, flush=True)
        logging.disable(logging.WARNING)
        with suite.drafting(path) as draft, redirect_stdout(stderr):
            quantize(model, recipe, draft.with_name("prepared.onnx"), draft)
    return path


def outputs(model: suite.Model, feed: suite.Feed, run: engines.Run) -> suite.Array:
    """The first output of a run that reads feed, on the test inputs. None of them was used to calibrate."""
    results = []
    for seed in TEST_SEEDS:
        feed.update(model.feed(seed))
        results.append(run()[0].astype(np.float64))
    return np.stack(results)


def error(got: suite.Array, want: suite.Array) -> float:
    """The root of the mean squared difference, as a percentage of that of the float results about their mean."""
    return float(100 * np.sqrt(np.mean((got - want) ** 2)) / want.std())


def best(model: suite.Model, threads: int, want: suite.Array) -> str:
    """The fastest recipe with at most twice the least error, or a more accurate one that is within 5% as fast."""
    paths = {recipe: made(model, recipe) for recipe in recipes(model)}
    feed = model.feed()
    runs = {recipe: engines.onnxruntime(path, feed, threads) for recipe, path in paths.items()}
    errors = {recipe: error(outputs(model, feed, run), want) for recipe, run in runs.items()}
    seconds = {recipe: median(blocks) for recipe, blocks in latency.alternate(runs, 3).items()}
    for recipe in paths:
        print(f"  onnxruntime {recipe}: {1e3 * seconds[recipe]:.2f} ms, error {errors[recipe]:.2f}%", file=stderr)
    correct = [recipe for recipe in paths if errors[recipe] <= 2 * min(errors.values())]
    fastest = min(seconds[recipe] for recipe in correct)
    return min((recipe for recipe in correct if seconds[recipe] <= 1.05 * fastest), key=errors.__getitem__)
