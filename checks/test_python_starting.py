"""The first steps in Python: saving a folder, seeing progress, and having no C compiler."""

import os
import pty
import shutil
import subprocess
import sys

import numpy as np
import pytest

from test_python_package import DENSE, PACKAGE, check, nnc, rows, write


@pytest.fixture
def varying(tmp_path):
    return write(tmp_path / "varying.onnx", DENSE.format(rows="rows"))


def test_compile_saves_a_folder(varying, tmp_path, capfd):
    out = tmp_path / "-out é"
    summary = nnc.compile(varying, out, dims={"rows": [1, 8]}, threads=1, objective="size")
    assert capfd.readouterr() == ("", "")
    for count in (1, 8):
        check(nnc.InferenceSession(out), rows(count))
    versions = subprocess.check_output(["readelf", "-V", out / "libvarying.so"], text=True).split()
    releases = [word.removeprefix("GLIBC_") for word in versions if word.startswith("GLIBC_")]
    assert summary["needs"]["glibc"] == max(releases, key=lambda text: list(map(int, text.split("."))))


def test_compile_takes_bytes_shapes_and_contents(tmp_path):
    text = "fold (float[n] x, int64[2] to) => (float[a,b] y) { y = Reshape(x, to) }"
    model, feed = write(tmp_path / "fold.onnx", text).read_bytes(), {"to": np.array([2, 3])}
    summary = nnc.compile(model, tmp_path / "out", shapes={"x": (6,)}, inputs=feed, target="portable")
    assert (summary["model"], summary["needs"]["instruction_set"]) == ("model.onnx", "portable")
    (y,) = nnc.InferenceSession(tmp_path / "out").run(None, feed | {"x": np.arange(6, dtype=np.float32)})
    assert y.tolist() == [[0, 1, 2], [3, 4, 5]]


def test_compile_names_what_is_wrong(varying, tmp_path):
    out = tmp_path / "out"
    for options, message in [({"thread": 1}, "threads"), ({"dims": [8]}, "dims is a mapping")]:
        with pytest.raises(nnc.InvalidArgument, match=message):
            nnc.compile(varying, out, **options)
    with pytest.raises(nnc.Error, match="no C compiler"):
        nnc.compile(varying, out, dims={"rows": 1}, cc="no-such-cc")
    with pytest.raises(FileNotFoundError):
        nnc.compile(tmp_path / "absent.onnx", out)
    assert not out.exists()


def python(script, folder, program=sys.executable, stderr=None, **variables):
    """Runs a script with the folder's own cache."""
    environment = os.environ | {"PYTHONPATH": str(PACKAGE), "XDG_CACHE_HOME": str(folder / "cache")} | variables
    command = [program, "-c", f"import nnc, numpy; {script}"]
    subprocess.run(command, cwd=folder, env=environment, stderr=stderr, check=True)


def on_a_terminal(script, folder, **variables):
    ours, theirs = pty.openpty()
    with open(ours, "rb", buffering=0) as screen, open(theirs, "wb", buffering=0) as terminal:
        python(script, folder, stderr=terminal, TERM="xterm", **variables)
        terminal.write(b"end")
        shown = b""
        while not shown.endswith(b"end"):
            shown += screen.read(4096)
    return shown.removesuffix(b"end")


def test_a_cold_start_shows_progress_and_a_warm_one_needs_no_compiler(tmp_path):
    write(tmp_path / "fixed.onnx", DENSE.format(rows=8))
    run = "nnc.InferenceSession('fixed.onnx').run(None, dict(x=numpy.ones((8, 32), 'f')))"
    for script, text in [(run, b"built 0 of"), ("nnc.compile('fixed.onnx', 'out')", b"compiling")]:
        shown = on_a_terminal(script, tmp_path)
        assert text in shown
        assert shown.endswith(b"\r\x1b[K")
        assert b"\n" not in shown

    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "nnc").symlink_to(shutil.which("nnc"))
    alone = str(tmp_path / "bin")
    hide_zig = "import sys; sys.modules['ziglang'] = None; "
    assert on_a_terminal(hide_zig + run, tmp_path, PATH=alone) == b""
    python(hide_zig + "nnc.compile('fixed.onnx', 'again')", tmp_path, PATH=alone)
    assert (tmp_path / "again" / "libfixed.a").read_bytes() == (tmp_path / "out" / "libfixed.a").read_bytes()


@pytest.mark.exhaustive
def test_the_extra_cc_is_all_that_a_machine_needs(varying, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    program = tmp_path / "venv" / "bin" / "python"
    subprocess.run([program, "-m", "pip", "install", "-q", f"{PACKAGE}[cc]"], check=True)
    np.save(tmp_path / "x.npy", rows(8))
    script = """numpy.save('y.npy', nnc.InferenceSession('varying.onnx').run(['y'], dict(x=numpy.load('x.npy')))[0])
assert nnc.compile('varying.onnx', 'out', dims=dict(rows=8))['needs']['glibc'].split('.')[1] in map(str, range(29))"""
    python(script, tmp_path, program, PATH=str(tmp_path / "nothing"), PYTHONPATH="")
    saved = nnc.InferenceSession(tmp_path / "out")
    check(saved, rows(8))
    np.testing.assert_allclose(np.load(tmp_path / "y.npy"), saved.run(["y"], {"x": rows(8)})[0], atol=1e-4)
