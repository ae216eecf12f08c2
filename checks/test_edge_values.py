"""Values at the edges of their types, on both backends: outliers, 16-bit rounding, large exponents and invalid data."""

import itertools
import os
import subprocess

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper, parser, reference

import testenv

both_backends = pytest.mark.parametrize("backend", ["interpreter", "cpu"])


def model_of(text, **weights):
    model = parser.parse_model('<ir_version: 9, opset_import: ["" : 18, "local" : 1]>' + text)
    model.graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in weights.items())
    return model


def run(folder, model, backend, feed):
    """Returns the outputs in order, or raises what the command says."""
    onnx.save(model, folder / "model.onnx")
    np.savez(folder / "in.npz", **feed)
    command = [os.environ["NNC"], "run", "model.onnx", f"-backend={backend}", "-input=in.npz", "-output=out.npz"]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise RuntimeError(result.stderr)
    with np.load(folder / "out.npz") as outputs:
        return [outputs[port.name] for port in model.graph.output]


def by_onnxruntime(model, feed):
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, feed)


WINDOWS = [
    ("Conv", 3, "pads = [1, 1, 1, 1]"),
    ("ConvTranspose", 3, "strides = [2, 2], pads = [1, 1, 1, 1], output_padding = [1, 1]"),
    ("ConvTranspose", 4, "strides = [2, 2], pads = [1, 1, 1, 1]"),
    ("ConvTranspose", 3, "strides = [2, 3], dilations = [2, 2], pads = [4, 0, 1, 3]"),
]


@pytest.mark.parametrize(("operator", "size", "attributes"), testenv.sample(2, WINDOWS))
def test_an_outlier_reaches_only_the_windows_that_hold_it(tmp_path, operator, size, attributes):
    random = np.random.default_rng(0)
    x = random.standard_normal((5, 32, 20, 20), np.float32)
    x[:, 3, 9, 10] = [np.inf, -np.inf, np.nan, np.finfo(np.float32).min, 1e9]
    w = random.standard_normal((32, 32, size, size), np.float32) / 16
    model = model_of(f"g (float[5,32,20,20] x) => (float[?,?,?,?] y) {{ y = {operator}<{attributes}>(x, w) }}", w=w)
    np.testing.assert_allclose(run(tmp_path, model, "cpu", {"x": x})[0], by_onnxruntime(model, {"x": x})[0], 1e-4, 5e-4)


def test_resampling_reads_nothing_outside_its_windows(tmp_path):
    model = model_of(
        """g (float[1,1,7,7] x, float[1,3,3,2] grid) => (float[?,?,?,?] small, float[?,?,?,?] sampled) {
        small = Resize<mode = "linear", antialias = 1>(x, "", scales)
        sampled = GridSample(x, grid)
    }""",
        scales=np.float32([1, 1, 0.6, 0.6]),
    )
    x = np.arange(49, dtype=np.float32).reshape(1, 1, 7, 7)
    x[0, 0, 0, 0] = x[0, 0, 4, 4] = np.inf
    feed = {"x": x, "grid": np.linspace(-1.5, 1, 18, dtype=np.float32).reshape(1, 3, 3, 2)}
    for got, want in zip(run(tmp_path, model, "cpu", feed), by_onnxruntime(model, feed), strict=True):
        assert np.isfinite(want).any() and np.isinf(want).any()
        np.testing.assert_allclose(got, want, 1e-5)


def test_transposed_convolutions_of_every_small_geometry(tmp_path):
    random = np.random.default_rng(0)
    nodes, weights = [], {"bias": random.standard_normal(6, np.float32)}
    for size, stride, dilation, before in itertools.product(range(1, 6), range(1, 5), range(1, 4), (0, 1, 4)):
        weights[f"w{size}"] = random.standard_normal((4, 3, size), np.float32)
        geometry = f"strides = [{stride}], dilations = [{dilation}], pads = [{before}, {before // 2}]"
        attributes = f"group = 2, {geometry}, output_padding = [{before % stride}]"
        nodes.append(f"y{len(nodes)} = ConvTranspose<{attributes}>(x, w{size}, bias)")
    outputs = ", ".join(f"float[?,?,?] y{i}" for i in range(len(nodes)))
    model = model_of(f"g (float[2,4,9] x) => ({outputs}) {{ {' '.join(nodes)} }}", **weights)
    x = random.standard_normal((2, 4, 9), np.float32)
    x[0, 1, 4] = np.inf
    got = run(tmp_path, model, "interpreter", {"x": x})
    for node, ours, theirs in zip(nodes, got, by_onnxruntime(model, {"x": x}), strict=True):
        np.testing.assert_allclose(ours, theirs, 1e-5, 1e-5, err_msg=node)


