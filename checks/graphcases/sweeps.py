"""Random attributes for the operators whose import does the most arithmetic on indices.

Each model holds many independent nodes, so that it is compiled once.
"""

from collections.abc import Callable
from random import Random
from typing import Any

import numpy as np
from onnx import helper, numpy_helper

from .case import Array, GraphCase, normal

# An operator, its operands (the first is fed, the others are stored), its number of outputs, and its attributes.
Draw = tuple[str, list[Array | None], int, dict[str, Any]]


def numbers(r: Random, low: int, high: int, count: int) -> list[int]:
    return [r.randint(low, high) for _ in range(count)]


def conv_transpose(r: Random) -> Draw:
    rank, groups = r.choice((1, 2, 2, 3)), r.randint(1, 3)
    depth, width = numbers(r, 1, 3, 2)
    kernel, strides, extents = numbers(r, 1, 4, rank), numbers(r, 1, 3, rank), numbers(r, 5, 7, rank)
    attributes: dict[str, Any] = {"group": groups, "strides": strides, "dilations": numbers(r, 1, 2, rank)}
    match r.randrange(3):
        case 0:
            attributes |= {"pads": numbers(r, 0, 2, 2 * rank), "output_padding": [r.randrange(s) for s in strides]}
        case 1:
            kernel = [max(k, s) for k, s in zip(kernel, strides, strict=True)]
            attributes["auto_pad"] = r.choice(("SAME_UPPER", "SAME_LOWER", "VALID"))
        case _:
            attributes["output_shape"] = [n * s - r.randrange(3) for n, s in zip(extents, strides, strict=True)]
    bias = r.choice((None, normal(groups * width)))
    operands = [normal(2, groups * depth, *extents), normal(groups * depth, width, *kernel), bias]
    return "ConvTranspose", operands, 1, attributes


def pool(r: Random) -> Draw:
    op, rank = r.choice(("MaxPool", "AveragePool", "LpPool")), r.choice((1, 2, 2, 3))
    kernel = numbers(r, 2, 3, rank)
    attributes: dict[str, Any] = {"kernel_shape": kernel, "strides": numbers(r, 1, 2, rank)}
    if r.random() < 0.3:
        attributes["auto_pad"] = r.choice(("SAME_UPPER", "SAME_LOWER", "VALID"))
    else:
        attributes |= {"pads": [r.randrange(k) for k in 2 * kernel], "dilations": numbers(r, 1, 2, rank)}
        attributes["ceil_mode"] = r.randrange(2)
    outputs = 1
    if op == "AveragePool":
        attributes["count_include_pad"] = r.randrange(2)
    if op == "MaxPool":
        outputs, attributes["storage_order"] = r.randint(1, 2), r.randrange(2)
    return op, [normal(2, 3, *numbers(r, 5, 8, rank))], outputs, attributes


def resize(r: Random) -> Draw:
    mode = r.choice(("nearest", "linear", "cubic"))
    attributes: dict[str, Any] = {
        "mode": mode,
        "coordinate_transformation_mode": r.choice(
            ("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric")
        ),
    }
    if mode == "nearest":
        attributes["nearest_mode"] = r.choice(("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"))
    elif r.random() < 0.3:
        attributes["antialias"] = 1
    if mode == "cubic":
        attributes |= {"exclude_outside": r.randrange(2), "cubic_coeff_a": r.choice((-0.5, -0.75))}
    x = normal(1, 2, *numbers(r, 4, 12, 2))
    if r.random() < 0.5:
        return "Resize", [x, None, None, np.array([1, 2, *numbers(r, 1, 20, 2)])], 1, attributes
    scales = [1, 1, *r.choices((0.3, 0.5, 0.7, 1, 1.5, 2, 3), k=2)]
    return "Resize", [x, None, np.array(scales, np.float32)], 1, attributes


def pad(r: Random) -> Draw:
    mode = r.choice(("constant", "reflect", "edge", "wrap"))
    pads = np.array(numbers(r, 0 if mode == "wrap" else -1, 3, 4))
    return "Pad", [normal(2, 6, 7), pads, np.array(1.5, np.float32), np.array([-1, 1])], 1, {"mode": mode}


def strided_slice(r: Random) -> Draw:
    bounds = [*range(-8, 9), -(2**63), 2**62]
    starts, ends, steps = r.choices(bounds, k=2), r.choices(bounds, k=2), r.choices((-3, -1, 1, 2, 99), k=2)
    return "Slice", [normal(5, 2, 6), np.array(starts), np.array(ends), np.array([-1, 0]), np.array(steps)], 1, {}


def recurrent(r: Random) -> Draw:
    op, gates = r.choice((("RNN", 1), ("GRU", 3), ("LSTM", 4)))
    direction, steps, batch, hidden = r.choice(("forward", "reverse", "bidirectional")), r.randint(1, 6), 3, 5
    ways = 2 if direction == "bidirectional" else 1
    attributes: dict[str, Any] = {"direction": direction, "hidden_size": hidden}
    if r.random() < 0.3:
        attributes["clip"] = 0.8
    if op == "GRU":
        attributes["linear_before_reset"] = r.randrange(2)
    options = [normal(ways, 2 * gates * hidden), np.array(numbers(r, 1, steps, batch), np.int32)]
    options.append(normal(ways, batch, hidden))
    if op == "LSTM":
        attributes["input_forget"] = r.randrange(2)
        options += [-normal(ways, batch, hidden), normal(ways, 3 * hidden)]
    required = [normal(steps, batch, 4), normal(ways, gates * hidden, 4), normal(ways, gates * hidden, hidden) / 2]
    return op, [*required, *(r.choice((None, x)) for x in options)], 3 if op == "LSTM" else 2, attributes


def sweep(draw: Callable[[Random], Draw], seed: int, count: int) -> GraphCase:
    r = Random(seed)
    graph, feeds = helper.make_graph([], draw.__name__, [], []), []
    for k in range(count):
        op, operands, outputs, attributes = draw(r)
        names = ["" if x is None else f"x{k}_{i}" for i, x in enumerate(operands)]
        for i, (name, x) in enumerate(zip(names, operands, strict=True)):
            if x is not None and i == 0:
                graph.input.append(
                    helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
                )
                feeds.append(x)
            elif x is not None:
                graph.initializer.append(numpy_helper.from_array(x, name))
        graph.node.append(helper.make_node(op, names, [f"y{k}_{i}" for i in range(outputs)], **attributes))
        graph.output.extend(helper.make_empty_tensor_value_info(name) for name in graph.node[-1].output)
    return GraphCase(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)], ir_version=9), [feeds])


DRAWS = (conv_transpose, pool, resize, pad, strided_slice, recurrent)


def cases() -> dict[str, GraphCase]:
    return {f"sweep_{draw.__name__}": sweep(draw, 0, 20) for draw in DRAWS}
