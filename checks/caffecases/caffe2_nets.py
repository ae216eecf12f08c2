"""Caffe2 nets. Each operator reads its own arrays, and its results are outputs of the net."""

import itertools

import numpy as np

random = np.random.default_rng(0)


def normal(*shape):
    return random.standard_normal(shape).astype(np.float32)


def positive(*shape):
    return random.uniform(0.5, 2, shape).astype(np.float32)


def int32(*elements):
    return np.array(elements, np.int32)


def int64(*elements):
    return np.array(elements, np.int64)


class Weight:
    """An array that the init net fills. With a scale, it holds codes."""

    def __init__(self, value, scale=None, zero=0):
        self.value, self.scale, self.zero = value, scale, zero


class Op:
    """An operand is an array to feed, a Weight, or an Op for its first output.

    `results` outputs are compared, and `spare` are not.
    """

    def __init__(self, kind, *operands, results=1, spare=0, **arguments):
        self.kind, self.operands, self.results, self.spare, self.arguments = kind, operands, results, spare, arguments


def w(*shape):
    return Weight(normal(*shape))


def fused(table, bits):
    """Rows of codes, each followed by its scale and offset."""
    codes = random.integers(0, 256, table, np.uint8)
    parameters = normal(table[0], 2).astype(np.float32 if bits == 8 else np.float16)
    return Weight(np.concatenate([codes, parameters.view(np.uint8)], axis=1))


def int8(kind, *operands, scale=0.05, zero=120, **arguments):
    return Op("Int8" + kind, *operands, Y_scale=scale, Y_zero_point=zero, **arguments)


def codes(*shape):
    return Weight(random.integers(0, 256, shape, np.uint8), 0.003, 131)


def int8_bias(count):
    return Weight(random.integers(-5000, 5000, count, np.int32), 0.003 * 0.05)


X, NHWC, MATRIX = normal(2, 4, 7, 6), normal(2, 7, 6, 4), normal(3, 5)
BN = w(4), w(4), w(4), Weight(positive(4))
INDICES, LENGTHS = int64(3, 0, 0, 4, 2), int32(2, 0, 3)
REGIONS = np.float32([[0, 0, 0, 10, 12], [1, 2.5, 4, 8, 8.5]])
CODED = int8("Quantize", NHWC)
IMAGES = np.float32([[70, 95, 1.5], [60, 80, 1]])
ANCHORS = Weight(np.float32([[-8, -8, 24, 24], [-20, -4, 30, 12]]))
PROPOSALS = Op(
    "GenerateProposals",
    positive(1, 2, 5, 6),
    normal(1, 8, 5, 6),
    IMAGES[:1],
    ANCHORS,
    post_nms_topN=9,
    min_size=2.0,
    results=2,
)
WINDOWS = list(itertools.product((2, 3), (1, 2, 3), (0, 1)))

