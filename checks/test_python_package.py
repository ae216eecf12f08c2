"""The Python package, against onnxruntime and NumPy."""

import gc
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper, parser

PACKAGE = Path(__file__).resolve().parent.parent / "python"
sys.path.insert(0, str(PACKAGE))

import nnc  # noqa: E402

WEIGHT = np.random.default_rng(0).standard_normal((32, 32), np.float32)
DENSE = """dense (float[{rows},32] x) => (float[{rows},32] y, float[{rows},32] z) {{
    h = MatMul(x, w)  y = Relu(h)  z = Neg(y)
}}"""


def write(path, text):
    model = parser.parse_model('<ir_version: 9, opset_import: ["" : 18]>' + text)
    if ", w)" in text:
        model.graph.initializer.append(numpy_helper.from_array(WEIGHT, "w"))
    onnx.save(model, path)
    return path


@pytest.fixture
def fixed(tmp_path):
    return write(tmp_path / "fixed model é.onnx", DENSE.format(rows=8))


@pytest.fixture
def varying(tmp_path):
    return write(tmp_path / "varying.onnx", DENSE.format(rows="rows"))


def rows(count):
    return np.random.default_rng(count).standard_normal((count, 32), np.float32)


def check(session, x):
    y, z = session.run(None, {"x": x})
    # Not with @: an OpenBLAS built on OpenMP crashes in a forked process.
    np.testing.assert_allclose(y, np.maximum(np.einsum("ik,kj->ij", np.asarray(x), WEIGHT), 0), atol=1e-4)
    np.testing.assert_array_equal(z, -y)


