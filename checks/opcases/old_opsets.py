"""Operators whose meaning or spelling changed between opsets, on both sides of each change.

ONNX's own tests cover little but the newest version of each.
"""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from .case import Case, Source, Weight, floats, longs, scalar

REDUCTIONS = ["Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "LogSum", "LogSumExp", "SumSquare"]


def cases() -> Iterator[Case]:
    for seed, family in enumerate((along_axes, shapes, resizing, windows, layers, recurrent, experimental)):
        yield from family(Source(seed))


def along_axes(r: Source) -> Iterator[Case]:
    x = r.normal(2, 3, 4)
    for op, opset in product(("Softmax", "LogSoftmax", "Hardmax"), (7, 11, 13)):
        yield Case(op, opset, x)
        yield Case(op, opset, x, axis=0)
    positive = r.uniform(0.5, 2, 2, 3, 4)
    for kind in REDUCTIONS:
        yield Case("Reduce" + kind, 7, positive, axes=[0, 2], keepdims=0)
        yield Case("Reduce" + kind, 11, positive)
    yield Case("ReduceSum", 13, x, longs(), noop_with_empty_axes=1)
    yield Case("ReduceMean", 13, x, axes=[-1])
    yield Case("ReduceMean", 13, x[:, :0], axes=[1])
    yield Case("ReduceMean", 18, r.integers(-9, 9, 3, 4, dtype=np.int32), longs(1))
    ties = r.integers(0, 2, 4, 5).astype(np.float32)
    yield Case("ArgMax", 7, ties)
    yield Case("ArgMin", 11, ties, axis=-1, keepdims=0)
    yield Case("ArgMax", 12, ties, axis=1, select_last_index=1)
    yield Case("TopK", 9, x, k=2, outputs=2)
    yield Case("TopK", 10, x, longs(2), axis=1, outputs=2)
    yield Case("TopK", 11, ties, longs(3), largest=0, outputs=2)
    yield Case("TopK", 11, ties, longs(3), outputs=2)
    yield Case("CumSum", 11, x, scalar(1, np.int32), exclusive=1, reverse=1)


def shapes(r: Source) -> Iterator[Case]:
    x = r.normal(2, 1, 6, 4)
    yield Case("Squeeze", 7, x)
    yield Case("Squeeze", 11, x, axes=[-3])
    yield Case("Squeeze", 13, x, longs(1))
    yield Case("Unsqueeze", 7, x, axes=[0, 5])
    yield Case("Unsqueeze", 11, x, axes=[-1, 1])
    yield Case("Split", 7, x, axis=2, outputs=3)
    yield Case("Split", 11, x, axis=-2, split=[1, 5], outputs=2)
    yield Case("Split", 13, x, longs(4, 0, 2), axis=2, outputs=3)
    yield Case("Split", 18, r.normal(7), num_outputs=3, outputs=3)
    yield Case("Slice", 9, x, starts=[1, -3], ends=[1000, -1], axes=[2, 3])
    yield Case("Slice", 9, x, starts=[0, 0], ends=[1, 1])
    yield Case("Slice", 10, x, longs(-1), longs(-(2**63)), longs(2), longs(-2))
    yield Case("Slice", 10, x, longs(3), longs(2**63 - 1), longs(2), longs(-1))
    yield Case("Flatten", 7, x, axis=0)
    yield Case("Flatten", 11, x, axis=-1)
    yield Case("Reshape", 7, x, longs(0, -1, 2))
    yield Case("Tile", 7, x, longs(1, 2, 2, 1))
    yield Case("Expand", 8, x, longs(3, 1, 5, 1, 1))
    for mode in ("constant", "reflect", "edge"):
        yield Case("Pad", 7, x, pads=[0, 0, 2, 1, 0, 0, 1, 3], mode=mode, value=1.5)
        yield Case("Pad", 11, x, longs(0, 0, -1, 1, 0, 0, 2, -1), scalar(1.5), mode=mode)
    yield Case("Clip", 7, x, min=-0.5, max=0.25)
    yield Case("Clip", 7, x, max=0.25)
    yield Case("Clip", 11, x, None, scalar(0.25))
    deep = r.normal(1, 8, 2, 3)
    yield Case("DepthToSpace", 7, deep, blocksize=2)
    yield Case("DepthToSpace", 11, deep, blocksize=2, mode="CRD")
    yield Case("Scatter", 9, r.normal(3, 4), np.array([[1, 0, 2]]), r.normal(1, 3))
    yield Case("GatherND", 11, x, np.array([[1, 0], [0, 0]]))
    yield Case("Compress", 9, x, np.array([True, False, True]), axis=2)
    yield Case("OneHot", 9, r.integers(0, 5, 2, 3), longs(4), floats(-1, 2), axis=1)
    yield Case("OneHot", 11, r.integers(-6, 6, 4, 3), scalar(4, np.int64), floats(0, 1))


def resizing(r: Source) -> Iterator[Case]:
    x = r.normal(1, 2, 4, 5)
    for mode, scales in product(("nearest", "linear"), ([1.0, 1.0, 2.0, 3.0], [1.0, 1.0, 1.5, 2.6])):
        yield Case("Upsample", 7, x, scales=scales, mode=mode)
        yield Case("Upsample", 9, x, floats(*scales), mode=mode)
        yield Case("Resize", 10, x, floats(*scales), mode=mode)
    for mode in ("nearest", "linear"):
        yield Case("Resize", 10, x, floats(1, 1, 0.6, 0.7), mode=mode)
    transforms = ("half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric")
    for mode, transform in product(("nearest", "linear", "cubic"), transforms):
        yield Case(
            "Resize", 11, x, floats(), floats(), longs(1, 2, 7, 3), mode=mode, coordinate_transformation_mode=transform
        )
    yield Case("Resize", 11, x, floats(), floats(1, 1, 2, 2), coordinate_transformation_mode="tf_half_pixel_for_nn")
    for rounding in ("floor", "ceil", "round_prefer_ceil"):
        yield Case("Resize", 13, x, None, floats(1, 1, 2, 0.5), nearest_mode=rounding)


def windows(r: Source) -> Iterator[Case]:
    x = r.normal(2, 4, 7, 6)
    for opset, pad in product((7, 11), ("SAME_UPPER", "SAME_LOWER", "VALID")):
        yield Case("Conv", opset, x, Weight(r.normal(6, 2, 2, 3)), auto_pad=pad, strides=[2, 2], group=2)
        yield Case("ConvTranspose", opset, x, Weight(r.normal(4, 2, 3, 3)), auto_pad=pad, strides=[2, 2])
        yield Case("MaxPool", opset, x, auto_pad=pad, kernel_shape=[2, 3], strides=[2, 2])
        yield Case("AveragePool", opset, x, auto_pad=pad, kernel_shape=[2, 3], strides=[2, 2])
    yield Case("ConvTranspose", 11, x, Weight(r.normal(4, 2, 3, 3)), output_shape=[14, 12], strides=[2, 2])
    padded: dict[str, Any] = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1, 1, 1, 1]}
    for opset, ceil, counted in ((7, None, 1), (10, 1, 0), (19, 1, 1)):
        yield Case("AveragePool", opset, x, ceil_mode=ceil, count_include_pad=counted, **padded)
    yield Case("MaxPool", 8, x, outputs=2, **padded)
    yield Case("MaxPool", 8, x, outputs=2, storage_order=1, **padded)
    yield Case("MaxPool", 10, x, ceil_mode=1, dilations=[2, 1], **padded)
    yield Case("LpPool", 7, x, p=3, **padded)
    yield Case("GlobalLpPool", 7, x, p=3)


