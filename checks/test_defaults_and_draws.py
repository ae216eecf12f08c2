"""Inputs that have a default in the model, and operators that draw random numbers."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper, parser

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "python"))

import nnc  # noqa: E402

X = np.arange(6, dtype=np.float32).reshape(2, 3)
DEFAULTS = {"w": np.eye(3, dtype=np.float32), "b": np.ones(3, np.float32), "shape": np.array([3, 2])}


def write(path, text, version=9, initializers=()):
    model = parser.parse_model(f'<ir_version: {version}, opset_import: ["" : 18]>' + text)
    model.graph.initializer.extend(numpy_helper.from_array(DEFAULTS[name], name) for name in initializers)
    onnx.save(model, path)
    return path


def command(*arguments):
    return subprocess.run([os.environ["NNC"], *map(str, arguments)], capture_output=True, text=True, check=False)


def affine(folder, version=9):
    text = """g (float[3,3] w, float[2,3] x, float[3] b, int64[2] shape) => (float[?,?] y) {
        h = MatMul(x, w) s = Add(h, b) y = Reshape(s, shape)
    }"""
    return write(folder / "affine.onnx", text, version, DEFAULTS)


def test_initializers_are_fed_as_in_onnxruntime(tmp_path):
    path = affine(tmp_path)
    ours, theirs = nnc.InferenceSession(path), onnxruntime.InferenceSession(path)
    for method in ("get_inputs", "get_overridable_initializers"):
        assert [tuple(port) for port in getattr(ours, method)()] == [
            (port.name, port.type, port.shape) for port in getattr(theirs, method)()
        ]
    for fed in ({}, {"b": X[1]}, {"b": X[0]}, {"shape": np.array([1, 6]), "w": X.T @ X}, {}):
        feed = {"x": X} | fed
        np.testing.assert_array_equal(ours.run(["y"], feed)[0], theirs.run(["y"], feed)[0], strict=True)
    np.testing.assert_array_equal(ours.blobs({"x": X, "b": X[1]})["s"], X + X[1])
    with pytest.raises(nnc.InvalidArgument, match="missing"):
        ours.run(None, {"b": X[0]})


def test_commands_feed_initializers(tmp_path):
    path, result = affine(tmp_path), tmp_path / "y.npy"
    np.save(tmp_path / "x.npy", X)
    np.save(tmp_path / "b.npy", X[1])
    np.savez(tmp_path / "both.npz", x=X, b=X[1])
    assert command(path, "-override", "b", "-o", tmp_path / "out").returncode == 0
    named = ["-input", tmp_path / "x.npy", "-input", f"b={tmp_path}/b.npy"]
    for arguments in ([path, *named], [path, "-input", tmp_path / "both.npz"], [tmp_path / "out", *named]):
        assert command("run", *arguments, "-output", result).stderr == ""
        np.testing.assert_array_equal(np.load(result), (X + X[1]).reshape(3, 2))
        result.unlink()
    assert command("check", path, "-override", "w").returncode == 0
    assert 'did you mean "shape"' in command(path, "-override", "shap").stderr
    assert "from IR version 4 on" in command(affine(tmp_path, version=3), "-override", "b").stderr


NOISE = """g (float[200,100] x) => (float[200,100] normal, float[200,100] uniform, float[200,100] coin,
        int32[1,20000] class, float[3,4] trips) {
    normal = RandomNormalLike<mean = 3.0, scale = 2.0>(x)
    uniform = RandomUniform<shape = [200, 100], low = -1.0, high = 5.0>()
    coin = Bernoulli(x)
    chances = Constant<value = float[1,4] {0, 1, 3, 0}>()
    logits = Log(chances)
    class = Multinomial<sample_size = 20000>(logits)
    count = Constant<value = int64 {3}>()
    trips = Loop(count, "") <body = step (int64 i, bool go) => (bool on, float[4] draw) {
        on = Identity(go)
        draw = RandomUniform<shape = [4]>()
    }>
}"""


@pytest.mark.parametrize("saved", [False, True])
def test_each_run_draws_new_numbers(tmp_path, saved):
    path, feed = write(tmp_path / "noise.onnx", NOISE), {"x": np.full((200, 100), 0.2, np.float32)}
    if saved:
        assert command(path, "-o", tmp_path / "out").returncode == 0
    session = nnc.InferenceSession(tmp_path / "out" if saved else path)
    first, second = session.run(None, feed), session.run(None, feed)
    # The bounds are over six standard errors wide.
    for got, again, (mean, variance) in zip(first, second, [(3, 4), (2, 3), (0.2, 0.16), (1.75, 3 / 16)], strict=False):
        assert got.mean() == pytest.approx(mean, abs=0.05 * variance**0.5)
        assert got.var() == pytest.approx(variance, rel=0.08)
        for other in (again, np.roll(got, 1), np.roll(got, 100)):
            assert abs(np.corrcoef(got.ravel(), other.ravel())[0, 1]) < 0.05
    assert set(first[3].ravel()) == {1, 2}
    assert len({row.tobytes() for row in np.concatenate([first[4], second[4]])}) == 6


def test_check_compares_a_random_model_on_fixed_draws(tmp_path):
    assert command("check", write(tmp_path / "noise.onnx", NOISE)).returncode == 0


def test_a_draw_is_made_once_although_a_shape_depends_on_it(tmp_path):
    text = "g (float[64] x) => (float[64] coin, int64[1,?] heads) { coin = Bernoulli(x) heads = NonZero(coin) }"
    coin, heads = nnc.InferenceSession(write(tmp_path / "coins.onnx", text)).run(
        None, {"x": np.full(64, 0.5, np.float32)}
    )
    np.testing.assert_array_equal(heads[0], np.flatnonzero(coin))


def test_a_seeded_node_gives_one_series_of_draws(tmp_path):
    path = write(tmp_path / "seeded.onnx", "g () => (float[4000] y) { y = RandomNormal<shape = [4000], seed = 7.0>() }")
    assert command(path, "-o", tmp_path / "out").returncode == 0
    series = []
    for model in (path, path, tmp_path / "out"):
        session = nnc.InferenceSession(model)
        series.append(np.array([session.run(None, {})[0] for _ in range(3)]))
        np.testing.assert_array_equal(series[-1], series[0])
    assert np.abs(np.corrcoef(series[0]) - np.eye(3)).max() < 0.1
    for backend in ("cpu", "interpreter"):
        assert command("run", path, "-backend", backend, "-output", tmp_path / "y.npy").returncode == 0
        np.testing.assert_allclose(np.load(tmp_path / "y.npy"), series[0][0], atol=1e-6)


COUNTER = """#include <stdio.h>
#include "seeded.h"
int main(void) {
  void *weights, *arena = seeded_create_arena();
  if (seeded_load_weights("out/seeded.weights", &weights) != NNC_OK) return 1;
  for (int run = 0; run < 2; run++) {
    float y;
    nnc_tensor output = {.data = &y, .bytes = sizeof y};
    if (seeded_run(weights, arena, NULL, NULL, &output) != NNC_OK) return 1;
    printf("%a\\n", y);
  }
}"""


def test_a_seeded_series_goes_on_in_c(tmp_path):
    path = write(tmp_path / "seeded.onnx", "g () => (float[1] y) { y = RandomUniform<shape = [1], seed = 1.0>() }")
    assert command(path, "-o", tmp_path / "out").returncode == 0
    (tmp_path / "main.c").write_text(COUNTER)
    subprocess.run(["cc", "main.c", "-Iout", "out/libseeded.a", "-lm", "-pthread"], cwd=tmp_path, check=True)
    printed = subprocess.check_output(["./a.out"], cwd=tmp_path, text=True).split()
    session = nnc.InferenceSession(path)
    assert [float.fromhex(text) for text in printed] == [session.run(None, {})[0][0] for _ in range(2)]
    assert printed[0] != printed[1]
