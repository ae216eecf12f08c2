"""Rarer operators, at the sizes and with the attributes that ONNX's own tests leave out."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from .case import Array, Case, Source, Weight, floats, longs, scalar


def cases() -> Iterator[Case]:
    for seed, family in enumerate((indexing, selection, detection, sampling, algebra, signal, attention, edges)):
        yield from family(Source(seed))


def indexing(r: Source) -> Iterator[Case]:
    x = r.normal(4, 5, 6)
    for axis in range(3):
        indices = r.integers(-4, 4, 3, 4, 2)
        yield Case("GatherElements", 13, x, indices.astype(np.int32), axis=axis)
        yield Case("ScatterElements", 18, x, indices, r.normal(3, 4, 2), axis=axis, reduction="add")
    for batch_dims in (0, 1, 2):
        yield Case("GatherND", 13, x, r.integers(-4, 4, 4, 5, 3, 1), batch_dims=batch_dims)
    yield Case("GatherND", 13, x > 0, r.integers(-4, 4, 3))
    for reduction in ("add", "mul", "max", "min"):
        yield Case("ScatterND", 18, x, r.integers(-4, 4, 3, 9, 2), r.normal(3, 9, 6), reduction=reduction)
    yield Case("ScatterND", 13, x > 0, np.array([[1], [3]]), r.normal(2, 5, 6) > 0)
    for reduction in ("add", "mul"):
        yield Case("ScatterND", 18, x > 0, np.array([[1], [1]]), x[:2] > 0.5, reduction=reduction)
    yield Case("ReverseSequence", 10, x, np.array([0, 4, 1, 3, 2]))
    yield Case("Trilu", 14, x, np.array(-1), upper=0)
    yield Case("Trilu", 14, x > 0, scalar(2, np.int64))
    yield Case("EyeLike", 9, r.normal(3, 5), k=-1, dtype=7)
    yield Case("CenterCropPad", 18, x, longs(7, 3), axes=[0, -1])
    yield Case("CumSum", 14, r.integers(-9, 9, 3, 1000), scalar(-1, np.int64), exclusive=1)
    yield Case(
        "Col2Im",
        18,
        r.normal(2, 18, 12),
        longs(7, 6),
        longs(3, 2),
        strides=[2, 2],
        pads=[1, 0, 1, 1],
        dilations=[1, 2],
    )
    yield Case("MaxUnpool", 11, r.normal(1, 2, 2), np.array([[[1, 2], [4, 7]]]), kernel_shape=[2], strides=[2])
    yield Case(
        "MaxUnpool", 11, r.normal(1, 2, 2), np.array([[[1, 2], [5, 8]]]), longs(1, 2, 5), kernel_shape=[2], strides=[2]
    )


def selection(r: Source) -> Iterator[Case]:
    yield Case("TopK", 11, r.normal(2, 30000), longs(50), outputs=2)
    yield Case("TopK", 11, r.integers(0, 9, 40, 3), np.array([7]), axis=0, outputs=2)
    for x in (r.normal(30, 4, 50) > 1, np.zeros((2, 3), np.float32), r.integers(-1, 2, 99)):
        yield Case("NonZero", 13, x)
    yield Case("Compress", 11, r.normal(5, 8), r.normal(33) > 0)
    yield Case("Compress", 11, r.normal(5, 8), np.zeros(8, bool), axis=-1)
    for ordered in (0, 1):
        yield Case("Unique", 11, r.integers(-500, 500, 50, 100), sorted=ordered, outputs=4)
        yield Case("Unique", 11, r.integers(0, 2, 2, 40, 2).astype(np.float32), axis=1, sorted=ordered, outputs=4)
    pool = {"pool_int64s": [1, 2, 3, 1, 2, 0, 0, 1, 2, 3, 0, 1, 1], "ngram_counts": [0, 3, 7]}
    for mode, shortest in product(("TF", "IDF", "TFIDF"), (1, 2)):
        yield Case(
            "TfIdfVectorizer",
            9,
            r.integers(0, 4, 3, 40),
            mode=mode,
            min_gram_length=shortest,
            max_gram_length=3,
            max_skip_count=2,
            pool_int64s=pool["pool_int64s"],
            ngram_counts=pool["ngram_counts"],
            ngram_indexes=list(range(7)),
            weights=[0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 3.5],
        )


def boxes(r: Source, size: float, *shape: int) -> Array:
    corner = r.uniform(-0.1 * size, 0.9 * size, *shape, 2)
    return np.concatenate([corner, corner + r.uniform(0, 0.5 * size, *shape, 2)], axis=-1)


def detection(r: Source) -> Iterator[Case]:
    op = "NonMaxSuppression"
    yield Case(op, 11, boxes(r, 100, 1, 5000), r.uniform(0, 1, 1, 1, 5000), longs(2**63 - 1), floats(0.3))
    yield Case(op, 11, boxes(r, 100, 2, 2000), r.uniform(0, 1, 2, 10, 2000), longs(20), floats(0.5), floats(0.9))
    yield Case(op, 11, boxes(r, 9, 1, 50), r.normal(1, 2, 50), np.array([9]), floats(0.2), center_point_box=1)
    yield Case(op, 11, boxes(r, 9, 1, 50), r.uniform(0, 1, 1, 2, 50), longs(9), floats(0.2), floats(2))
    yield Case(op, 10, boxes(r, 9, 1, 5), r.normal(1, 2, 5))
    x, rois, images = r.normal(2, 3, 12, 15), boxes(r, 30, 7), r.integers(0, 2, 7)
    for opset, mode, ratio in product((10, 16), ("avg", "max"), (0, 2)):
        yield Case(
            "RoiAlign",
            opset,
            x,
            rois,
            images,
            mode=mode,
            sampling_ratio=ratio,
            output_height=2,
            output_width=3,
            spatial_scale=0.5,
        )
    indexed = np.concatenate([images[:, None].astype(np.float32), rois], axis=1)
    yield Case("MaxRoiPool", 7, x, indexed, pooled_shape=[2, 3], spatial_scale=0.5)


def sampling(r: Source) -> Iterator[Case]:
    x, grid = r.normal(2, 3, 5, 6), r.uniform(-2.5, 2.5, 2, 4, 7, 2)
    volume, points = r.normal(1, 2, 3, 4, 5), r.uniform(-1.5, 1.5, 1, 2, 3, 4, 3)
    for padding, align in product(("zeros", "border", "reflection"), (0, 1)):
        for mode in ("bilinear", "nearest", "bicubic"):
            yield Case("GridSample", 16, x, grid, mode=mode, padding_mode=padding, align_corners=align)
        yield Case("GridSample", 20, volume, points, padding_mode=padding, align_corners=align)
    yield Case("AffineGrid", 20, r.normal(2, 2, 3), longs(2, 1, 4, 5), align_corners=1)
    yield Case(
        "DeformConv",
        19,
        r.normal(2, 4, 6, 7),
        Weight(r.normal(6, 2, 3, 2)),
        r.normal(2, 24, 3, 6, scale=2),
        Weight(r.normal(6)),
        r.uniform(0, 1, 2, 12, 3, 6),
        group=2,
        offset_group=2,
        strides=[2, 1],
        pads=[1, 1, 1, 0],
        dilations=[1, 2],
    )


def algebra(r: Source) -> Iterator[Case]:
    equations: dict[str, list[tuple[int, ...]]] = {
        "bhqd,bhkd->bhqk": [(2, 3, 4, 5), (2, 3, 6, 5)],
        "ij,jk,kl->li": [(2, 3), (3, 4), (4, 5)],
        "...ij,...jk": [(2, 1, 3, 4), (1, 5, 4, 2)],
        "iij->ji": [(3, 3, 2)],
        "ii": [(4, 4)],
        "ba,c": [(2, 3), (4,)],
        "ab,cb->": [(2, 3), (4, 3)],
        "i j, i j -> j": [(2, 3), (1, 3)],
        "a...b->b...": [(2, 3, 4, 5)],
    }
    for equation, shapes in equations.items():
        yield Case("Einsum", 12, *(r.normal(*shape) for shape in shapes), equation=equation)
    yield Case("Einsum", 12, r.integers(-9, 9, 2, 3), r.integers(-9, 9, 3), equation="ij,j")
    for size in (1, 3, 12):
        yield Case("Det", 11, r.normal(2, size, size))
    yield Case("Det", 11, np.array([[[0, 1], [1, 0]], [[0, 0], [0, 1]], [[1, 2], [2, 4]]], np.float32))
    labels = r.integers(0, 5, 6, 3)
    yield Case("SoftmaxCrossEntropyLoss", 13, r.normal(6, 5, 3), labels, r.uniform(0, 1, 5), ignore_index=2, outputs=2)


def signal(r: Source) -> Iterator[Case]:
    # ONNX Runtime's float32 transform keeps only three digits at lengths other than powers of two.
    for length, parts in ((400, 1), (1031, 2), (6000, 1)):
        yield Case("DFT", 17, r.normal(2, length, parts).astype(np.float64))
    yield Case("DFT", 17, r.normal(2, 4096, 2))
    yield Case("DFT", 17, r.normal(1, 2048, 2), inverse=1)
    yield Case("DFT", 20, r.normal(2, 5, 3, 1), scalar(8, np.int64), scalar(1, np.int64), onesided=1)
    yield Case("DFT", 20, r.normal(2, 9, 2), scalar(4, np.int64))
    for size, hop in ((400, 160), (2048, 512)):
        window = Weight(np.hanning(size).astype(np.float32))
        yield Case("STFT", 17, r.normal(2, 16000, 1, scale=0.1), scalar(hop, np.int64), window)
    yield Case("STFT", 17, r.normal(1, 64, 1), scalar(5, np.int64), None, scalar(16, np.int64), onesided=0)
    yield Case("MelWeightMatrix", 17, *(scalar(n, np.int64) for n in (40, 512, 16000)), scalar(20), scalar(7600))


def attention(r: Source) -> Iterator[Case]:
    q, k, v = r.normal(2, 6, 3, 8), r.normal(2, 2, 3, 8), r.normal(2, 2, 3, 4)
    yield Case("Attention", 23, q, k, v, None, r.normal(2, 2, 5, 8), r.normal(2, 2, 5, 4), is_causal=1, outputs=3)
    yield Case("Attention", 23, q, k, v, np.tril(np.ones((3, 3), bool)), scale=0.3)
    yield Case("Attention", 23, q, k, v, np.float32([[0, -1e9, 1]] * 3), softcap=1.5)
    cache = r.normal(2, 2, 7, 8), r.normal(2, 2, 7, 4), None, None, None, np.array([6, 2])
    yield Case("Attention", 24, q, *cache, is_causal=1)
    yield Case("Attention", 25, q, *cache, is_causal=1, left_window_size=1)
    yield Case("Attention", 25, q, *cache[:2], left_window_size=0, right_window_size=2)
    bias, blind = r.normal(3, 3), np.float32([[0, -np.inf, 1], [-np.inf] * 3, [0, 0, 0]])
    for mode, mask in enumerate((blind, blind, bias, blind)):
        yield Case("Attention", 23, q, k, v, mask, softcap=1.5, qk_matmul_output_mode=mode, outputs="x--x")
    yield Case("Attention", 23, q, k, v, bias, qk_matmul_output_mode=1, outputs="x--x")
    yield Case("RotaryEmbedding", 23, q, r.normal(9, 2), r.normal(9, 2), r.integers(0, 9, 2, 3), rotary_embedding_dim=4)


def edges(r: Source) -> Iterator[Case]:
    """What a detector meets when it finds nothing, and other empty or degenerate operands."""
    x, none = r.normal(3, 4), np.zeros(0, np.int64)
    yield Case("RoiAlign", 16, r.normal(1, 2, 5, 5), r.normal(0, 4), none, output_height=2, output_width=2)
    yield Case("RoiAlign", 16, r.normal(1, 2, 5, 5), np.array([[2, 2, 2, 2]], np.float32), np.array([0]))
    yield Case("NonMaxSuppression", 11, r.normal(1, 0, 4), r.normal(1, 1, 0), longs(5), floats(0.5))
    yield Case("NonMaxSuppression", 11, np.zeros((1, 4, 4), np.float32), np.ones((1, 1, 4), np.float32), longs(3))
    yield Case("TopK", 11, r.normal(0), longs(0), outputs=2)
    yield Case("TopK", 11, x, longs(0), outputs=2)
    yield Case("NonZero", 13, r.normal(0, 3))
    yield Case("GatherND", 13, x, none.reshape(0, 2))
    yield Case("ScatterND", 16, x, none.reshape(0, 1), r.normal(0, 4))
    yield Case("ScatterElements", 16, x, none.reshape(0, 4), r.normal(0, 4))
    yield Case("Unique", 11, r.normal(1), outputs=4)
    yield Case("CumSum", 14, r.normal(0, 2), scalar(0, np.int64))
    yield Case("Einsum", 12, r.normal(), x, equation=",ij->j")
    line, grid = r.normal(1, 1, 1, 3), r.uniform(-2, 2, 1, 2, 2, 2)
    yield Case("GridSample", 16, line, grid, padding_mode="reflection")
    special = np.array([np.nan, np.inf, -np.inf, 0, -2], np.float32)
    for op in ("IsNaN", "IsInf", "NonZero"):
        yield Case(op, 20, special)
    yield Case("Sign", 13, r.integers(0, 3, 9, dtype=np.uint64))
    yield Case("GatherElements", 13, x.astype(np.float16), r.integers(0, 3, 2, 4))