def layers(r: Source) -> Iterator[Case]:
    x = r.normal(2, 6, 3, 4)

    def statistics(*shape: int) -> list[Weight]:
        return [*(Weight(r.normal(*shape)) for _ in range(3)), Weight(r.uniform(0.5, 2, *shape))]

    yield Case("BatchNormalization", 7, x, *statistics(6), epsilon=0.01)
    yield Case("BatchNormalization", 7, x, *statistics(6, 3, 4), spatial=0)
    yield Case("BatchNormalization", 9, r.normal(5, 6), *statistics(6))
    yield Case("InstanceNormalization", 7, x, *statistics(6)[:2])
    yield Case("GroupNormalization", 21, x, *statistics(6)[:2], num_groups=3)
    yield Case("LRN", 7, x * 9, size=3, alpha=0.1, beta=0.6, bias=2.0)
    yield Case("LpNormalization", 7, x, axis=1, p=1)
    yield Case("MeanVarianceNormalization", 9, x, axes=[1, 2])
    yield Case("PRelu", 7, x, Weight(r.normal(6, 1, 1)))
    yield Case("PRelu", 9, x, Weight(r.normal(4)))
    yield Case("Dropout", 7, x, ratio=0.3)
    yield Case("Dropout", 12, x, scalar(0.3), outputs=2)
    yield Case("Gemm", 7, r.normal(4, 3), r.normal(5, 4), r.normal(3, 1), transA=1, transB=1, alpha=0.5, beta=2.0)
    yield Case("Gemm", 11, r.normal(3, 4), r.normal(4, 5))
    for op in ("Selu", "Elu", "HardSigmoid", "LeakyRelu", "Softplus", "Softsign"):
        yield Case(op, 7, x * 30)
    for op in ("Sum", "Mean", "Max", "Min"):
        yield Case(op, 8, x, r.normal(4), r.normal(3, 1))
    yield Case("Pow", 12, r.integers(-4, 5, 9), r.integers(0, 4, 9).astype(np.float32))
    for fmod in (0, 1):
        yield Case("Mod", 10, r.integers(-20, 20, 4, 4, dtype=np.int32), np.array([3, -3, 7, -1], np.int32), fmod=fmod)


