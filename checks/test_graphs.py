"""Whole graphs against ONNX Runtime: control flow, functions, stages and exported networks."""

import hashlib
import importlib.metadata
import os
import shutil
import subprocess
from pathlib import Path

import pytest

import suite
import testenv
from graphcases import control, sweeps

WRITTEN = control.cases() | sweeps.cases()
SCRIPTED = ("deberta", "t5", "wav2vec2", "swin", "decoder", "recurrent", "scripted", "mask_rcnn")
EXPORTED = [(family, False) for family in SCRIPTED] + [(family, True) for family in ("llama", "swin", "decoder")]


def check(*arguments):
    result = subprocess.run([os.environ["NNC"], "check", *arguments], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize(("name", "backend"), testenv.on_both_backends(6, WRITTEN))
def test_written(name, backend, tmp_path):
    WRITTEN[name].write(tmp_path)
    check(tmp_path, "-tolerance=1e-4", f"-backend={backend}")


@pytest.mark.parametrize("draw", sweeps.DRAWS)
def test_wide_sweep_on_the_interpreter(draw, tmp_path):
    sweeps.sweep(draw, 1, 200).write(tmp_path)
    check(tmp_path, "-tolerance=1e-4", "-backend=interpreter")


def archive_of(family, dynamo):
    """Where an export is kept. Its name changes with the recipes and with the tools that make and judge it."""
    recipes = [(Path(control.__file__).parent / name).read_text() for name in ("exported.py", "case.py")]
    tools = ("torch", "torchvision", "transformers", "onnx", "onnxscript", "onnxruntime")
    key = hashlib.sha256(repr([*recipes, *map(importlib.metadata.version, tools)]).encode()).hexdigest()[:16]
    return suite.made_models() / "graphcases" / f"{family}{'.dynamo' * dynamo}.{key}.tar"


@pytest.mark.parametrize(("family", "dynamo"), testenv.cases(EXPORTED, quick=[("t5", False)]))
def test_exported(family, dynamo, tmp_path):
    archive = archive_of(family, dynamo)
    if archive.exists():
        shutil.unpack_archive(archive, tmp_path, filter="data")
    else:
        from graphcases import exported  # importing PyTorch takes seconds

        exported.exported(getattr(exported, family), dynamo).write(tmp_path)
        with suite.drafting(archive) as draft:
            shutil.make_archive(draft.with_suffix(""), "tar", tmp_path)
    check(tmp_path, "-tolerance=1e-4")


def test_stored_cases():
    cases = sorted(testenv.present(testenv.DATA / "onnx-cases").iterdir())
    assert cases
    check(*cases, "-backend=interpreter")
    check(*cases)
