"""Caffe nets, each with the importers that can judge it."""

import itertools
from dataclasses import dataclass, field

import numpy as np

from . import caffemodel

random = np.random.default_rng(0)
BOTH, CAFFE, OPENCV = ("caffe", "opencv"), ("caffe",), ("opencv",)


def normal(*shape):
    return random.standard_normal(shape).astype(np.float32)


def positive(*shape):
    return random.uniform(0.5, 2, shape).astype(np.float32)


@dataclass
class Layer:
    kind: str
    options: str = ""
    blobs: list = field(default_factory=list)
    bottoms: str = "x"
    tops: str = "y"
    name: str = ""


class Net:
    """Keywords are the inputs. `feed` replaces them when the net runs, and `form` is that of the caffemodel.

    For layers that no judge has, `like` lists others that compute the same, which the judges get instead.
    """

    def __init__(self, judges, *layers, form="v2", feed=None, like=(), **inputs):
        inputs = inputs or {"x": normal(2, 4, 7, 6)}
        self.judges, self.feed, self.form, self.text, self.weights = judges, feed or inputs, form, "", {}
        self.judged = Net(judges, *like, **inputs) if like else self
        for name, x in inputs.items():
            self.text += f'input: "{name}" input_shape {{ {" ".join(f"dim: {extent}" for extent in x.shape)} }}\n'
        for i, layer in enumerate(layers):
            name = layer.name or f"layer{i}"
            head = f"layers {{ type: {layer.kind}" if layer.kind in V1_TYPES else f'layer {{ type: "{layer.kind}"'
            ends = [f'bottom: "{x}"' for x in layer.bottoms.split()] + [f'top: "{y}"' for y in layer.tops.split()]
            self.text += f'{head} name: "{name}" {" ".join(ends)} {layer.options} }}\n'
            if layer.blobs:
                self.weights[name] = layer.blobs

    def write(self, folder):
        folder.mkdir()
        for name, net in {"net": self, "judged": self.judged}.items():
            (folder / f"{name}.prototxt").write_text(net.text)
            (folder / f"{name}.caffemodel").write_bytes(caffemodel.encode(net.weights or {"unused": []}, net.form))
        np.savez(folder / "inputs.npz", **self.feed)


V1_TYPES = {"CONVOLUTION", "RELU", "POOLING", "INNER_PRODUCT", "SOFTMAX", "DROPOUT", "SLICE", "CONCAT"}


def conv(options, *shape, kind="Convolution", bias=True, **where):
    outputs = int(options.split()[1])
    return Layer(kind, f"convolution_param {{ {options} }}", [normal(*shape)] + [normal(outputs)] * bias, **where)


def pools(method, options):
    """Every kernel, stride and padding, on one input whose extents leave different remainders."""
    return [
        Layer(
            "Pooling",
            f"pooling_param {{ pool: {method} kernel_size: {k} stride: {s} pad: {p} {options} }}",
            tops=f"y{k}{s}{p}",
        )
        for k, s, p in itertools.product((2, 3), (1, 2, 3), (0, 1))
        if s <= k or p
    ]


def ssd(options, classes=4, sets=1, batch=1, background=0):
    priors = (3 * 4 + 2 * 2) * 4
    options += f" num_classes: {classes} share_location: {int(sets == 1)} background_label_id: {background}"
    return Net(
        OPENCV,
        Layer(
            "PriorBox",
            "prior_box_param { min_size: 9 max_size: 20 aspect_ratio: 2 clip: false variance: [0.1, 0.1, 0.2, 0.2] }",
            [],
            "f x",
            "p",
        ),
        Layer(
            "PriorBox",
            "prior_box_param { min_size: 15 max_size: 25 aspect_ratio: 3 clip: true variance: 0.15 }",
            [],
            "g x",
            "q",
        ),
        Layer("Concat", "concat_param { axis: 2 }", [], "p q", "priors"),
        Layer("DetectionOutput", f"detection_output_param {{ {options} }}", [], "loc conf priors"),
        x=normal(batch, 3, 30, 40),
        f=normal(batch, 1, 3, 4),
        g=normal(batch, 1, 2, 2),
        loc=normal(batch, priors * sets * 4),
        conf=random.random((batch, priors * classes), np.float32),
    )