NETS = {
    "convolution": [
        Op("Conv", X, w(6, 2, 3, 3), w(6), kernel=3, stride=2, pad=1, group=2),
        Op(
            "Conv", X, w(3, 4, 3, 1), kernel_h=3, kernel_w=1, stride_h=2, stride_w=1, pad_t=2, pad_l=0, pad_b=1, pad_r=3
        ),
        Op("Conv", X, w(3, 4, 2, 3), w(3), kernels=[2, 3], strides=[1, 2], dilations=[3, 2], pads=[1, 2, 0, 1]),
        Op("Conv", NHWC, w(6, 3, 2, 2), w(6), kernels=[3, 2], order="NHWC", group=2, pad=1),
        Op("Conv", X, w(3, 4, 3, 3), w(3), kernel=3, stride=2, legacy_pad=1),
        Op("Conv", X, w(3, 4, 3, 3), w(3), kernel=3, stride=2, legacy_pad=2),
        Op("Conv1D", normal(2, 3, 8), w(2, 3, 3), w(2), kernels=[3], pads=[1, 0]),
        Op("Conv3D", normal(1, 2, 4, 5, 3), w(2, 2, 2, 2, 2), w(2), kernels=[2, 2, 2], strides=[1, 2, 1]),
        Op("ConvTranspose", X, w(4, 3, 4, 4), w(3), kernel=4, stride=2, pad=1, adj=1),
        Op(
            "ConvTranspose",
            NHWC,
            w(4, 3, 2, 3),
            w(3),
            kernels=[3, 2],
            strides=[2, 3],
            pads=[1, 0, 0, 1],
            adjs=[0, 2],
            order="NHWC",
        ),
        Op("ConvTranspose", X, w(4, 3, 3, 3), kernel=3, stride=2, group=2),
    ],
    "pooling": [
        *(Op(kind, X, kernel=k, stride=s, pad=p) for kind in ("MaxPool", "AveragePool") for k, s, p in WINDOWS[1::2]),
        Op("AveragePool", X, kernel=3, stride=2, pad=1, count_include_pad=1),
        Op("AveragePool", X, global_pooling=1, kernel=0),
        Op("MaxPool", NHWC, global_pooling=1, order="NHWC"),
        Op("AveragePool", NHWC, kernels=[2, 3], pads=[0, 1, 1, 0], order="NHWC"),
    ],
    "legacy_pooling": [
        *(
            Op(kind, X, kernel=k, stride=s, pad=p, legacy_pad=3)
            for kind in ("MaxPool", "AveragePool")
            for k, s, p in WINDOWS
            if s <= k or p
        ),
        *(Op("AveragePool", X, kernel=k, stride=s, legacy_pad=2) for k, s in [(2, 2), (3, 2), (1, 3), (4, 1)]),
        Op("AveragePool", X, kernel=3, stride=2, legacy_pad=3, count_include_pad=1),
    ],
    "images": [
        *(
            Op("PadImage", X, mode=mode, pad_t=1, pad_l=2, pad_b=3, pad_r=0, value=0.5)
            for mode in ("constant", "reflect", "edge")
        ),
        Op("PadImage", NHWC, pad=2, mode="reflect", order="NHWC"),
        Op("ResizeNearest", X, height_scale=2.0, width_scale=1.7),
        Op("ResizeNearest", NHWC, height_scale=0.6, width_scale=3.0, order="NHWC"),
        Op("UpsampleBilinear", X, height_scale=2.0, width_scale=1.5),
        Op("RoIAlign", X, REGIONS, pooled_h=2, pooled_w=3, spatial_scale=0.5),
        Op(
            "RoIAlign",
            NHWC,
            REGIONS,
            pooled_h=2,
            pooled_w=2,
            spatial_scale=0.5,
            sampling_ratio=2,
            aligned=1,
            order="NHWC",
        ),
        Op("RoIPool", X, REGIONS, pooled_h=2, pooled_w=3, spatial_scale=0.5, is_test=1),
        Op("ChannelShuffle", X, group=2),
        Op("ChannelShuffle", NHWC, group=2, order="NHWC"),
        Op(
            "PackedInt8BGRANHWCToNCHWCStylizerPreprocess",
            random.integers(0, 256, (1, 5, 6, 4), np.uint8),
            w(3),
            noise_std=0.0,
        ),
        Op("BRGNCHWCToPackedInt8BGRAStylizerDeprocess", 200 * normal(1, 3, 5, 6), w(3)),
    ],
    "detectron": [
        Op(
            "GenerateProposals",
            positive(2, 2, 5, 6),
            normal(2, 8, 5, 6),
            IMAGES,
            ANCHORS,
            pre_nms_topN=40,
            nms_thresh=0.3,
            results=2,
        ),
        Op(
            "BBoxTransform",
            5 * REGIONS / np.float32([5, 1, 1, 1, 1]),
            normal(2, 12),
            IMAGES,
            weights=[1.0, 1.0, 2.0, 2.0],
            legacy_plus_one=0,
        ),
        Op(
            "BoxWithNMSLimit",
            positive(9, 4),
            Op("BBoxTransform", PROPOSALS, normal(9, 16), IMAGES[:1], weights=[10.0, 10.0, 5.0, 5.0], apply_scale=0),
            score_thresh=0.9,
            detections_per_im=7,
            results=3,
        ),
    ],
    "products": [
        Op("FC", X, w(5, 168), w(5)),
        Op("FC", X, w(2, 3, 7, 6), w(6), axis=2, axis_w=2),
        Op("FCTransposed", MATRIX, w(5, 2), w(2)),
        Op("MatMul", MATRIX, MATRIX, trans_a=1),
        Op("MatMul", X, w(3, 42), axis_a=2, trans_b=1),
        Op("BatchMatMul", X, normal(4, 5, 6), trans_b=1, broadcast=1),
        Op("DotProduct", MATRIX, normal(3, 5)),
        Op("DotProduct", normal(4), normal(4)),
    ],
    "normalisation": [
        Op("SpatialBN", X, *BN, is_test=1, epsilon=0.01),
        Op("SpatialBN", NHWC, *BN, is_test=1, order="NHWC"),
        Op("AffineChannel", NHWC, w(4), w(4), order="NHWC"),
        Op("InstanceNorm", X, w(4), w(4)),
        Op("GroupNorm", X, w(4), w(4), group=2, is_test=1),
        Op("LRN", X, size=3, alpha=0.5, beta=0.6, bias=2.0, spare=1),
        Op("LRN", NHWC, size=5, alpha=0.5, beta=0.75, order="NHWC"),
        Op("LayerNorm", X, w(7, 6), w(7, 6), axis=2, elementwise_affine=1, spare=2),
        Op("RMSNorm", MATRIX, w(5), w(5), eps=0.1, spare=1),
        Op("Normalize", X, axis=1),
        Op("Softmax", X),
        Op("Softmax", X, axis=-1),
        Op("ElementwiseLinear", X, w(42), w(42), axis=2),
    ],
    "elementwise": [
        *(Op(kind, MATRIX) for kind in "Abs Ceil Cos Elu Erf Exp Floor Gelu HardSigmoid LeakyRelu".split()),
        *(Op(kind, MATRIX) for kind in "Mish Negative Relu Selu Sigmoid".split()),
        *(
            Op(kind, MATRIX)
            for kind in "Sign Sin Softplus Softsign Sqr Swish Tanh ThresholdedRelu Copy StopGradient".split()
        ),
        *(Op(kind, positive(4)) for kind in "Log Log1p Reciprocal Rsqrt Sqrt".split()),
        Op("Gelu", MATRIX, fast_gelu=1),
        Op("LeakyRelu", MATRIX, alpha=0.3),
        Op("PRelu", X, w(4)),
        Op("PRelu", NHWC, w(1), order="NHWC"),
        Op("Dropout", MATRIX, is_test=1, ratio=0.3, spare=1),
        Op("Clip", MATRIX, min=-0.5),
        Op("ReluN", MATRIX, n=0.5),
        Op("Scale", MATRIX, scale=-2.0),
        Op("Pow", positive(4), exponent=1.5),
        Op("Logit", MATRIX, eps=0.01),
        Op("ReplaceNaN", np.float32([1, np.nan]), value=3.0),
        Op("Cast", 5 * MATRIX, to=2),
        Op("Cast", MATRIX, to="DOUBLE"),
        Op("HalfToFloat", Op("FloatToHalf", 999 * MATRIX)),
        Op("Mod", int64(-7, 7, 9), divisor=3),
        Op("Mod", int64(-7, 7, 9), divisor=3, sign_follow_divisor=1),
        Op("Bucketize", np.float32([-1, 0, 0.5, 1, 2]), boundaries=[0.0, 1.0]),
        Op("BatchBoxCox", positive(3, 2), Weight(np.float32([0, 0.5])), Weight(positive(2))),
    ],
    "broadcasting": [
        Op("Add", X, w(4), broadcast=1, axis=1),
        Op("Mul", X, w(7, 6), broadcast=1),
        Op("Sub", X, w(4, 1), broadcast=1, axis=1),
        Op("Div", NHWC, Weight(positive(7)), broadcast=1, axis_str="H", order="NHWC"),
        Op("Add", X, w(1), broadcast=1, axis=3),
        Op("Mul", normal(3, 1), normal(2, 1, 4)),
        *(Op(kind, np.round(MATRIX), np.round(normal(3, 5))) for kind in "EQ NE LT LE GT GE".split()),
        *(Op(kind, MATRIX, normal(3, 5), normal(3, 5)) for kind in "Sum Mean Max Min".split()),
        Op("SumRelu", MATRIX, normal(3, 5)),
        Op("WeightedSum", MATRIX, w(1), normal(3, 5), w(1)),
        Op("Where", Op("Not", Op("Xor", Op("GT", MATRIX, w(5)), Op("LT", MATRIX, w(5)))), MATRIX, normal(3, 5)),
    ],
    "shapes": [
        Op("Concat", X, normal(2, 1, 7, 6), spare=1),
        Op("Concat", NHWC, NHWC, order="NHWC", spare=1),
        Op("Concat", MATRIX, normal(3, 5), axis=2, add_axis=1, spare=1),
        Op("Split", X, results=2),
        Op("Split", X, axis=2, split=[1, 4, 2], results=3),
        Op("Split", X, axis=0, add_axis=1, results=2),
        Op("Reshape", X, shape=[0, -1, 2], spare=1),
        Op("Reshape", NHWC, Op("Shape", X), spare=1),
        Op("ResizeLike", NHWC, X),
        Op("Flatten", X, axis=2),
        Op("FlattenToVec", X),
        Op("Squeeze", Op("ExpandDims", MATRIX, dims=[0, 2]), dims=[0]),
        Op("Transpose", X),
        Op("Transpose", X, axes=[1, 0, 3, 2]),
        Op("NCHW2NHWC", X),
        Op("NHWC2NCHW", NHWC),
        Op("Slice", X, starts=[0, 0, 2, 0], ends=[-1, -1, -2, -1]),
        Op("Slice", MATRIX, Weight(int32(0, 1)), Weight(int32(-1, 3))),
        Op("Tile", MATRIX, tiles=2, axis=1),
        Op("Gather", w(5, 3), INDICES),
        Op("BatchGather", MATRIX, INDICES),
        Op("Add", MATRIX, Op("ConstantFill", MATRIX, value=2.0)),
        Op("ConstantFill", Op("Shape", MATRIX), input_as_shape=1, value=3, dtype=2),
    ],
    "reductions": [
        *(Op("Reduce" + kind, X, axes=[1, 3], keepdims=0) for kind in "L1 L2 Max Mean Min Sum".split()),
        *(
            Op(f"Reduce{end}{kind}", X, num_reduce_dim=2)
            for end in ("Front", "Back")
            for kind in ("Max", "Mean", "Sum")
        ),
        Op("ReduceMean", X),
        Op("ArgMax", X),
        Op("ArgMin", X, axis=1, keepdims=0),
        Op("TopK", X, k=2, results=2),
        Op("SumElements", X),
        Op("AveragedLoss", MATRIX),
        Op("LpNorm", X),
        Op("LpNorm", X, p=1, average=1),
        Op("SigmoidCrossEntropyWithLogits", MATRIX, positive(3, 5)),
    ],
    "sparse": [
        Op("SparseLengthsSum", w(5, 3), INDICES, LENGTHS),
        Op("SparseLengthsMean", w(5, 3), INDICES, LENGTHS),
        Op("SparseLengthsWeightedSum", w(5, 3), normal(5), INDICES, LENGTHS),
        Op(
            "SparseLengthsSum8BitsRowwise", Weight(random.integers(0, 256, (5, 3), np.uint8)), INDICES, LENGTHS, w(5, 2)
        ),
        Op("SparseLengthsWeightedSumFused8BitRowwise", fused((5, 4), 8), normal(5), INDICES, LENGTHS),
        Op("SparseLengthsSumFused4BitRowwise", fused((5, 4), 4), INDICES, LENGTHS),
        Op("LengthsSum", normal(5, 2), LENGTHS),
        Op("LengthsToRanges", LENGTHS),
        Op("LengthsRangeFill", LENGTHS),
        Op("GatherRanges", normal(8), int32([[0, 2], [5, 1]], [[3, 0], [4, 4]]), results=2),
        Op("BatchOneHot", int64([1, 7], [2, 5]), Weight(int32(2, 3)), Weight(int64(1, 2, 5, 6, 7))),
        Op("SparseToDense", INDICES, normal(5, 2)),
        Op("SparseToDense", INDICES, normal(5), normal(7)),
        Op(
            "SparseToDenseMask",
            int64(3, 9, 0, 4, 2),
            normal(5),
            Weight(np.array(-1, np.float32)),
            LENGTHS,
            mask=[4, 3, 1],
        ),
        Op("BatchSparseToDense", int64(2, 0, 3), int64(3, 0, 0, 4, 2), normal(5), dense_last_dim=5, default_value=7.0),
    ],
    "int8": [
        Op("Int8Dequantize", op)
        for op in [
            CODED,
            int8("Conv", CODED, codes(5, 3, 3, 4), int8_bias(5), kernel=3, pad=1, order="NHWC"),
            int8(
                "ConvRelu",
                CODED,
                codes(4, 3, 3, 1),
                int8_bias(4),
                kernel=3,
                stride=2,
                group=4,
                order="NHWC",
                scale=0.01,
                zero=0,
            ),
            int8("FC", CODED, codes(3, 168), int8_bias(3), scale=0.1),
            int8("MaxPool", CODED, kernel=2, stride=2, order="NHWC"),
            int8("AveragePool", CODED, kernel=3, order="NHWC"),
            int8("SumRelu", CODED, int8("Quantize", normal(2, 7, 6, 4), scale=0.03), scale=0.037, zero=0),
            int8("Concat", CODED, CODED),
            int8("Concat", CODED, CODED, order="NHWC"),
            int8("Relu", CODED),
            int8("Sigmoid", CODED, scale=1 / 256, zero=0),
            int8("ChannelShuffle", CODED, group=2, kernel=1, order="NHWC"),
            int8("ResizeNearest", CODED, height_scale=2.0, width_scale=2.0),
        ]
    ],
}
