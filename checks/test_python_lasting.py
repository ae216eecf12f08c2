"""A Python session outlasts its files, damage in the cache, and an interrupted run."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper, parser

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "python"))

import nnc

HEADER = '<ir_version: 9, opset_import: ["" : 18]>'
LARGE = 1100  # a square weight of this width is large enough for the cache


def scaler(factor, width=8, rows="rows"):
    port = f"float[{rows},{width}]"
    model = parser.parse_model(HEADER + f"m ({port} x) => ({port} y) {{ h = MatMul(x, w)  y = Relu(h) }}")
    model.graph.initializer.append(numpy_helper.from_array(factor * np.eye(width, dtype=np.float32), "w"))
    return model


def save(model, folder, external=False):
    folder.mkdir(exist_ok=True)
    onnx.save(model, folder / "m.onnx", save_as_external_data=external, location="m.data", size_threshold=0)
    return folder / "m.onnx"


def assert_scales(session, factor, rows, names=("y",)):
    x = np.ones((rows, session.get_inputs()[0].shape[1]), np.float32)
    for output in session.run(names, {"x": x}):
        np.testing.assert_array_equal(output, factor * x)


def in_a_fork(check):
    if (pid := os.fork()) == 0:
        try:
            check()
            os._exit(0)
        finally:
            os._exit(1)
    assert os.waitpid(pid, 0)[1] == 0


CHANGES = {
    "replaced": lambda file, other: os.replace(other, file),
    "overwritten": lambda file, other: shutil.copyfile(other, file),
    "truncated": lambda file, _: os.truncate(file, 0),
    "deleted": lambda file, _: file.unlink(),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize(("external", "width", "rows"), [(False, 8, 2), (True, 8, "rows"), (True, LARGE, "rows")])
def test_a_session_outlasts_its_files(tmp_path, change, external, width, rows):
    save(scaler(5, width, rows), tmp_path / "other", external)
    session = nnc.InferenceSession(save(scaler(3, width, rows), tmp_path / "model", external), threads=1)
    for file in list((tmp_path / "model").iterdir()):
        CHANGES[change](file, tmp_path / "other" / file.name)
    in_a_fork(lambda: assert_scales(session, 3, 2, ["y", "h"]))
    assert_scales(session, 3, 2)
    assert session.params["w"][0, 0] == 3


def test_bytes_outlast_a_fork_that_drops_them():
    sessions = [nnc.InferenceSession(scaler(3).SerializeToString(), threads=1)]
    in_a_fork(lambda: assert_scales(sessions.pop(), 3, 2))
    in_a_fork(lambda: assert_scales(sessions[0], 3, 2))
    assert_scales(sessions[0], 3, 2, ["h"])


@pytest.mark.parametrize("engine", [nnc, onnxruntime])
def test_bytes_find_external_data_only_where_they_are_told(tmp_path, engine):
    data = save(scaler(3), tmp_path, external=True).read_bytes()
    with pytest.raises(nnc.Error, match="model_external_initializers_file_folder_path"):
        nnc.InferenceSession(data)
    options = engine.SessionOptions()
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(tmp_path))
    assert_scales(nnc.InferenceSession(data, options, threads=1), 3, 2)


def test_an_external_length_of_0_is_the_tensors_own(tmp_path):
    path = save(scaler(3), tmp_path, external=True)
    model = onnx.load(path, load_external_data=False)
    (length,) = (entry for entry in model.graph.initializer[0].external_data if entry.key == "length")
    length.value = "0"
    path.write_bytes(model.SerializeToString())
    assert_scales(nnc.InferenceSession(path, threads=1), 3, 2)


def damage(path, start):
    with open(path, "r+b") as file:
        file.seek(start)
        file.write(b"\x40" * 64)


def test_damage_in_the_cache_is_mended(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    path = save(scaler(3, LARGE, 2), tmp_path)
    time.sleep(3.5)  # a file that has just changed is not cached
    assert_scales(nnc.InferenceSession(path, threads=1), 3, 2)
    entries = list(tmp_path.glob("cache/nnc/*/large/*"))
    assert len(entries) == 2, "the model and its packed weights"
    for damaged in (entries[:1], entries[1:], entries):
        for entry in damaged:
            if entry.exists():
                damage(entry, 1 << 20)
        assert_scales(nnc.InferenceSession(path, threads=1), 3, 2)


def test_a_saved_folder_is_checked_and_then_outlasts_its_files(tmp_path):
    out = tmp_path / "out"
    subprocess.run([os.environ["NNC"], save(scaler(3, rows=2), tmp_path), "-o", out], check=True)
    session = nnc.InferenceSession(out)
    damage(out / "m.weights", 128)
    with pytest.raises(nnc.Error, match="m.weights is damaged"):
        nnc.InferenceSession(out)
    for name in ("m.weights", "libm.so"):
        os.truncate(out / name, 0)
    assert_scales(session, 3, 2)


@pytest.mark.parametrize(
    "graph",
    [
        "m (float[2,3] x) => (float[a,b] y) { y = Relu(x) }",
        "m (float[n,3] x) => (float[?,?] y) { y = Transpose(x) }",
        "m (float[n,3] x) => (float[a,b] y) { y = Concat<axis=1>(x, x) }",
        "m (float[n,3] x) => (float[?,?] y) { y = Concat<axis=0>(x, x) }",
    ],
)
def test_outputs_have_inferred_shapes(graph):
    data = parser.parse_model(HEADER + graph).SerializeToString()
    ours, theirs = (engine.InferenceSession(data).get_outputs()[0].shape for engine in (nnc, onnxruntime))
    assert ours == theirs


@pytest.fixture(scope="module")
def counter():
    text = """m (float[1] x, int64 n) => (float[1] y) { y = Loop(n, , x) <body =
        step (int64 i, bool c, float[1] a) => (bool d, float[1] b) {
            d = Identity(c)  one = Constant<value_float=1.0>()  b = Add(a, one) }> }"""
    return nnc.InferenceSession(parser.parse_model(HEADER + text).SerializeToString(), threads=1)


def count(session, trips, options=None):
    return session.run(None, {"x": np.zeros(1, np.float32), "n": np.array(trips)}, options)[0]


@pytest.mark.parametrize("engine", [nnc, onnxruntime])
def test_terminate_ends_a_run(counter, engine):
    options = engine.RunOptions()
    assert count(counter, 5, options) == 5
    threading.Timer(0.3, setattr, (options, "terminate", True)).start()
    for trips in (2**62, 5):
        with pytest.raises(nnc.Error, match="terminate"):
            count(counter, trips, options)
    options.terminate = False
    assert count(counter, 5, options) == 5


def test_ctrl_c_ends_a_run(counter):
    assert count(counter, 5) == 5
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background starts deaf to it
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        count(counter, 2**62)
    signal.signal(signal.SIGINT, before)
    assert count(counter, 5) == 5


def test_a_run_that_pauses_loses_no_step(counter):
    assert count(counter, 2**24 - 1) == 2**24 - 1
