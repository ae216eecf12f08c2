"""A model of one node, with its inputs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import helper, numpy_helper

Array = NDArray[Any]
MICROSOFT = "com.microsoft"


@dataclass
class Weight:
    """An operand that is stored in the model, where a plain array is fed at run time."""

    value: Array


Operand = Array | Weight | None


class Case:
    """One node. Keywords other than those named here are its attributes.

    `outputs` is a count, or a pattern such as "x--x" in which a dash omits an output.
    `steps` is how far an integer output may be off, for results that are rounded from floats.
    """

    def __init__(
        self,
        op: str,
        opset: int,
        /,
        *operands: Operand,
        outputs: int | str = 1,
        domain: str = "",
        steps: int = 0,
        **attributes: Any,
    ) -> None:
        self.op, self.opset, self.domain, self.steps = op, opset, domain, steps
        self.feeds = {f"x{i}": x for i, x in enumerate(operands) if isinstance(x, np.ndarray)}
        self.weights = {f"x{i}": x.value for i, x in enumerate(operands) if isinstance(x, Weight)}
        pattern = "x" * outputs if isinstance(outputs, int) else outputs
        self.node = helper.make_node(
            op,
            ["" if x is None else f"x{i}" for i, x in enumerate(operands)],
            [f"y{i}" if mark == "x" else "" for i, mark in enumerate(pattern)],
            domain=domain,
            **attributes,
        )

    def solve(self) -> tuple[onnx.ModelProto, list[Array]]:
        """Returns the model, and the outputs that ONNX Runtime's unoptimised kernels give."""
        names = [name for name in self.node.output if name]
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        untyped = self._model([helper.make_empty_tensor_value_info(name) for name in names])
        outputs = onnxruntime.InferenceSession(untyped.SerializeToString(), options).run(None, self.feeds)
        return self._model([_describe(name, y) for name, y in zip(names, outputs, strict=True)]), outputs

    def _model(self, outputs: list[onnx.ValueInfoProto]) -> onnx.ModelProto:
        graph = helper.make_graph(
            [self.node],
            self.op,
            [_describe(name, x) for name, x in self.feeds.items()],
            outputs,
            [numpy_helper.from_array(x, name) for name, x in self.weights.items()],
        )
        opsets = [helper.make_opsetid("", self.opset)]
        if self.domain:
            opsets.append(helper.make_opsetid(self.domain, 1))
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def _describe(name: str, x: Array) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)


class Source:
    """Seeded random operands."""

    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)

    def normal(self, *shape: int, scale: float = 1.0) -> Array:
        return np.asarray(self.rng.standard_normal(shape) * scale, np.float32)

    def uniform(self, low: float, high: float, *shape: int) -> Array:
        return np.asarray(self.rng.uniform(low, high, shape), np.float32)

    def integers(self, low: int, high: int, *shape: int, dtype: Any = np.int64) -> Array:
        """High is excluded."""
        return np.asarray(self.rng.integers(low, high, shape), dtype)


def longs(*values: int) -> Weight:
    return Weight(np.array(values, np.int64))


def floats(*values: float) -> Weight:
    return Weight(np.array(values, np.float32))


def scalar(value: float, dtype: Any = np.float32) -> Weight:
    return Weight(np.array(value, dtype))
