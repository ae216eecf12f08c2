"""What TensorFlow's converter makes of each kind of layer, in each precision."""

import numpy as np
import pytest

import litert
import tensorflow as tf
import testenv

IMAGE = (1, 9, 10, 6)
MARGINS = ((0, 0), (1, 2), (0, 3), (1, 0))


def weights(*shape):
    drawn = np.random.default_rng(sum(shape)).standard_normal(shape) / np.sqrt(np.prod(shape[:-1]))
    return tf.constant(drawn, tf.float32)


def convolutions(x):
    wide = tf.concat([x] * 4, 3)
    return [
        tf.nn.relu6(tf.nn.conv2d(x, weights(3, 3, 6, 20), 2, "SAME") + weights(20)),
        tf.nn.conv2d(x, weights(2, 3, 6, 32), (2, 1), "VALID") + weights(32),
        tf.nn.conv2d(x, weights(3, 2, 6, 5), 1, "SAME", dilations=(2, 3)),
        tf.nn.conv2d(wide, weights(3, 3, 12, 10), 1, "SAME"),
        tf.nn.relu(tf.nn.depthwise_conv2d(wide, weights(7, 7, 24, 1), (1, 2, 2, 1), "SAME") + weights(24)),
        tf.nn.depthwise_conv2d(x, weights(3, 3, 6, 2), (1, 1, 1, 1), "VALID"),
    ]


def transposed_convolutions(x):
    return [
        tf.nn.relu(tf.nn.conv2d_transpose(x, weights(3, 3, 4, 6), (1, 18, 20, 4), 2, "SAME") + weights(4)),
        tf.nn.conv2d_transpose(x, weights(4, 2, 32, 6), (1, 28, 21, 32), (3, 2), "VALID"),
    ]


def products(x):
    rows = tf.reshape(x, (9, 60))
    return [
        tf.nn.relu(rows @ weights(60, 33) + weights(33)),
        tf.reshape(x, (1, 540)) @ weights(540, 7),
        tf.matmul(x, x[:, ::-1], transpose_b=True),
    ]


def pools(x):
    return [
        tf.nn.max_pool2d(x, 3, 2, "SAME"),
        tf.nn.relu(tf.nn.max_pool2d(x, (2, 3), 1, "VALID")),
        tf.nn.avg_pool2d(x, 3, 2, "SAME"),
        tf.nn.avg_pool2d(x, (9, 10), 1, "VALID"),
        tf.reduce_mean(x, (1, 2)),
        tf.reduce_mean(x, -1, keepdims=True),
        tf.reduce_sum(x, 1),
        tf.reduce_max(x, (0, 2)),
        tf.reduce_min(x, 3),
    ]


def arithmetic(x):
    y = 0.3 * tf.reverse(x, [2])
    slopes = weights(6)
    return [
        *(x + y, tf.nn.relu(x - y), x * y, x + weights(6), x * weights(10, 1)),
        *(tf.maximum(x, y), tf.abs(x), tf.nn.relu6(8 * x), tf.nn.leaky_relu(x, 0.1), tf.concat([x, y], 1)),
        tf.nn.relu(x) - slopes * tf.nn.relu(-x),
    ]


def functions(x):
    x = 4 * x
    return [
        *(tf.sigmoid(x), tf.tanh(x), tf.nn.softmax(x), tf.exp(x)),
        tf.nn.gelu(x, approximate=True),
    ]


def functions_not_in_16_bits(x):
    return [tf.nn.l2_normalize(x, 3), tf.nn.elu(4 * x), x * tf.nn.relu6(x + 3) * (1 / 6), tf.nn.log_softmax(4 * x)]


