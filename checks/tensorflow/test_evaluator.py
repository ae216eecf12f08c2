"""The Go evaluator gives TensorFlow's answer for every op that it claims."""

import re

import numpy as np
import pytest
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

import tensorflow as tf
from tfsupport import IN_TENSORFLOW, ROOT, assert_same, evaluate, nnc

raw = tf.raw_ops
WEIGHTS = np.arange(20, dtype=np.float32).reshape(4, 5) / 7 - 1

# x is float32 [2, 3, 4], y is float32 [3, 1], and n is int64 [2, 3].
FAMILIES = {
    "unary": lambda x, y, n: [
        *(f(x) for f in (tf.abs, tf.negative, tf.sign, tf.square, tf.floor, tf.math.ceil, tf.round)),
        *(f(x) for f in (tf.exp, tf.tanh, tf.sigmoid, tf.nn.relu, tf.nn.relu6, tf.nn.elu, tf.nn.selu)),
        *(f(x) for f in (tf.nn.softplus, tf.nn.softsign, tf.math.erf, tf.math.erfc)),
        *(f(tf.abs(x) + 0.5) for f in (tf.sqrt, tf.math.rsqrt, tf.math.reciprocal, tf.math.log, tf.math.log1p)),
        tf.nn.leaky_relu(x), tf.nn.leaky_relu(x, 0.05), tf.nn.gelu(x), tf.nn.softmax(x), tf.nn.log_softmax(x, axis=1),
    ],
    "binary": lambda x, y, n: [
        *(f(x, y) for f in (tf.add, tf.subtract, tf.multiply, tf.divide, tf.maximum, tf.minimum)),
        tf.math.squared_difference(x, y),
        y + x, raw.Add(x=x, y=x[0]), raw.Div(x=n, y=4), n // 4, n % -4, x // 0.75, x % 0.75, tf.pow(tf.abs(x), y),
        tf.math.divide_no_nan(x, tf.floor(y)), tf.nn.bias_add(x, WEIGHTS[:, 0]), tf.add_n([x, x, x * x]),
    ],
    "logic": lambda x, y, n: [
        *(f(n, 2) for f in (tf.less, tf.less_equal, tf.greater, tf.greater_equal, tf.equal, tf.not_equal)),
        (x > 0) & (y > 0), (x > 0) | ~(y > 0), tf.where(y > 0, x, -1.0), raw.Select(condition=n[:, 0] > 0, x=x, y=-x),
        tf.where(n[0] > 0, tf.squeeze(tf.nn.relu(x[0] @ WEIGHTS) @ WEIGHTS.T[:, :1]), 9.0), tf.one_hot(n, 5),
    ],
    "casts": lambda x, y, n: [
        tf.cast(x, tf.int32), tf.cast(tf.floor(x), tf.bool), tf.cast(n * 100, tf.int8),
        tf.cast(n, tf.uint8), tf.cast(x > 0, tf.float64),
        tf.cast(n + 2**24, tf.float32) - 2.0**24,
        raw.Bucketize(input=n, boundaries=[-2, 0, 0, 3]), raw.Bucketize(input=x, boundaries=[0.1]),
    ],
    "products": lambda x, y, n: [
        x[0] @ WEIGHTS, x @ WEIGHTS, tf.matmul(x[0], x[1], transpose_a=True),
        tf.matmul(x, x[1], transpose_b=True), tf.tensordot(x, WEIGHTS, 1),
    ],
    "reductions": lambda x, y, n: [
        *(f(x, axis) for f in (tf.reduce_sum, tf.reduce_prod, tf.reduce_mean, tf.reduce_max, tf.reduce_min)
          for axis in (None, 1, [0, -1], [])),
        tf.reduce_mean(n, 1, keepdims=True), tf.reduce_any(x > 2, 1), tf.reduce_all(x > -2, 2),
        tf.argmax(x, 1), tf.argmin(x, -1, tf.int32),
    ],
    "shapes": lambda x, y, n: [
        raw.Shape(input=x), raw.Size(input=x), raw.Rank(input=x), raw.ZerosLike(x=x), raw.OnesLike(x=n),
        tf.fill(tf.shape(x), y[0, 0]),
        tf.reshape(x, [4, -1]), tf.expand_dims(x, -2), tf.squeeze(y), tf.squeeze(y[None], [-1]),
        tf.transpose(x, [2, 0, 1]), tf.tile(y, [2, 3]),
        tf.broadcast_to(y, tf.broadcast_dynamic_shape(tf.shape(x), tf.shape(y))), tf.range(7, tf.shape(x)[0], -2),
        tf.concat([x, x[:, :1], x[:, :0]], 1), tf.stack([x, -x], -1), *tf.unstack(x, axis=1),
        *tf.split(x, 2, -1), tf.gather(x, [[2], [0]], axis=1),
    ],
    "slices": lambda x, y, n: [
        x[1], x[-1, 1:], x[..., 2], x[:, None, ::-1], x[None, ..., None, 1:3], x[:, 5:], x[:, -9:9:2],
        x[..., 3:0:-2], x[0, ..., 1, 2], tf.slice(x, [0, 1, 1], [-1, 2, 1]),
    ],
}  # fmt: skip
SPECS = {"x": tf.TensorSpec([None, 3, 4]), "y": tf.TensorSpec([3, 1]), "n": tf.TensorSpec([2, 3], tf.int64)}


