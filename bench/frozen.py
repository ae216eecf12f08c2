"""The test set of the policies. Nothing may be trained, chosen or mended by it; a set that was is to be replaced."""

from __future__ import annotations

from pathlib import Path

import models
import suite

# Architectures from torchvision and timm, with seeded weights. No objective here depends on the weights' values.
ARCHITECTURES = [
    "mnasnet0_5",
    "regnet_y_400mf",
    "googlenet",
    "ghostnet_050",
    "lcnet_050",
    "mobilevit_xxs",
    "edgenext_xx_small",
]
# Trained models. The heuristics were developed with these at hand, which can only favour the rule.
FILES = [
    suite.THIRD_PARTY / "mnist_cntk.onnx",
    suite.THIRD_PARTY / "dtln_1.onnx",
    suite.THIRD_PARTY.parent / "tflite" / "pretrainedResnet.tflite",
]
# Debian's source packages in C++, each with its library's target and its options for CMake.
PROJECTS = {
    "fmtlib": ("fmt", "-DFMT_TEST=OFF -DFMT_DOC=OFF"),
    "imath": ("Imath", "-DBUILD_TESTING=OFF"),
    "libebml": ("ebml", ""),
    "recastnavigation": (
        "Recast",
        "-DRECASTNAVIGATION_DEMO=OFF -DRECASTNAVIGATION_TESTS=OFF -DRECASTNAVIGATION_EXAMPLES=OFF",
    ),
    "snappy": ("snappy-static", "-DSNAPPY_BUILD_TESTS=OFF -DSNAPPY_BUILD_BENCHMARKS=OFF"),
    "uchardet": ("libuchardet", ""),
}


def model_files() -> list[Path]:
    """Returns the files of all the models, and makes those that the cache lacks."""
    made = [suite.Model(name, suite.image("input", 3, 224), suite.made_models()) for name in ARCHITECTURES]
    for model in made:
        models.make(model, 1, "torchscript")
    return [model.path() for model in made] + FILES