def markers(steps, batch):
    return np.concatenate([np.zeros((1, batch)), random.random((steps - 1, batch)) > 0.3]).astype(np.float32)


def classifier(form, conv_type, relu, pooling, dropout, inner_product, softmax):
    return Net(
        OPENCV if form == "half" else CAFFE if form == "double" else BOTH,
        conv("num_output: 5 kernel_size: 3", 5, 4, 3, 3, kind=conv_type, tops="c"),
        Layer(relu, bottoms="c", tops="c"),
        Layer(pooling, "pooling_param { pool: MAX kernel_size: 2 stride: 2 }", [], "c", "p"),
        Layer(dropout, "dropout_param { dropout_ratio: 0.3 }", [], "p", "p"),
        Layer(inner_product, "inner_product_param { num_output: 3 }", [normal(3, 30) / 30, normal(3)], "p", "f"),
        Layer(softmax, bottoms="f"),
        form=form,
    )


NEW = ("Convolution", "ReLU", "Pooling", "Dropout", "InnerProduct", "Softmax")
OLD = ("CONVOLUTION", "RELU", "POOLING", "DROPOUT", "INNER_PRODUCT", "SOFTMAX")
NMS = "nms_param { nms_threshold: 0.4 top_k: 30 }"

NETS = {
    "classifier": classifier("v2", *NEW),
    "v1": classifier("v1", *OLD),
    "v1_weights": classifier("v1", *NEW),
    "v1_layers": classifier("v2", *OLD),
    "half_weights": classifier("half", *NEW),
    "double_weights": classifier("double", *NEW),
    "v1_slice": Net(
        CAFFE,
        Layer("SLICE", "slice_param { slice_dim: 3 }", tops="a b"),
        Layer("CONCAT", "concat_param { concat_dim: 2 }", [], "b a"),
    ),
    "other_shape": Net(BOTH, conv("num_output: 3 kernel_size: 3", 3, 4, 3, 3), feed={"x": normal(3, 4, 9, 11)}),
    "convolution": Net(
        BOTH,
        conv("num_output: 6 kernel_size: 3 pad: 1 stride: 2 group: 2", 6, 2, 3, 3, tops="a"),
        conv("num_output: 3 kernel_h: 3 kernel_w: 1 pad_h: 2 pad_w: 0 stride_h: 2 stride_w: 1", 3, 4, 3, 1, tops="b"),
        conv(
            "num_output: 3 kernel_size: [2, 3] dilation: [3, 2] pad: [1, 2] bias_term: false",
            3,
            4,
            2,
            3,
            bias=False,
            tops="c",
        ),
        conv("num_output: 4 kernel_size: 1 pad: 1 group: 4", 4, 1, 1, 1, tops="d"),
    ),
    "convolution_forms": Net(
        CAFFE,
        conv("num_output: 3 kernel_size: 2 pad_h: 1", 3, 4, 2, 2, bottoms="x z", tops="a b"),
        conv("num_output: 3 kernel_size: 2 axis: 2", 3, 7, 2, tops="c"),
        conv("num_output: 2 kernel_size: 2 stride: [1, 2, 1] pad: 1", 2, 3, 2, 2, 2, bottoms="v", tops="d"),
        x=normal(2, 4, 7, 6),
        z=normal(2, 4, 7, 6),
        v=normal(1, 3, 4, 5, 3),
    ),
    "deconvolution": Net(
        BOTH,
        conv("num_output: 3 kernel_size: 4 stride: 2 pad: 1", 4, 3, 4, 4, kind="Deconvolution", tops="a"),
        conv("num_output: 6 kernel_size: 3 stride: 2 group: 2", 4, 3, 3, 3, kind="Deconvolution", tops="b"),
        conv(
            "num_output: 4 kernel_h: 2 kernel_w: 3 stride_h: 3 stride_w: 1 group: 4",
            4,
            1,
            2,
            3,
            kind="Deconvolution",
            tops="c",
        ),
    ),
    "deconvolution_forms": Net(
        CAFFE,
        conv("num_output: 3 kernel_size: 3 stride: 2 dilation: 2 pad: 1", 4, 3, 3, 3, kind="Deconvolution", tops="a"),
        Layer(
            "Deconvolution",
            "convolution_param { num_output: 4 group: 4 kernel_size: 4 stride: 2 "
            'bias_term: false weight_filler { type: "bilinear" } }',
        ),
    ),
    "shared_weights": Net(
        CAFFE,
        Layer(
            "InnerProduct",
            'param { name: "w" } param { name: "b" } inner_product_param { num_output: 5 }',
            [normal(5, 5), normal(5)],
        ),
        Layer(
            "InnerProduct",
            'param { name: "w" } param { name: "b" } inner_product_param { num_output: 5 }',
            [],
            "y",
            "z",
        ),
        x=normal(2, 5),
    ),
    "inner_product": Net(
        CAFFE,
        Layer("InnerProduct", "inner_product_param { num_output: 5 axis: 2 }", [normal(5, 42), normal(5)], tops="a"),
        Layer(
            "InnerProduct",
            "inner_product_param { num_output: 6 axis: -1 transpose: true bias_term: false }",
            [normal(6, 6)],
        ),
    ),
    "max_pooling": Net(BOTH, *pools("MAX", "")),
    "average_pooling": Net(BOTH, *pools("AVE", "")),
    "floor_pooling": Net(OPENCV, *pools("AVE", "ceil_mode: false")),
    "pooling_forms": Net(
        BOTH,
        Layer("Pooling", "pooling_param { pool: AVE global_pooling: true }", tops="a"),
        Layer("Pooling", "pooling_param { pool: MAX global_pooling: true }", tops="b"),
        Layer(
            "Pooling",
            "pooling_param { pool: AVE kernel_h: 2 kernel_w: 3 stride_h: 3 stride_w: 2 pad_h: 1 pad_w: 0 }",
            tops="c",
        ),
    ),
    "pooling_edges": Net(
        CAFFE,
        Layer("Pooling", "pooling_param { kernel_size: 1 stride: 2 }", tops="empty"),
        Layer("Pooling", "pooling_param { kernel_size: 3 stride: 2 }", tops="values places"),
        Layer("Pooling", "pooling_param { pool: AVE kernel_size: 7 stride: 2 }", tops="wider"),
        Layer("SPP", "spp_param { pyramid_height: 2 }", tops="a"),
        Layer("SPP", "spp_param { pyramid_height: 2 pool: AVE }", tops="b"),
        Layer("SPP", "spp_param { pyramid_height: 1 }", tops="c"),
    ),
    "batch_norm": Net(
        BOTH,
        Layer("BatchNorm", "", [normal(4), positive(4), np.float32([3.5])], tops="a"),
        Layer("Scale", "scale_param { bias_term: true }", [normal(4), normal(4)], "a", "a"),
        Layer(
            "BatchNorm",
            "batch_norm_param { eps: 0.1 use_global_stats: true }",
            [normal(4), positive(4), np.float32([0])],
            tops="b",
        ),
    ),
    "batch_statistics": Net(
        CAFFE, Layer("BatchNorm", "batch_norm_param { use_global_stats: false }", [normal(4), positive(4), positive(1)])
    ),
    "nvidia_batch_norm": Net(
        OPENCV,
        Layer(
            "BatchNorm",
            "batch_norm_param { scale_bias: true }",
            [normal(4), positive(4), positive(1), normal(4), normal(4)],
        ),
    ),
    "scale_and_bias": Net(
        CAFFE,
        Layer("Scale", "scale_param { axis: 1 num_axes: 2 bias_term: true }", [normal(4, 7), normal(4, 7)], tops="a"),
        Layer("Scale", "scale_param { num_axes: 0 }", [normal()], tops="b"),
        Layer("Scale", "scale_param { axis: -2 num_axes: -1 }", [normal(7, 6)], tops="c"),
        Layer("Scale", "scale_param { axis: 0 bias_term: true }", [normal(2, 4)], "x s", "d"),
        Layer("Scale", "scale_param { filler { value: 0.5 } bias_term: true bias_filler { value: -2 } }", tops="e"),
        Layer("Bias", "bias_param { axis: 2 }", [normal(7)], tops="f"),
        Layer("Bias", "bias_param { axis: 0 }", [], "x s", "g"),
        x=normal(2, 4, 7, 6),
        s=normal(2, 4),
    ),
    "lrn": Net(
        BOTH,
        Layer("LRN", "lrn_param { local_size: 3 alpha: 0.5 beta: 0.6 }", tops="a"),
        Layer("LRN", "lrn_param { local_size: 3 alpha: 0.5 norm_region: WITHIN_CHANNEL }", tops="b"),
    ),
    "lrn_offset": Net(
        CAFFE,
        Layer("LRN", "lrn_param { k: 2 }", tops="a"),
        Layer("LRN", "lrn_param { k: 2 norm_region: WITHIN_CHANNEL }", tops="b"),
    ),
    "mvn": Net(
        CAFFE,
        Layer("MVN", "mvn_param { eps: 0.1 }", tops="a"),
        Layer("MVN", "mvn_param { across_channels: true }", tops="b"),
        Layer("MVN", "mvn_param { normalize_variance: false }", tops="c"),
    ),
    "activations": Net(
        BOTH,
        Layer("ReLU", "relu_param { negative_slope: 0.1 }", tops="a"),
        Layer("PReLU", "", [normal(4)], tops="b"),
        Layer("ELU", "elu_param { alpha: 0.5 }", tops="d"),
        Layer("Power", "power_param { power: 2 scale: 0.5 shift: -1 }", tops="e"),
        Layer("Exp", "exp_param { base: 2 scale: 0.5 shift: 1 }", tops="f"),
        *(Layer(kind, tops=kind) for kind in ("Sigmoid", "TanH", "AbsVal", "BNLL", "Exp")),
    ),
    "more_activations": Net(
        CAFFE,
        Layer("PReLU", "prelu_param { channel_shared: true }", [normal()], tops="d"),
        Layer("Threshold", "threshold_param { threshold: 0.3 }", tops="a"),
        Layer("Log", "log_param { base: 10 scale: 0.5 shift: 9 }", tops="b"),
        Layer("Power", "power_param { power: -0.7 shift: 9 }", tops="c"),
    ),
    "fork_activations": Net(
        OPENCV, Layer("ReLU6", tops="a"), Layer("Mish", tops="b"), Layer("Swish", tops="c"), x=5 * normal(2, 3, 4, 4)
    ),
    "eltwise": Net(
        BOTH,
        Layer("Eltwise", "eltwise_param { coeff: [1, -2, 0.5] }", [], "x z w", "a"),
        Layer("Eltwise", "eltwise_param { operation: MAX }", [], "x z w", "b"),
        Layer("Eltwise", "eltwise_param { operation: PROD }", [], "x z", "c"),
        x=normal(2, 3, 4, 4),
        z=normal(2, 3, 4, 4),
        w=normal(2, 3, 4, 4),
    ),
    "softmax": Net(BOTH, Layer("Softmax", tops="a"), Layer("Softmax", "softmax_param { axis: -1 }", tops="b")),
    "shapes": Net(
        BOTH,
        Layer("Flatten", tops="a"),
        Layer("Flatten", "flatten_param { axis: 1 end_axis: -2 }", tops="b"),
        Layer("Reshape", "reshape_param { shape { dim: [0, -1, 2] } }", tops="c"),
        Layer("Reshape", "reshape_param { shape { dim: [2, 2] } axis: 1 num_axes: 1 }", tops="d"),
        Layer("Slice", "slice_param { axis: 2 slice_point: [1, 5] }", tops="e f g"),
        Layer("Concat", "concat_param { axis: -2 }", [], "g e f", "h"),
    ),
    "more_shapes": Net(
        CAFFE,
        Layer("Reshape", "reshape_param { shape { dim: 1 } axis: -1 num_axes: 0 }", tops="a"),
        Layer("Reshape", "reshape_param { shape { dim: [0, 3, -1] } axis: -3 }", tops="b"),
        Layer("Tile", "tile_param { axis: 2 tiles: 3 }", tops="c"),
        Layer("Split", tops="d e f"),
        Layer("Silence", bottoms="f", tops=""),
        Layer("DummyData", "dummy_data_param { shape { dim: [2, 1, 7, 6] } data_filler { value: 3 } }", [], "", "g"),
        Layer("Parameter", "parameter_param { shape { dim: [2, 2, 7, 6] } }", [normal(2, 2, 7, 6)], "", "h"),
        Layer("Concat", bottoms="x g h"),
    ),
    "crop": Net(
        BOTH,
        Layer("Crop", "", [], "x z", "a"),
        Layer("Crop", "crop_param { axis: 1 offset: [1, 2, 0] }", [], "x z", "b"),
        Layer("Crop", "crop_param { offset: 2 }", [], "x z", "c"),
        x=normal(2, 4, 7, 6),
        z=normal(2, 2, 3, 4),
    ),
    "reductions": Net(
        CAFFE,
        *(
            Layer("Reduction", f"reduction_param {{ operation: {op} axis: 2 coeff: 2 }}", tops=op)
            for op in ("SUM", "ASUM", "SUMSQ", "MEAN")
        ),
        Layer("Reduction", tops="all"),
    ),
    "argmax": Net(
        CAFFE,
        Layer("ArgMax", tops="a"),
        Layer("ArgMax", "argmax_param { top_k: 3 out_max_val: true }", tops="b"),
        Layer("ArgMax", "argmax_param { axis: 1 }", tops="c"),
        Layer("ArgMax", "argmax_param { axis: -1 top_k: 2 out_max_val: true }", tops="d"),
        x=np.round(normal(2, 4, 7, 6)),
    ),
    "lookups": Net(
        CAFFE,
        Layer("Embed", "embed_param { input_dim: 3 num_output: 5 }", [normal(3, 5), normal(5)], "i", "a"),
        Layer("BatchReindex", "", [], "x i", "b"),
        x=normal(3, 4),
        i=np.float32([2, 0, 0, 1]),
    ),
    "recurrent": Net(
        CAFFE,
        Layer("LSTM", "recurrent_param { num_output: 3 }", [normal(12, 4), normal(12), normal(12, 3)], "x m", "a"),
        Layer(
            "RNN",
            "recurrent_param { num_output: 3 }",
            [normal(3, 4), normal(3), normal(3, 3), normal(3, 3), normal(3)],
            "x m",
            "b",
        ),
        Layer(
            "LSTM",
            "recurrent_param { num_output: 3 expose_hidden: true }",
            [normal(12, 4), normal(12), normal(12, 5), normal(12, 3)],
            "x n s h c",
            "d last memory",
        ),
        x=normal(6, 2, 4),
        m=markers(6, 2),
        n=markers(6, 2)[::-1].copy(),
        s=normal(2, 5),
        h=normal(1, 2, 3),
        c=normal(1, 2, 3),
    ),
    "permute": Net(
        OPENCV,
        Layer("Permute", "permute_param { order: [0, 2, 3, 1] }", tops="a"),
        Layer("Permute", "permute_param { order: [1, 0, 2, 3] }", tops="b"),
        Layer("ShuffleChannel", "shuffle_channel_param { group: 2 }", tops="c"),
    ),
    "normalize": Net(
        OPENCV,
        Layer("Normalize", "norm_param { across_spatial: false channel_shared: false }", [normal(4)], tops="a"),
        Layer("Normalize", "norm_param { across_spatial: true channel_shared: true }", [normal(1)], tops="b"),
    ),
    "prior_box": Net(
        OPENCV,
        Layer(
            "PriorBox",
            "prior_box_param { min_size: [4, 8] aspect_ratio: [2, 3] clip: true variance: 0.1 }",
            [],
            "f x",
            "a",
        ),
        Layer(
            "PriorBox",
            "prior_box_param { min_size: 4 max_size: 9 aspect_ratio: 2 flip: false clip: false "
            "step: 8 offset: 0.2 variance: [0.1, 0.2, 0.3, 0.4] }",
            [],
            "f x",
            "b",
        ),
        x=normal(1, 3, 30, 40),
        f=normal(1, 1, 3, 5),
    ),
    "detection": ssd(f"{NMS} code_type: CENTER_SIZE keep_top_k: 20 confidence_threshold: 0.1"),
    "few_detections": ssd(f"{NMS} code_type: CENTER_SIZE keep_top_k: 50 confidence_threshold: 0.9", batch=2),
    "detection_corners": ssd(
        f"{NMS} code_type: CORNER keep_top_k: 20 confidence_threshold: 0.5 clip: true", background=9
    ),
    "detection_by_class": ssd(f"{NMS} code_type: CENTER_SIZE keep_top_k: 9", sets=4, background=2),
    "depthwise": Net(OPENCV, conv("num_output: 4 kernel_size: 3 group: 4", 4, 1, 3, 3, kind="ConvolutionDepthwise")),
    "axpy": Net(
        CAFFE,
        Layer("Axpy", "", [], "s x z"),
        like=[
            Layer("Flatten", "", [], "s", "f"),
            Layer("Scale", "scale_param { axis: 0 }", [], "x f", "p"),
            Layer("Eltwise", bottoms="p z"),
        ],
        s=normal(2, 3, 1, 1),
        x=normal(2, 3, 4, 4),
        z=normal(2, 3, 4, 4),
    ),
    "upsample": Net(
        CAFFE,
        Layer("Upsample", "upsample_param { scale: 3 }"),
        like=[
            Layer(
                "Deconvolution",
                "convolution_param { num_output: 4 group: 4 kernel_size: 3 stride: 3 bias_term: false }",
                [np.ones((4, 1, 3, 3))],
            )
        ],
    ),
    "unpooling": Net(
        OPENCV,
        Layer("Pooling", "pooling_param { pool: MAX kernel_size: 2 stride: 2 }", tops="p places"),
        Layer("Upsample", "upsample_param { scale: 2 }", [], "p places"),
        like=[
            Layer("Pooling", "pooling_param { pool: MAX kernel_size: 2 stride: 2 }", tops="p places"),
            Layer(
                "MaxUnpool",
                "unpool_param { pool_k_h: 2 pool_k_w: 2 pool_stride_h: 2 pool_stride_w: 2 "
                "pool_pad_h: 0 pool_pad_w: 0 }",
                [],
                "p places",
            ),
        ],
        x=normal(1, 3, 4, 6),
    ),
    "interp": Net(
        OPENCV,
        Layer("Interp", "interp_param { height: 9 width: 4 }", tops="a"),
        Layer("Interp", "interp_param { zoom_factor: 3 }", tops="b"),
    ),
    "roi_pooling": Net(
        OPENCV,
        Layer("ROIPooling", "roi_pooling_param { pooled_h: 2 pooled_w: 3 spatial_scale: 0.5 }", [], "x r"),
        x=normal(2, 4, 7, 6),
        r=np.float32([[0, 0, 0, 10, 12], [1, 2, 4, 8, 8]]),
    ),
}
