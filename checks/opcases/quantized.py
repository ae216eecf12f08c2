"""Operators that ONNX Runtime's quantisation tools write."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import ml_dtypes
import numpy as np

from .case import MICROSOFT, Array, Case, Source, Weight, scalar

contrib = partial(Case, domain=MICROSOFT)


def cases() -> Iterator[Case]:
    for seed, dtype in enumerate((np.uint8, np.int8)):
        yield from standard(Source(seed), dtype)
        yield from operator_oriented(Source(seed), dtype)
    yield from dynamic(Source(2))
    yield from blocked(Source(3))


def codes(r: Source, dtype: Any, *shape: int) -> Array:
    limits = np.iinfo(dtype)
    return r.integers(limits.min, limits.max + 1, *shape, dtype=dtype)


def weights(r: Source, *shape: int) -> Weight:
    """Seven bits, since ONNX Runtime's AVX2 kernels saturate on sums of two full-range products."""
    return Weight(r.integers(-64, 64, *shape, dtype=np.int8))


def grid(scale: float, dtype: Any) -> tuple[Weight, Weight]:
    return scalar(scale), scalar(np.iinfo(dtype).min + 120, dtype)


def standard(r: Source, dtype: Any) -> Iterator[Case]:
    ties = (np.arange(-300, 300) / 4).astype(np.float32)
    yield Case("QuantizeLinear", 10, ties, *grid(0.5, dtype))
    per_axis = Weight(r.uniform(0.01, 0.1, 3)), Weight(codes(r, dtype, 3))
    yield Case("QuantizeLinear", 13, r.normal(3, 4), *per_axis, axis=0)
    yield Case("DequantizeLinear", 13, codes(r, dtype, 2, 4, 3), *per_axis, axis=-1)
    per_block = Weight(r.uniform(0.01, 0.1, 2, 3)), Weight(codes(r, dtype, 2, 3))
    yield Case("QuantizeLinear", 21, r.normal(2, 10), *per_block, block_size=4)
    yield Case("DequantizeLinear", 21, codes(r, dtype, 2, 10), *per_block, block_size=4)
    x, per_channel = codes(r, dtype, 1, 4, 7, 7), (Weight(r.uniform(0.01, 0.02, 6)), Weight(np.zeros(6, np.int8)))
    yield Case(
        "QLinearConv",
        10,
        x,
        *grid(0.02, dtype),
        weights(r, 6, 2, 3, 3),
        *per_channel,
        *grid(0.1, dtype),
        Weight(r.integers(-999, 999, 6, dtype=np.int32)),
        group=2,
        pads=[1, 1, 0, 1],
        strides=[2, 1],
        steps=1,
    )
    a = codes(r, dtype, 2, 5, 16)
    yield Case("QLinearMatMul", 10, a, *grid(0.02, dtype), weights(r, 16, 6), *per_channel, *grid(0.1, dtype), steps=1)
    yield Case("MatMulInteger", 10, a, weights(r, 16, 6), grid(1, dtype)[1], weights(r, 6))


def operator_oriented(r: Source, dtype: Any) -> Iterator[Case]:
    x, y = (codes(r, dtype, 2, 3, 6, 6), *grid(0.05, dtype)), (codes(r, dtype, 2, 3, 6, 6), *grid(0.03, dtype))
    out = grid(0.07, dtype)
    rounded = partial(contrib, steps=1)
    yield rounded("QLinearAdd", 13, *x, *y, *out)
    yield rounded("QLinearMul", 13, *x, *y, *out)
    yield rounded("QLinearConcat", 13, *out, *x, *y, axis=1)
    yield rounded("QLinearWhere", 13, r.normal(6) > 0, *x, *y, *out)
    yield rounded("QLinearLeakyRelu", 13, *x, *out, alpha=0.2)
    unit = scalar(1 / 256), scalar(np.iinfo(dtype).min, dtype)
    yield rounded("QLinearSigmoid", 13, *x, *unit)
    for last in (0, 1):
        yield rounded("QLinearGlobalAveragePool", 13, *x, *out, channels_last=last)
        yield rounded("QLinearAveragePool", 13, *x, *out, kernel_shape=[2, 2], pads=[1, 0, 0, 1], channels_last=last)
    for version in (11, 13):
        yield rounded("QLinearSoftmax", 13, *x, *unit, axis=2, opset=version)
    product = codes(r, dtype, 5, 16), *grid(0.02, dtype), weights(r, 6, 16), Weight(r.uniform(0.01, 0.02, 6))
    rest = Weight(np.zeros(6, np.int8)), Weight(r.integers(-999, 999, 6, dtype=np.int32))
    yield rounded("QGemm", 13, *product, *rest, *out, transB=1, alpha=0.5)
    yield contrib("QGemm", 13, *product, *rest, transB=1)


