"""One kind of decision in an ONNX policy."""

from __future__ import annotations

from typing import Any

import numpy as np
import onnx

from ._layout import Kind, Layout, check_names


class Signature:
    """Builds the observation of one kind from the inputs of the contract, and adds a copy of the network's nodes."""

    def __init__(self, graph: onnx.GraphProto, layout: Layout, kind: Kind) -> None:
        self.graph, self.layout, self.kind = graph, layout, kind

    def add(self, network: onnx.GraphProto) -> None:
        layout, kind, spare = self.layout, self.kind, self.layout.width - self.kind.width
        mask = self.input("mask", [1, kind.width]) if kind.varies else self.constant(np.ones((1, kind.width)))
        observed = {
            "kind": lambda: self.constant([[name == kind.name for name in layout.kinds]]),
            "action_mask": lambda: self.padded(mask, [1, spare]),
            "features": self.features,
            "options": self.options,
        }
        weights = {weight.name for weight in network.initializer}
        names = {"": ""} | {name: name for name in weights}
        for value in network.input:
            if value.name not in weights:
                check_names("observation", [value.name], list(layout.space()))
                names[value.name] = self.node("Cast", observed[value.name](), to=value.type.tensor_type.elem_type)
        for node in network.node:
            names |= {output: f"{kind.name}/network/{output}" for output in node.output if output}
            copy = self.graph.node.add()
            copy.CopyFrom(node)
            copy.name = f"{kind.name}/{node.name or node.output[0]}"
            copy.input[:], copy.output[:] = ([names[name] for name in side] for side in (node.input, node.output))
        scores = self.node("Cast", names[network.output[0].name], to=onnx.TensorProto.FLOAT)
        scores = self.node("Reshape", scores, self.constant([1, layout.width], np.int64))
        scores = self.node("Gather", scores, self.constant(range(kind.width), np.int64), axis=1)
        legal = self.node("Greater", mask, self.constant(0))
        logits = self.node("Where", legal, scores, self.constant(np.finfo(np.float32).min), name=f"{kind.name}_logits")
        decision = self.node("ArgMax", logits, axis=1, keepdims=0, name=f"{kind.name}_decision")
        self.graph.output.append(onnx.helper.make_tensor_value_info(decision, onnx.TensorProto.INT64, [1]))
        self.graph.output.append(onnx.helper.make_tensor_value_info(logits, onnx.TensorProto.FLOAT, [1, kind.width]))

    def features(self) -> str:
        columns = [self.column(name, self.kind.shared, [1]) for name in self.layout.features]
        return self.node("Reshape", self.node("Concat", *columns, axis=0), self.constant([1, -1], np.int64))

    def options(self) -> str:
        names, width = self.layout.option_features, self.kind.width
        rows = self.node("Concat", *(self.column(name, self.kind.per_option, [1, width]) for name in names), axis=0)
        options = self.node("Reshape", self.node("Transpose", rows), self.constant([1, width, -1], np.int64))
        return self.padded(options, [1, self.layout.width - width, len(names)])

    def column(self, name: str, offered: list[str], shape: list[int]) -> str:
        return self.input(name, shape) if name in offered else self.constant(np.zeros(shape))

    def padded(self, value: str, padding: list[int]) -> str:
        return self.node("Concat", value, self.constant(np.zeros(padding)), axis=1) if padding[1] else value

    def input(self, name: str, shape: list[int]) -> str:
        if len(self.layout.kinds) > 1:
            name = f"{self.kind.name}.{name}"
        self.graph.input.append(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape))
        return name

    def constant(self, values: Any, dtype: Any = np.float32) -> str:
        return self.node("Constant", value=onnx.numpy_helper.from_array(np.array(values, dtype)))

    def node(self, op: str, *inputs: str, name: str = "", **attributes: Any) -> str:
        name = name or f"{self.kind.name}/{op}_{len(self.graph.node)}"
        self.graph.node.append(onnx.helper.make_node(op, inputs, [name], name, **attributes))
        return name