OBSERVED = """g (float16[2,256] x, float16[2,256] c) => (int32[?,?] whole, float[?,?] wide,
        bool[?,?] flag, bool[?,?] same, bool[?,?] infinite, float16[?,?] floor, int64[?,?] best,
        int32[?,?] called, float16[?,?] shown, float16[?,?] rest) {
    product = Mul(x, c)
    sum = Add(product, c)
    turned = Transpose(sum)
    whole = Cast<to = 6>(turned)
    quotient = Div(x, c)
    wide = Cast<to = 1>(quotient)
    tiny = Div(x, c)
    tinier = Mul(tiny, tiny)
    flag = Cast<to = 9>(tinier)
    shifted = Add(x, c)
    same = Equal(shifted, c)
    square = Mul(c, c)
    infinite = IsInf(square)
    difference = Sub(c, x)
    floor = Floor(difference)
    raised = Sub(x, c)
    best = ArgMax<axis = 1>(raised)
    argument = Mul(c, x)
    called = local.truncate(argument)
    shown = Add(c, x)
    rest = Sub(shown, c)
}
<domain: "local", opset_import: ["" : 18]> truncate (a) => (b) { b = Cast<to = 6>(a) }"""


@both_backends
def test_float16_is_rounded_wherever_that_shows(tmp_path, backend):
    x = np.random.default_rng(0).uniform(-2, 2, (2, 256)).astype(np.float16)
    model, feed = model_of(OBSERVED), {"x": x, "c": np.float16([[10], [2048]]).repeat(256, 1)}
    with np.errstate(over="ignore"):
        expected = reference.ReferenceEvaluator(model).run(None, feed)
    for port, got, want in zip(model.graph.output, run(tmp_path, model, backend, feed), expected, strict=True):
        np.testing.assert_array_equal(got, want, err_msg=port.name, strict=True)


@both_backends
def test_an_exponent_keeps_its_parity(tmp_path, backend):
    model = model_of(
        """g (float[4] x, double[4] d, int32[4] i, int32[4] narrow, int64[4] wide, double[4] real)
            => (float[4] a, float[4] b, float[4] c, double[4] e, int32[4] f, float[4] h) {
        a = Pow(x, narrow) b = Pow(x, wide) c = Pow(x, real) e = Pow(d, wide) f = Pow(i, wide) h = Pow(x, odd)
    }""",
        odd=np.array(2**24 + 1),
    )
    x, narrow = np.float32([-1, -1, -2, -0.0]), np.int32([2**24 + 1, 2**24 + 2, 2**24 + 1, -(2**24) - 1])
    wide = np.int64([2**60 + 1, 2**60 + 2, 2**60 + 1, -(2**60) - 1])
    feed = {"x": x, "d": np.float64(x), "i": np.int32([-1, -1, 0, -1]), "narrow": narrow, "wide": wide}
    *floats, integers, by_constant = run(tmp_path, model, backend, feed | {"real": np.float64(narrow)})
    for got in floats:
        np.testing.assert_array_equal(got, [-1, 1, -np.inf, -np.inf])
    np.testing.assert_array_equal(integers, [-1, 1, 0, -1])
    np.testing.assert_array_equal(by_constant, [-1, -1, -np.inf, 0])


LSTM = {"w": np.ones((1, 12, 4), np.float32), "r": np.ones((1, 12, 3), np.float32)}
SEQUENCES = np.ones((5, 2, 4), np.float32)
INVALID = [
    ("int64[2] x, int64[2] n) => (int64[2] y) { y = Div(x, n)", np.int64([7, 5]), [0], "divided by zero"),
    ("uint8[2] x, uint8[2] n) => (uint8[2] y) { y = Mod(x, n)", np.uint8([7, 5]), [0], "divided by zero"),
    (
        'float[5,2,4] x, int32[2] n) => (float[5,1,2,3] y) { y = LSTM<hidden_size = 3>(x, w, r, "", n)',
        SEQUENCES,
        [6, -1],
        "sequence length is out of range",
    ),
    (
        "float[5,2,4] x, int64[2] n) => (float[5,2,4] y) { y = ReverseSequence(x, n)",
        SEQUENCES,
        [6, -1],
        "sequence length is out of range",
    ),
]


@both_backends
@pytest.mark.parametrize(("text", "x", "wrong", "message"), INVALID)
def test_invalid_data_fails_the_run(tmp_path, backend, text, x, wrong, message):
    model = model_of(f"g ({text} }}", **(LSTM if "LSTM" in text else {}))
    dtype = onnx.helper.tensor_dtype_to_np_dtype(model.graph.input[1].type.tensor_type.elem_type)
    feed = {"x": x, "n": np.array([2, 5], dtype)}
    np.testing.assert_allclose(run(tmp_path, model, backend, feed)[0], by_onnxruntime(model, feed)[0], 1e-5)
    for value in wrong:
        with pytest.raises(RuntimeError, match=f"node .*{message}"):
            run(tmp_path, model, backend, {"x": x, "n": np.array([2, value], dtype)})