def dynamic(r: Source) -> Iterator[Case]:
    for x in (r.normal(4, 50), r.uniform(1, 2, 9), np.zeros(5, np.float32)):
        yield Case("DynamicQuantizeLinear", 11, x, outputs=3)
    image, zero = codes(r, np.uint8, 1, 4, 6, 6), scalar(7, np.uint8)
    yield Case("ConvInteger", 10, image, Weight(codes(r, np.uint8, 2, 4, 3, 3)), zero, zero, auto_pad="SAME_UPPER")
    w, scales, bias = weights(r, 16, 24), Weight(r.uniform(0.01, 0.02, 24)), Weight(r.normal(24))
    yield contrib("DynamicQuantizeMatMul", 13, r.normal(2, 5, 16), w, scales, weights(r, 24), bias)
    a = codes(r, np.uint8, 2, 5, 16)
    yield contrib("MatMulIntegerToFloat", 13, a, w, scalar(0.02), scales, zero, None, bias)
    mask = np.array([5, 3], np.int32)
    yield contrib("QAttention", 13, a, w, bias, scalar(0.002), scales, mask, zero, num_heads=2)


def blocked(r: Source) -> Iterator[Case]:
    a = r.normal(2, 3, 40)
    for bits in (4, 8):
        packed, scales = Weight(codes(r, np.uint8, 6, 3, 2 * bits)), Weight(r.uniform(0.01, 0.02, 18))
        zeros = Weight(codes(r, np.uint8, 6 * ((3 * bits + 7) // 8)))
        product = partial(contrib, "MatMulNBits", 21, a, packed, scales, K=40, N=6, bits=bits, block_size=16)
        yield product()
        yield product(zeros, None, Weight(r.normal(6)))
        if bits == 4:
            yield product(Weight(r.uniform(6, 9, 18)))
    for rows, bits, block in (1, 4, 32), (2, 8, 16), (19, 4, 64), (19, 8, 32):
        count, columns = -(-200 // block), 75
        packed = Weight(codes(r, np.uint8, columns, count, block * bits // 8))
        scales = Weight(r.uniform(0.01, 0.02, columns * count))
        zeros = Weight(codes(r, np.uint8, columns * ((count * bits + 7) // 8)))
        shape: dict[str, Any] = {"K": 200, "N": columns, "bits": bits, "block_size": block}
        yield contrib("MatMulNBits", 21, r.normal(rows, 200), packed, scales, zeros if bits == 4 else None, **shape)
    indices, scales = np.array([[4, 0], [-1, 2]]), Weight(r.uniform(0.01, 0.02, 5, 3))
    gather = partial(contrib, "GatherBlockQuantized", 21, block_size=16)
    for bits in (4, 8):
        table = Weight(codes(r, np.uint8, 5, 6 * bits))
        yield gather(table, indices, scales, bits=bits)
        yield gather(table, indices, scales, Weight(codes(r, np.uint8, 5, -(-3 * bits // 8))), bits=bits)
    for dtype, low in (ml_dtypes.int4, -8), (ml_dtypes.uint4, 0):
        table, zeros = (Weight((codes(r, np.int8, 5, n) % 16 + low).astype(dtype)) for n in (45, 3))
        yield gather(table, indices, scales)
        yield gather(table, indices, scales, zeros)
        yield Case("DequantizeLinear", 21, table, scales, zeros, axis=1, block_size=16)