def moves(x):
    return [
        *(x[:, 1:7:2, ::-1, None, 2], x[..., -2:], x[0, -1], tf.slice(x, (0, 2, 1, 0), (1, -1, 3, 4))),
        *(tf.transpose(x, (0, 3, 1, 2)), tf.stack([x, x[:, ::-1]], -2), tf.unstack(x, axis=3)[4]),
        *(tf.split(x, 2, 2)[1], tf.split(x, (2, -1, 1), 3)[1], tf.tile(x, (2, 1, 2, 1)), tf.gather(x, (3, 0), axis=2)),
        *(tf.pad(x, MARGINS), tf.gather_nd(x, ((0, 2), (0, 5)))),
    ]


def not_in_16_bits(x):
    return [
        *(tf.argmax(x, 2), tf.math.squared_difference(x, 0.3 * x[:, ::-1])),
        *(tf.pad(x, MARGINS, mode) for mode in ("REFLECT", "SYMMETRIC")),
        tf.nn.depth_to_space(tf.nn.space_to_depth(x[:, :8], 2)[..., 4:], 2),
        tf.batch_to_space(tf.space_to_batch(x, (2, 3), ((1, 0), (1, 1)))[..., 1:], (3, 2), ((0, 2), (1, 0))),
    ]


def resizes(x):
    ways = ({}, {"align_corners": True}, {"half_pixel_centers": True})
    kinds = tf.raw_ops.ResizeBilinear, tf.raw_ops.ResizeNearestNeighbor
    return [resize(images=x, size=size, **way) for resize in kinds for way in ways for size in ((18, 20), (5, 23))]