def recurrent(r: Source) -> Iterator[Case]:
    x, lengths = r.normal(5, 3, 4), np.array([5, 2, 3], np.int32)
    for (op, gates), direction in product((("RNN", 1), ("GRU", 3), ("LSTM", 4)), ("reverse", "bidirectional")):
        ways = 2 if direction == "bidirectional" else 1
        weights = [Weight(r.normal(ways, gates * 2, n)) for n in (4, 2)] + [Weight(r.normal(ways, gates * 4))]
        yield Case(op, 7, x, *weights, lengths, r.normal(ways, 3, 2), hidden_size=2, direction=direction, outputs=2)
        if op == "GRU":
            yield Case(op, 7, x, *weights, hidden_size=2, direction=direction, linear_before_reset=1, clip=0.7)


def experimental(r: Source) -> Iterator[Case]:
    x = r.normal(1, 3, 6, 7)
    yield Case("ImageScaler", 7, x, scale=0.5, bias=[1.0, -2.0, 3.0])
    yield Case("Affine", 7, x, alpha=2.0, beta=-1.0)
    yield Case("Scale", 7, x, scale=2.5)
    yield Case("Crop", 7, x, border=[1, 2, 3, 1])
    yield Case("Crop", 7, x, border=[1, 2, 0, 0], scale=[3, 4])
    yield Case("ScaledTanh", 7, x, alpha=2.0, beta=0.5)
    yield Case("ParametricSoftplus", 7, x * 50, alpha=2.0, beta=1.5)
    yield Case("ThresholdedRelu", 7, x, alpha=0.5)
    yield Case("DynamicSlice", 9, x, longs(1, -4), longs(3, 99), longs(1, 3))
    for across, variance in product((0, 1), (0, 1)):
        yield Case(
            "MeanVarianceNormalization", 7, r.normal(2, 3, 4, 5), across_channels=across, normalize_variance=variance
        )