def save(path, functions):
    def signature(function):
        return tf.function(
            lambda x, y, n: {f"out{i}": v for i, v in enumerate(function(x, y, n))}, autograph=False
        ).get_concrete_function(**SPECS)

    signatures = {name: signature(function) for name, function in functions.items()}
    tf.saved_model.save(tf.Module(), str(path), signatures=signatures)
    return signatures


def draw(count):
    random = np.random.default_rng(1)
    return [
        {
            "x": random.normal(0, 3, (2, 3, 4)).astype("float32"),
            "y": random.normal(0, 1, (3, 1)).astype("float32"),
            "n": random.integers(-9, 9, (2, 3)),
        }
        for _ in range(count)
    ]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("ops")
    return path, save(path, FAMILIES)


@pytest.mark.parametrize("family", FAMILIES)
def test_ops_agree(saved, family):
    path, signatures = saved
    cases = draw(12)
    for case, got in zip(cases, evaluate(path, family, cases), strict=True):
        assert_same(got, signatures[family](**case))


def test_every_claimed_op_is_checked(saved):
    table = (ROOT / "modelrunner/internal/program/ops.go").read_text().split("func constOp")[0]
    used = {op.type for signature in saved[1].values() for op in signature.graph.get_operations()}
    checked_elsewhere = {"VarHandleOp", "VariableV2", "Multinomial"}
    assert set(re.findall(r'"([A-Z]\w+)":', table)) - used == checked_elsewhere


def test_sampling_follows_the_logits(tmp_path):
    save(tmp_path, {"draw": lambda x, y, n: [tf.random.categorical(tf.transpose(y), 4000)]})
    case = draw(1)[0]
    draws = evaluate(tmp_path, "draw", [case])[0]["out0"]
    np.testing.assert_allclose(np.bincount(draws.ravel()) / 4000, tf.nn.softmax(case["y"].ravel()), atol=0.03)


def test_a_graph_beyond_the_evaluator_runs_in_tensorflow(tmp_path):
    signatures = save(tmp_path, {"hard": lambda x, y, n: [tf.cumsum(x), tf.math.top_k(n).indices]})
    cases = draw(2)
    shown = nnc("policy", "show", tmp_path).stdout
    assert "Cumsum, TopKV2" in shown and "-runner=tensorflow" in shown
    for case, got in zip(cases, evaluate(tmp_path, "hard", cases, *IN_TENSORFLOW), strict=True):
        assert_same(got, signatures["hard"](**case))


def test_a_model_that_changes_its_variables_is_refused(tmp_path):
    module = tf.Module()
    module.calls = tf.Variable(0.0)

    def count(x):
        module.calls.assign_add(1.0)
        return {"out": x + module.calls}

    tf.saved_model.save(module, str(tmp_path), signatures=tf.function(count).get_concrete_function(tf.TensorSpec([])))
    assert "AssignAddVariableOp" in nnc("policy", "aot", tmp_path, status=1).stderr


def test_the_text_format_loads(saved, tmp_path):
    path, signatures = saved
    model = SavedModel.FromString((path / "saved_model.pb").read_bytes())
    (tmp_path / "saved_model.pbtxt").write_text(str(model))
    case = draw(1)[0]
    assert_same(evaluate(tmp_path, "products", [case])[0], signatures["products"](**case))
