"""Operators that ONNX Runtime's graph and transformer optimisers write."""

from collections.abc import Iterator
from functools import partial
from itertools import product

import numpy as np

from .case import MICROSOFT, Case, Source, Weight, scalar

contrib = partial(Case, domain=MICROSOFT)


def cases() -> Iterator[Case]:
    for seed, family in enumerate((fused, normalization, attention, multi_head, grouped_query)):
        yield from family(Source(seed))


def fused(r: Source) -> Iterator[Case]:
    x, bias = r.normal(2, 3, 8, scale=3), Weight(r.normal(8))
    yield contrib("Gelu", 13, x)
    yield contrib("BiasGelu", 13, x, bias)
    yield contrib("FastGelu", 13, x)
    yield contrib("FastGelu", 13, x, bias)
    yield contrib("QuickGelu", 13, x)
    yield contrib("FusedMatMul", 13, x, r.normal(5, 8), transB=1, alpha=0.5)
    yield contrib("FusedMatMul", 13, r.normal(4, 2, 3), r.normal(4, 2, 5), transA=1, transBatchA=1, transBatchB=1)
    yield contrib("FusedGemm", 13, r.normal(3, 4), r.normal(4, 8), bias, activation="LeakyRelu", activation_alpha=0.2)
    gemm = partial(contrib, "FusedGemm", 13, x[0], r.normal(8, 4, scale=0.2), activation_alpha=0.5)
    yield gemm(activation="Elu")
    yield gemm(activation="ThresholdedRelu")
    yield gemm(activation="Selu", activation_gamma=2.0)
    yield gemm(activation="ScaledTanh", activation_beta=2.0)
    yield gemm(activation="ParametricSoftplus", activation_beta=2.0)
    conv = partial(contrib, "FusedConv", 13, r.normal(1, 3, 5, 5), Weight(r.normal(8, 3, 3, 3)), bias)
    yield conv(r.normal(1, 8, 3, 3), activation="Relu")
    yield conv(activation="Clip", activation_params=[0.0, 6.0], pads=[1, 1, 1, 1])
    yield conv(activation="HardSigmoid", activation_params=[0.2, 0.5])


def normalization(r: Source) -> Iterator[Case]:
    x = r.normal(2, 3, 8)
    gain, offset, bias = (Weight(r.normal(8)) for _ in range(3))
    yield contrib("SkipLayerNormalization", 13, x, r.normal(2, 3, 8), gain)
    yield contrib("SkipLayerNormalization", 13, x, r.normal(3, 8), gain, offset, bias, epsilon=0.1, outputs="x--x")
    yield contrib("SkipSimplifiedLayerNormalization", 13, x, r.normal(2, 3, 8), gain, bias, outputs="x--x")
    yield Case("SimplifiedLayerNormalization", 13, x, gain, epsilon=0.1)
    yield Case("LayerNormalization", 13, x, gain, offset)
    ids, segments = r.integers(0, 9, 2, 3, dtype=np.int32), r.integers(0, 2, 2, 3, dtype=np.int32)
    words, positions, kinds = (Weight(r.normal(n, 8)) for n in (9, 5, 2))
    mask = np.array([[1, 1, 1], [1, 0, 0]], np.int32)
    embed = partial(contrib, "EmbedLayerNormalization", 13, ids)
    yield embed(segments, words, positions, kinds, gain, offset, mask, outputs=2)
    yield embed(None, words, positions, None, gain, offset, None, np.array([[4, 0, 2]], np.int32), outputs=3)


def attention(r: Source) -> Iterator[Case]:
    x = r.normal(2, 4, 8)
    attend = partial(contrib, "Attention", 13, x, Weight(r.normal(8, 24, scale=0.4)), Weight(r.normal(24)), num_heads=2)
    yield attend()
    yield attend(np.array([4, 2], np.int32), scale=0.2)
    yield attend(np.array([4, 3, 1, 0], np.int32))
    yield attend(np.array([[1, 1, 0, 1], [0, 0, 0, 0]], np.int32), mask_filter_value=-3.0)
    yield attend(r.integers(0, 2, 2, 4, 4, dtype=np.int32) | np.eye(4, dtype=np.int32), None, r.normal(1, 2, 4, 4))
    yield attend(np.ones((2, 7), np.int32), r.normal(2, 2, 2, 3, 4), unidirectional=1, outputs=2)
    yield attend(np.array([[0, 0, 1, 1], [1, 1, 1, 1]], np.int32), unidirectional=1, mask_filter_value=-30.0)
    uneven = Weight(r.normal(8, 20, scale=0.4)), Weight(r.normal(20))
    yield contrib("Attention", 13, x, *uneven, num_heads=2, qkv_hidden_sizes=[8, 8, 4])


def multi_head(r: Source) -> Iterator[Case]:
    q, k, v, bias = r.normal(2, 3, 8), r.normal(2, 3, 8), r.normal(2, 3, 8), Weight(r.normal(24))
    attend = partial(contrib, "MultiHeadAttention", 13, q, num_heads=2)
    yield attend(r.normal(2, 5, 8), r.normal(2, 5, 12))
    yield attend(k, v, bias, np.array([3, 1], np.int32), r.normal(2, 1, 3, 3))
    yield attend(k, v, None, np.array([[1, 0, 1], [1, 1, 0]], np.int32), unidirectional=1)
    yield attend(k, v, bias, None, None, r.normal(2, 2, 4, 4), r.normal(2, 2, 4, 4), unidirectional=1, outputs=3)
    yield attend(r.normal(2, 2, 5, 4), r.normal(2, 2, 5, 4), bias)
    tables = Weight(r.normal(9, 2)), Weight(r.normal(9, 2))
    for interleaved in (0, 1):
        rotate = partial(contrib, "RotaryEmbedding", 13, interleaved=interleaved)
        yield rotate(q, np.array([4]), *tables, scale=1.0 + interleaved)
        yield rotate(r.normal(2, 3, 3, 8), r.integers(0, 9, 2, 3), *tables, rotary_embedding_dim=4, num_heads=3)


def grouped_query(r: Source) -> Iterator[Case]:
    attend = partial(contrib, "GroupQueryAttention", 13, num_heads=4, kv_num_heads=2, outputs=3)
    tables = Weight(r.normal(16, 8)), Weight(r.normal(16, 8))
    # Batch, new tokens, rows of the cache, and tokens in it: a prompt, a growing cache, and a cache with spare rows.
    for (batch, new, rows, past), rotary in product(((2, 5, 0, 0), (2, 1, 6, 6), (1, 3, 4, 4), (2, 1, 9, 4)), (0, 1)):
        qkv = r.normal(batch, new, 64), r.normal(batch, new, 32), r.normal(batch, new, 32)
        cache = r.normal(2, batch, 2, rows, 16) * (np.arange(rows) < past)[:, None]
        rest = cache[0], cache[1], np.full(batch, past + new - 1, np.int32), scalar(past + new, np.int32)
        if rotary:
            yield attend(np.concatenate(qkv, axis=2), None, None, *rest, *tables, do_rotary=1, local_window_size=3)
        else:
            yield attend(*qkv, *rest, softcap=2.0)
    # The second prompt ends in padding.
    empty = np.zeros((2, 2, 0, 16), np.float32)
    padded = r.normal(2, 5, 128), None, None, empty, empty, np.int32([4, 1]), scalar(5, np.int32)
    for window in (-1, 0, 2):
        yield attend(*padded, local_window_size=window)