def test_a_cache_whose_code_cannot_be_mapped(fixed, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    nnc.InferenceSession(fixed).close()
    # The system gives the same answer for these as for files that are mounted noexec.
    for library in (tmp_path / "cache").rglob("*.so"):
        library.chmod(0o644)
    session = nnc.InferenceSession(fixed)
    check(session, rows(8))
    mapped = Path("/proc/self/maps").read_text()
    assert any(f"/memfd:{library.name}" in mapped for library in (tmp_path / "cache").rglob("*.so"))


def children():
    return {pid for task in Path("/proc/self/task").iterdir() for pid in (task / "children").read_text().split()}


def test_behaves_as_onnxruntime(varying):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 2
    ours, theirs = (
        engine.InferenceSession(varying.read_bytes(), options, ["CPUExecutionProvider"])
        for engine in (nnc, onnxruntime)
    )
    for method in ("get_inputs", "get_outputs"):
        assert getattr(ours, method)() == [(arg.name, arg.type, arg.shape) for arg in getattr(theirs, method)()]
    for names in (None, [], ["z"], ["z", "y"]):
        np.testing.assert_allclose(ours.run(names, {"x": rows(8)}), theirs.run(names, {"x": rows(8)}), atol=1e-4)


@pytest.mark.parametrize("engine", [nnc, onnxruntime])
def test_opens_as_programs_for_onnxruntime_do(fixed, engine):
    options = engine.SessionOptions()
    options.graph_optimization_level = engine.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.execution_mode, options.intra_op_num_threads = engine.ExecutionMode.ORT_SEQUENTIAL, 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    assert "CPUExecutionProvider" in engine.get_available_providers()
    providers = [("CPUExecutionProvider", {})]
    check(
        engine.InferenceSession(path_or_bytes=fixed, sess_options=options, providers=providers, disabled_optimizers=[]),
        rows(8),
    )


def test_inputs_as_people_have_them(fixed):
    session, x = nnc.InferenceSession(fixed), rows(8)
    read_only = np.frombuffer(x.tobytes(), np.float32).reshape(x.shape)
    unaligned = np.frombuffer(bytearray(b"." + x.tobytes()), np.float32, offset=1).reshape(x.shape)
    for form in (x, read_only, unaligned, np.asfortranarray(x), x[::-1], rows(16)[::2], x.astype(">f4"), x.tolist()):
        check(session, form)
    with pytest.warns(UserWarning, match="'x' is float64, but the model takes float32: converting") as caught:
        check(session, x.astype(np.float64))
    assert caught[0].filename == __file__


def test_dense_inputs_are_not_copied(tmp_path):
    session = nnc.InferenceSession(
        write(tmp_path / "m.onnx", "m (float[1000000] x) => (float[1] y) { y = ReduceMax(x) }")
    )
    x = np.arange(1000000, dtype=np.float32)
    tracemalloc.start()
    for x.flags.writeable in (True, True, False):
        assert session.run(None, {"x": x})[0] == 999999
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 10


@pytest.mark.parametrize(
    ("names", "feed", "message"),
    [
        (None, {}, r"inputs \['x'\] are missing"),
        (None, {"xx": rows(8)}, "none is named 'xx'; did you mean 'x'"),
        (None, {"x": rows(8), "extra": 1}, "none is named 'extra'"),
        (None, {"x": rows(9)}, r"'x' is float32\[9,32\], but the model takes float32\[8,32\]"),
        (None, {"x": np.full((8, 32), "text")}, "'x' is <U4, but the model takes float32"),
        (None, {"x": np.full((8, 32), 2**24 + 1)}, "cannot hold its values"),
        (None, {"x": np.full((8, 32), 1e300)}, "cannot hold its values"),
        (["nothing"], {"x": rows(8)}, 'no output or intermediate tensor is named "nothing"'),
    ],
)
def test_wrong_calls_are_named(fixed, names, feed, message):
    session = nnc.InferenceSession(fixed)
    check(session, rows(8))
    with pytest.raises(nnc.InvalidArgument, match=message):
        session.run(names, feed)
    check(session, rows(8))


def test_wrong_models_and_options_are_named(fixed, tmp_path):
    with pytest.raises(FileNotFoundError, match="absent.onnx"):
        nnc.InferenceSession(tmp_path / "absent.onnx")
    (tmp_path / "cut.onnx").write_bytes(fixed.read_bytes()[:200])
    for path, options, message in [
        (tmp_path / "cut.onnx", {}, "cut.onnx"),
        (tmp_path, {}, "not one that nnc saved"),
        (fixed, {"cc": "no-such-cc"}, "no C compiler"),
        (fixed, {"advisor": "relaese"}, "release"),
        (fixed, {"objective": "fast"}, "speed.* size"),
        (fixed, {"threads": -1}, "threads"),
    ]:
        with pytest.raises(nnc.Error, match=message):
            nnc.InferenceSession(path, **options)


def test_an_index_out_of_range_is_an_error(tmp_path):
    session = nnc.InferenceSession(
        write(tmp_path / "m.onnx", "m (float[4] x, int64[1] i) => (float[1] y) { [lookup] y = Gather(x, i) }")
    )
    x = np.arange(4, dtype=np.float32)
    with pytest.raises(nnc.InvalidArgument, match="'lookup': an index is out of range"):
        session.run(None, {"x": x, "i": [4]})
    with pytest.raises(nnc.InvalidArgument, match="cannot hold"):
        session.run(None, {"x": x, "i": [0.5]})
    assert session.run(None, {"x": x, "i": [-1]})[0] == 3


def test_later_shapes_need_no_planning(varying, tmp_path):
    compiler = tmp_path / "cc"
    compiler.write_text('#!/bin/sh\nexec cc "$@"\n')
    compiler.chmod(0o755)
    session = nnc.InferenceSession(varying, cc=compiler, threads=2)
    check(session, rows(8))
    compiler.unlink()
    plans = session._provider.plans(())
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda count: check(session, rows(count)), [*range(40), *range(40)]))
    assert session._provider.plans(()) is plans


def test_a_hot_shape_is_baked(varying):
    session, deadline = nnc.InferenceSession(varying, threads=1), time.monotonic() + 120
    check(session, rows(8))
    x = rows(3000)
    while len(session._provider.plans(()).described) == 1:
        assert time.monotonic() < deadline
        session.run(None, {"x": x})
    check(session, x)


