"""Code that was written for ONNX Runtime, and `nnc check -against=onnxruntime`."""

import json
import os
import queue
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import parser

import nnc
import suite
import testenv

X = np.arange(6, dtype=np.float32).reshape(2, 3)


def model_of(body, ports="(float[N,3] x) => (float[N,3] y)"):
    return parser.parse_model(f'<ir_version: 10, opset_import: ["": 19]> graph {ports} {{ {body} }}')


@pytest.fixture(scope="module")
def doubling():
    model = model_of("y = Add(x, x)")
    model.producer_name, model.domain, model.doc_string, model.model_version = "maker", "org.example", "Doubles.", 7
    onnx.helper.set_model_props(model, {"labels": 'é\n"b"', "rate": "16000"})
    return model.SerializeToString()


def test_metadata_is_onnxruntimes_also_from_a_folder(doubling, tmp_path):
    want = onnxruntime.InferenceSession(doubling).get_modelmeta()
    nnc.compile(doubling, tmp_path / "out")
    for source in doubling, tmp_path / "out":
        got = nnc.InferenceSession(source).get_modelmeta()
        assert vars(got) == {name: getattr(want, name) for name in dir(want) if not name.startswith("_")}


@pytest.mark.parametrize("ort", [nnc, onnxruntime])
def test_values_and_bindings(ort, doubling):
    session, x, y = ort.InferenceSession(doubling), X.copy(), np.zeros_like(X)
    value = ort.OrtValue.ortvalue_from_numpy(x)
    assert (value.shape(), value.data_type(), value.element_type()) == ([2, 3], "tensor(float)", 1)
    assert value.data_ptr() == x.ctypes.data
    np.testing.assert_array_equal(session.run_with_ort_values(None, {"x": value})[0].numpy(), 2 * X)
    np.testing.assert_array_equal(session.run(None, {"x": value})[0], 2 * X)

    binding = session.io_binding()
    binding.bind_ortvalue_input("x", value)
    binding.bind_output("y")
    session.run_with_iobinding(binding)
    np.testing.assert_array_equal(binding.copy_outputs_to_cpu()[0], 2 * X)

    binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
    binding.bind_output("y", "cpu", 0, np.float32, y.shape, y.ctypes.data)
    value.update_inplace(X + 1)
    session.run_with_iobinding(binding)
    np.testing.assert_array_equal(y, 2 * X + 2)

    binding.bind_cpu_input("x", X[:1])
    with pytest.raises(Exception, match="(?i)shape|bound"):
        session.run_with_iobinding(binding)


def test_an_asynchronous_run_calls_back(doubling):
    session, heard = nnc.InferenceSession(doubling), queue.Queue()
    session.run_async(None, {"x": X}, lambda *told: heard.put(told), "mine")
    outputs, data, problem = heard.get(timeout=120)
    assert (outputs[0].tolist(), data, problem) == ((2 * X).tolist(), "mine", "")
    session.run_async(None, {"z": X}, lambda *told: heard.put(told), None)
    assert "'z'" in heard.get(timeout=120)[2]


@pytest.mark.parametrize("library", testenv.cases(["optimum", "optimum_generating", "piper", "rapidocr"], ["optimum"]))
def test_a_library_gives_the_same_answers(library, tmp_path):
    if "NNC_CLIENTS_PYTHON" not in os.environ:
        pytest.skip("NNC_CLIENTS_PYTHON does not name a Python with the libraries")
    paths = os.pathsep.join(str(suite.ROOT / folder) for folder in ("python", "bench"))
    answers = []
    for engine in "nnc", "onnxruntime":
        (tmp_path / engine).mkdir()
        out = tmp_path / engine / "answers.npz"
        command = [os.environ["NNC_CLIENTS_PYTHON"], Path(__file__).with_name("clients.py"), library, engine, out]
        result = subprocess.run(command, env=os.environ | {"PYTHONPATH": paths}, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr[-3000:]
        answers.append(list(np.load(out).values()))
    assert answers[0]
    assert suite.error(*answers) <= 1


def check(model, tmp_path, *flags):
    onnx.save(model, tmp_path / "model.onnx")
    command = ["nnc", "check", "model.onnx", "-against=onnxruntime", f"-python={sys.executable}", "-json", *flags]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    [report] = json.loads(result.stdout)["results"]
    assert report["passed"] == (result.returncode == 0)
    return report


def test_check_gives_both_speeds(tmp_path):
    report = check(model_of("y = Tanh(x)"), tmp_path)
    assert report["passed"]
    assert report["against"] == "ONNX Runtime " + onnxruntime.__version__
    assert min(report["speeds"].values()) > 0


def test_check_names_the_first_node_that_departs(tmp_path):
    """nnc rounds the integers that Resize interpolates, and ONNX Runtime truncates them."""
    body = """scales = Constant <value_floats = [1.0, 3.0]> ()
        a = Add(x, x)
        resized = Resize <mode = "linear"> (a, , scales)
        y = Add(resized, resized)"""
    report = check(model_of(body, "(int32[1,40] x) => (int32[1,120] y)"), tmp_path)
    assert (report["passed"], report["node"]) == (False, "resized")
    assert "sensitivity" not in report


def test_check_says_when_a_model_magnifies_rounding(tmp_path):
    body = """large = Constant <value_float = 1e7> ()
        a = Erf(x)
        b = Mul(a, large)
        y = Sin(b)"""
    report = check(model_of(body), tmp_path, "-dim=N=100")
    assert (report["passed"], report["node"]) == (False, "y")
    assert report["sensitivity"] > 0.1


def test_check_says_what_to_install(tmp_path):
    (tmp_path / "bare").write_text(f'#!/bin/sh\nexec "{sys.executable}" -I -S "$@"\n')
    (tmp_path / "bare").chmod(0o755)
    assert "install onnxruntime" in check(model_of("y = Tanh(x)"), tmp_path, "-python=./bare")["problem"]
