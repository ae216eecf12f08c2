"""Whole graphs against ONNX Runtime: control flow, functions, stages and exported networks."""

import os
import subprocess
from pathlib import Path

import pytest

from graphcases import control, sweeps

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
WRITTEN = control.cases() | sweeps.cases()
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason=f"third-party test data is absent from {DATA}")


def check(*arguments):
    result = subprocess.run([os.environ["NNC"], "check", *arguments], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("name", WRITTEN)
def test_written(name, tmp_path):
    WRITTEN[name].write(tmp_path)
    check(tmp_path, "-tolerance=1e-4", "-backend=interpreter")
    check(tmp_path, "-tolerance=1e-4")


@pytest.mark.parametrize("draw", sweeps.DRAWS)
def test_wide_sweep_on_the_interpreter(draw, tmp_path):
    sweeps.sweep(draw, 1, 200).write(tmp_path)
    check(tmp_path, "-tolerance=1e-4", "-backend=interpreter")


@pytest.mark.parametrize(
    ("family", "dynamo"),
    [(family, False) for family in ("deberta", "t5", "wav2vec2", "swin", "decoder", "recurrent", "scripted", "mask_rcnn")]
    + [(family, True) for family in ("llama", "swin", "decoder")],
)
def test_exported(family, dynamo, tmp_path):
    exported = pytest.importorskip("graphcases.exported", exc_type=ModuleNotFoundError)
    exported.exported(getattr(exported, family), dynamo).write(tmp_path)
    check(tmp_path, "-tolerance=1e-4")


@needs_data
def test_stored_cases():
    cases = sorted((DATA / "onnx-cases").iterdir())
    assert cases
    check(*cases, "-backend=interpreter")
    check(*cases)