def float_only(x):
    places = tf.argmax(x, 3, tf.int32)
    spectrum = tf.signal.rfft(tf.reshape(x, (9, 60)), [64])
    return [
        *(tf.floor(3 * x), tf.math.ceil(3 * x), tf.round(3 * x), tf.sin(x), tf.cos(x), tf.sign(x), -x, x**3.0),
        *(tf.math.log(x + 2), tf.sqrt(x + 2), tf.math.rsqrt(x + 2), 1 / (x + 2), tf.atan2(x, x[:, ::-1])),
        *((places - 3) // 2, (places - 3) % 4, tf.where(x > 0.2, x, 7.0), (x < 0) | (x >= 0.5), tf.equal(places, 2)),
        *(tf.cumsum(x, 2, exclusive=True, reverse=True), tf.reduce_prod(x, 3), tf.reduce_any(x > 0.9, 3)),
        *(tf.one_hot(places, 6), tf.gather(x, places, axis=3, batch_dims=2), *tf.math.top_k(x, 3)),
        *(tf.where(x > 0.8), tf.scatter_nd(places[0, :, :1], x[0], (6, 10, 6)), tf.add_n([x, x * x, x[:, ::-1]])),
        *(tf.abs(spectrum), tf.math.imag(spectrum)),
        tf.nn.conv3d(x[..., None], weights(2, 3, 2, 1, 4), (1, 1, 2, 1, 1), "SAME"),
    ]


def control(x):
    chosen = tf.cond(tf.reduce_sum(x) > 0, lambda: x + 1, lambda: x * x)
    _, halved = tf.while_loop(lambda _, y: tf.reduce_max(y) > 0.1, lambda i, y: (i + 1, y / 2 - 0.01), (0, x))
    _, shifted = tf.while_loop(lambda i, _: i < 5, lambda i, y: (i + 1, y + x[:, i]), (0, x[:, 8]))
    return [chosen, halved, shifted]


def convert(path, function, precision, trackable=None, shape=IMAGE):
    concrete = tf.function(function).get_concrete_function(tf.TensorSpec(shape))
    converter = tf.lite.TFLiteConverter.from_concrete_functions([concrete], trackable or tf.Module())
    converter.optimizations = [] if precision == "float32" else [tf.lite.Optimize.DEFAULT]
    if precision == "float16":
        converter.target_spec.supported_types = [tf.float16]
    if "int" in precision:
        random = np.random.default_rng(0)
        converter.representative_dataset = lambda: ([random.uniform(-1, 1.2, IMAGE).astype("f")] for _ in range(4))
        converter.inference_input_type = converter.inference_output_type = tf.as_dtype(precision)
    if precision == "int16":
        codes = tf.lite.OpsSet.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8
        converter.target_spec.supported_ops = [codes, tf.lite.OpsSet.TFLITE_BUILTINS]
    path.write_bytes(converter.convert())
    return path


LAYERS = [convolutions, transposed_convolutions, products, pools, arithmetic, functions, moves, resizes]
CASES = [
    *((layers, precision) for layers in LAYERS for precision in ("float32", "int8", "int16")),
    *((layers, precision) for layers in LAYERS[:3] for precision in ("float16", "hybrid")),
    *(
        (layers, precision)
        for layers in (not_in_16_bits, functions_not_in_16_bits)
        for precision in ("float32", "int8")
    ),
    *((pools, "uint8"), (float_only, "float32"), (control, "float32")),
]
QUICK = [
    *((convolutions, "int8"), (products, "hybrid"), (arithmetic, "int8"), (functions, "int16"), (pools, "int8")),
    *((moves, "float32"), (control, "float32")),
]


@pytest.mark.parametrize(("layers", "precision"), testenv.cases(CASES, QUICK))
def test_layers_match(tmp_path, layers, precision):
    # These are tables of the true function, where LiteRT approximates it.
    codes = 1 if layers in (functions, functions_not_in_16_bits) else 0
    litert.assert_matches(convert(tmp_path / "model.tflite", layers, precision), codes)


def test_a_local_response_is_tensorflows(tmp_path):
    """LiteRT's reference kernel leaves out the last channel of each window, unlike its usual one."""
    path = convert(tmp_path / "model.tflite", lambda x: tf.nn.lrn(x, 2, 1.5, 0.1, 0.7), "float32")
    feed = litert.draw(litert.reference(path), 0)
    want = tf.nn.lrn(*feed.values(), 2, 1.5, 0.1, 0.7).numpy()
    litert.assert_near(litert.nnc.InferenceSession(path).run(None, feed), [want])


def streaming(tmp_path):
    module = tf.Module()
    module.total, module.last = tf.Variable(tf.fill((1, 10, 6), 0.5)), tf.Variable(tf.zeros(IMAGE))

    def step(x):
        change = x - module.last
        module.last.assign(x)
        return change, module.total.assign_add(x[:, 0]) * 2

    return convert(tmp_path / "streaming.tflite", step, "float32", module)


def test_variables_last_from_run_to_run_until_they_are_reset(tmp_path):
    path = streaming(tmp_path)
    litert.assert_matches(path)
    litert.nnc.compile(path, tmp_path / "folder")
    session, feed = litert.nnc.InferenceSession(tmp_path / "folder"), litert.draw(litert.reference(path), 0)
    first, second = session.run(None, feed), session.run(None, feed)
    assert not any(np.array_equal(a, b) for a, b in zip(first, second, strict=True))
    session.reset_state()
    litert.assert_near(session.run(None, feed), first, tolerance=0)


def test_a_batch_that_the_file_leaves_open_takes_any_size(tmp_path):
    path = convert(tmp_path / "open.tflite", lambda x: pools(x)[:5], "float32", shape=(None, *IMAGE[1:]))
    interpreter, session = litert.reference(path), litert.nnc.InferenceSession(path)
    for batch in 1, 3:
        interpreter.resize_tensor_input(0, (batch, *IMAGE[1:]))
        interpreter.allocate_tensors()
        feed = litert.draw(interpreter, batch)
        litert.assert_near(session.run(None, feed), litert.invoke(interpreter, feed))


def test_a_custom_operator_is_refused_by_name(tmp_path):
    concrete = tf.function(tf.math.erfc).get_concrete_function(tf.TensorSpec(IMAGE))
    converter = tf.lite.TFLiteConverter.from_concrete_functions([concrete], tf.Module())
    converter.allow_custom_ops = True
    (tmp_path / "custom.tflite").write_bytes(converter.convert())
    with pytest.raises(litert.nnc.Error, match="custom operator Erfc"):
        litert.nnc.InferenceSession(tmp_path / "custom.tflite")
