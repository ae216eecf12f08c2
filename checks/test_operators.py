"""Single operators against ONNX Runtime: old opsets, real sizes, and its own operators."""

import os
import subprocess

import numpy as np
import onnx
import pytest

import opcases
import testenv

CASES = opcases.all_cases()


@pytest.mark.parametrize(("name", "backend"), testenv.on_both_backends(30, CASES))
def test_operator(name, backend, tmp_path):
    case = CASES[name]
    model, expected = case.solve()
    onnx.save(model, tmp_path / "model.onnx")
    command = [os.environ["NNC"], "run", "model.onnx", f"-backend={backend}", "-output=outputs.npz"]
    for port, x in case.feeds.items():
        np.save(tmp_path / port, x)
        command.append(f"-input={port}={port}.npy")
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr

    with np.load(tmp_path / "outputs.npz") as outputs:
        for port, want in zip(model.graph.output, expected, strict=True):
            got = outputs[port.name]
            assert (got.dtype, got.shape) == (want.dtype, want.shape)
            allowed = 1e-4 * np.abs(want).max(initial=0) + 1e-6 if want.dtype.kind == "f" else case.steps
            np.testing.assert_allclose(got.astype(np.float64), want.astype(np.float64), rtol=0, atol=allowed)
