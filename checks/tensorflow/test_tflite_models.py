"""Third-party TensorFlow Lite models against LiteRT's reference kernels, here and on emulated boards."""

import shutil
import subprocess

import numpy as np
import pytest

import litert
import testenv

FOLDER = testenv.DATA / "tflite"
INT8 = ["kws_ref_model", "ad01_int8", "pretrainedResnet_quant", "vww_96_int8", "micro_speech_quantized"]
ON_BOARDS = [(name, core) for name in INT8 for core in ("cortex-m4", "cortex-m55")]


@pytest.mark.parametrize(
    "name", testenv.cases([*INT8, "pretrainedResnet", "trained_lstm"], ["vww_96_int8", "trained_lstm"])
)
def test_a_model_matches_here(name):
    litert.assert_matches(testenv.present(FOLDER / f"{name}.tflite"))


@pytest.mark.parametrize(("name", "core"), testenv.cases(ON_BOARDS, quick=ON_BOARDS[:2]))
def test_a_model_matches_on_a_board(name, core, tmp_path):
    shutil.which("qemu-system-arm") or pytest.skip("qemu-system-arm is not on PATH")
    path = testenv.present(FOLDER / f"{name}.tflite")
    interpreter = litert.reference(path)
    subprocess.run(["nnc", path, f"-target={core}", "-o", tmp_path / "out"], check=True)
    for seed in range(2):
        np.savez(tmp_path / "x.npz", **(feed := litert.draw(interpreter, seed)))
        subprocess.run(["nnc", "run", "out", "-input=x.npz", "-o", "y.npz"], cwd=tmp_path, check=True)
        litert.assert_near(list(np.load(tmp_path / "y.npz").values()), litert.invoke(interpreter, feed))