def test_sizes_that_depend_on_data(tmp_path):
    session = nnc.InferenceSession(
        write(tmp_path / "m.onnx", "m (float[6] x) => (int64[1,n] y) { r = Relu(x)  y = NonZero(r) }")
    )
    for seed in range(20):
        x = np.random.default_rng(seed).standard_normal(6, np.float32)
        np.testing.assert_array_equal(session.run(None, {"x": x})[0], np.nonzero(x > 0))
        if seed == 2:
            session._provider._child.stop()


@pytest.mark.exhaustive
def test_more_plans_than_are_kept(tmp_path):
    text = 'm (float[1,1,2,2] x, float[4] s) => (float[1,1,h,w] y) { y = Resize<mode="nearest">(x, , s) }'
    session, x = nnc.InferenceSession(write(tmp_path / "m.onnx", text)), np.ones((1, 1, 2, 2), np.float32)

    def resize(step):
        (y,) = session.run(None, {"x": x, "s": np.array([1, 1, 1, 1 + step / 256], np.float32)})
        np.testing.assert_array_equal(y, np.ones((1, 1, 2, 2 + step // 128)))

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(resize, range(1100)))
    assert len(session._provider.plans(()).described) < 1100
    session._provider._child.stop()  # so the next run loses its first stage, and must start again
    resize(2000)


def test_a_shape_given_as_an_input(tmp_path):
    session = nnc.InferenceSession(
        write(tmp_path / "m.onnx", "m (float[6] x, int64[2] s) => (float[a,b] y) { y = Reshape(x, s) }")
    )
    x = np.arange(6, dtype=np.float32)
    for shape in [(2, 3), (2, 3), (3, 2), (2, 3)]:
        np.testing.assert_array_equal(session.run(None, {"x": x, "s": np.array(shape)})[0], x.reshape(shape))


def test_tensors_and_weights_by_name(fixed):
    session, x = nnc.InferenceSession(fixed), rows(8)
    blobs = session.blobs({"x": x})
    assert list(blobs) == ["h", "y", "z"]
    np.testing.assert_allclose(blobs["h"], x @ WEIGHT, atol=1e-4)
    assert list(session.params) == ["w"]
    np.testing.assert_array_equal(session.params["w"], WEIGHT)
    check(session, x)


def test_a_huge_external_table_is_not_copied(tmp_path):
    count, offset = 3 << 28, 4100  # 3 GiB, in a sparse file
    with open(tmp_path / "table.bin", "wb") as file:
        file.seek(offset + 4 * (count - 1))
        file.write(np.float32(7).tobytes())
    model = onnx.load(write(tmp_path / "m.onnx", "m (int64[2] i) => (float[2] y) { y = Gather(table, i) }"))
    table = model.graph.initializer.add(
        name="table", data_type=onnx.TensorProto.FLOAT, dims=[count], data_location=onnx.TensorProto.EXTERNAL
    )
    table.external_data.add(key="location", value="table.bin")
    table.external_data.add(key="offset", value=str(offset))
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    np.save(tmp_path / "i.npy", [0, count - 1])

    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    assert nnc.InferenceSession(tmp_path / "m.onnx").run(None, {"i": [0, count - 1]})[0].tolist() == [0, 7]
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before < 1 << 20
    with subprocess.Popen(
        [os.environ["NNC"], "run", tmp_path / "m.onnx", "-input", tmp_path / "i.npy"], stdout=subprocess.PIPE
    ) as run:
        assert b"0 7" in run.stdout.read()
        assert os.wait4(run.pid, 0)[2].ru_maxrss - before < 1 << 20


def test_no_process_is_left(fixed, varying):
    before = children()
    session = nnc.InferenceSession(fixed)
    assert children() <= before, "a model with one plan needs no planner afterwards"
    session = nnc.InferenceSession(varying)
    check(session, rows(8))
    assert children() - before
    del session
    gc.collect()
    assert children() <= before


def test_survives_its_planner_and_a_fork(varying):
    before = children()
    with nnc.InferenceSession(varying, threads=2) as session:
        check(session, rows(4000))
        (planner,) = children() - before
        os.kill(int(planner), signal.SIGKILL)
        os.waitid(os.P_PID, int(planner), os.WEXITED | os.WNOWAIT)
        check(session, rows(9))
        if (pid := os.fork()) == 0:
            try:
                check(session, rows(4000))
                check(session, rows(10))
                session.close()
                os._exit(0)
            finally:
                os._exit(1)
        assert os.waitpid(pid, 0)[1] == 0
        check(session, rows(11))
    with pytest.raises(nnc.Error, match="closed"):
        check(session, rows(11))


def test_a_saved_folder_needs_no_program(varying, tmp_path, monkeypatch):
    out = tmp_path / "out"
    subprocess.run([os.environ["NNC"], varying, "-dim", "rows=8,12", "-o", out], check=True)
    monkeypatch.setenv("PATH", "")
    session = nnc.InferenceSession(out)
    assert session.get_inputs()[0].shape == ["rows", 32]
    for count in (8, 12, 12, 8):
        check(session, rows(count))
    with pytest.raises(nnc.InvalidArgument, match=r'no plan for "x" float32\[9,32\]; it takes'):
        check(session, rows(9))
    for name in ("libvarying.so", "varying.weights", "nnc.json"):
        damaged = shutil.copytree(out, tmp_path / name)
        os.truncate(damaged / name, 500)
        with pytest.raises(nnc.Error, match=name):
            nnc.InferenceSession(damaged)


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="the sample holds x86-64 code")
@pytest.mark.parametrize("sample", ["format1", "format2"])
def test_every_format_loads(sample):
    session = nnc.InferenceSession(PACKAGE.parent / "compiler/internal/run/driver/testdata" / sample)
    x = np.eye(3, 32, dtype=np.float32)
    (y,), (doubled,) = session.run(None, {"x": x}), session.run(None, {"x": 2 * x})
    assert 0.4 < np.abs(y).max() <= 0.5, "these are rows of a weight that is uniform in -0.5 to 0.5"
    np.testing.assert_array_equal(doubled, 2 * y)


def test_training_logs_load_as_arrays(fixed, tmp_path):
    nnc.InferenceSession(fixed, advisor="development", training_log=tmp_path / "logs").close()
    path = tmp_path / "logs" / "schedule.log"
    log = nnc.read_training_log(path)
    assert log.features["schedule_decision"].shape == (len(log.sites), 1)
    assert log.contexts
    assert log.rewards is None
    np.testing.assert_array_equal(log.features["schedule_decision"], log.features["schedule_default"])
    os.truncate(path, path.stat().st_size - 3)
    with pytest.warns(UserWarning, match="cut short"):
        assert nnc.read_training_log(path).sites == log.sites[:-1]
    with pytest.raises(nnc.Error, match="not a training log"):
        nnc.read_training_log(fixed)


@pytest.mark.exhaustive
def test_the_wheel_works_outside_the_checkout(fixed, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    python = tmp_path / "venv" / "bin" / "python"
    subprocess.run([python, "-m", "pip", "install", "-q", PACKAGE], check=True)
    run = f"nnc.InferenceSession({str(fixed)!r}).run(None, dict(x=numpy.ones((8, 32), 'f')))"
    script = f"import nnc, numpy; print(nnc.__file__, {run}[0].shape)"
    environment = {**os.environ, "PATH": os.defpath, "PYTHONPATH": ""}
    printed = subprocess.run(
        [python, "-c", script], cwd=tmp_path, env=environment, check=True, capture_output=True, text=True
    ).stdout
    assert printed.startswith(str(tmp_path))
    assert printed.endswith("(8, 32)\n")
