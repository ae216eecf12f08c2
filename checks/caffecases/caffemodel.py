"""Writes weights in the forms that Caffe and its forks have used."""

import numpy as np


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, content):
    if isinstance(content, int):
        return varint(number << 3) + varint(content)
    return varint(number << 3 | 2) + varint(len(content)) + content


def blob(array, form):
    if form == "v1":
        extents = (1,) * (4 - array.ndim) + array.shape
        shape = b"".join(field(number, extent) for number, extent in enumerate(extents, 1))
    else:
        shape = field(7, field(1, b"".join(map(varint, array.shape))))
    if form == "double":
        return shape + field(8, array.astype(np.float64).tobytes())
    if form == "half":
        return shape + field(10, 2) + field(12, array.astype(np.float16).tobytes())
    return shape + field(5, array.astype(np.float32).tobytes())


def encode(weights, form):
    layer, name, blobs = (2, 4, 6) if form == "v1" else (100, 1, 7)
    return b"".join(
        field(layer, field(name, key.encode()) + b"".join(field(blobs, blob(array, form)) for array in arrays))
        for key, arrays in weights.items()
    )
